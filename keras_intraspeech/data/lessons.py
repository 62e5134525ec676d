"""A folder of captioned images, checked in full before anything is taught from it."""

import os
from pathlib import Path
from typing import NamedTuple

from keras_intraspeech.data.captions import read_captions
from keras_intraspeech.data.image_names import resolve_images
from keras_intraspeech.data.images import read_image


class Lesson(NamedTuple):
    """Captions, and the image of each. An image with several captions is listed for each."""

    images: list[Path]
    captions: list[str]


def read_lesson(
    folder: str | os.PathLike[str], image_column: str | None = None, text_column: str | None = None
) -> Lesson:
    """Returns a lesson's captions and their images, every one of which can be read.

    Empty captions are left out, and splits are ignored.

    Args:
        folder: Images and their captions, in any layout that `read_captions` takes. Or a caption
            file, with the images in its folder.
        image_column, text_column: See `read_captions`.

    Raises:
        ValueError: If the folder is missing or empty or has no captions, or if an image is missing
            or unreadable.
    """
    if not os.path.exists(folder):
        raise ValueError(f"There is no folder at {folder}.")
    path = Path(folder)
    captions = [
        caption for caption in read_captions(path, image_column, text_column) if caption.text
    ]
    if not captions:
        raise ValueError(f"Every caption in {folder} is empty.")
    images = resolve_images(captions, path if path.is_dir() else path.parent)
    for image in dict.fromkeys(images):
        try:
            read_image(image)
        except FileNotFoundError as error:  # A link that leads nowhere.
            raise ValueError(str(error)) from error
    return Lesson(images, [caption.text for caption in captions])
