"""Image files, read as a viewer shows them."""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from keras_intraspeech.data.files import files_under

MAX_PIXELS = 150_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
_EXTENSIONS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng"}
    | {".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif"}
)


def read_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """Returns the pixels `[H, W, 3]`: upright, on white, and the first frame of an animation.

    Args:
        path: A JPEG, PNG, WebP, AVIF, TIFF, BMP or GIF file of at most `MAX_PIXELS` pixels.
    """
    if not os.path.exists(path):
        raise FileNotFoundError(f"There is no image at {path}.")
    too_large = f"it has more than the limit of {MAX_PIXELS:,} pixels"
    try:
        # Pillow's own warning starts below our limit.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            with Image.open(path, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(too_large)
                return as_viewed(image)
    except Image.DecompressionBombError as error:
        raise ValueError(f"Cannot read {path}: {too_large}.") from error
    except UnidentifiedImageError as error:
        raise ValueError(
            f"Cannot read {path}: it is not an image in one of the formats {', '.join(_FORMATS)}."
        ) from error
    # Pillow's decoders report damage in all of these ways.
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise ValueError(f"Cannot read {path}: {error}.") from error


def as_viewed(image: Image.Image) -> NDArray[np.uint8]:
    """Returns a Pillow image's pixels `[H, W, 3]`, upright and on white."""
    image = ImageOps.exif_transpose(image)
    if image.mode in ("I", "F"):
        raise ValueError("32-bit and signed pixels have no agreed white; save as 8 or 16 bits")
    if image.mode.startswith("I;16"):
        # Pillow's conversion clips 16-bit grey to white instead of scaling it.
        deep = np.asarray(image)
        grey = (deep >> 8).astype(np.uint8)
        if "transparency" in image.info:
            grey[deep == image.info["transparency"]] = 255
        image = Image.fromarray(grey)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.array(image.convert("RGB"))


def find_images(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Expands files and folders to a list of image files.

    Args:
        paths: One path or several. A file stays as it is. A folder gives the images in it and
            in its subfolders, sorted, without hidden ones; it must hold at least one.
    """
    found = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise FileNotFoundError(f"There is no file or folder at {path}.")
        images = sorted(_images_under(path)) if path.is_dir() else [path]
        if not images:
            raise ValueError(f"The folder {path} holds no images ({', '.join(_FORMATS)}).")
        found += images
    return found


def images_in(folder: str | os.PathLike[str]) -> list[Path]:
    """Returns `find_images` of one folder. Anything but a folder of images is a `ValueError`."""
    if not os.path.exists(folder):
        raise ValueError(f"There is no folder at {folder}.")
    if not os.path.isdir(folder):
        raise ValueError(f"{folder} is a file, but a folder of images is needed.")
    return find_images(folder)


def is_image_name(name: str) -> bool:
    """Whether a file name ends in an image's extension."""
    return os.path.splitext(name)[1].lower() in _EXTENSIONS


def _images_under(folder: Path) -> Iterator[Path]:
    return (path for path in files_under(folder) if is_image_name(path.name))
