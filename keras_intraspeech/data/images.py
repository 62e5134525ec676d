"""Image files, read as a viewer shows them."""

import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from keras_intraspeech.data.files import files_under

MAX_PIXELS = 150_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
_EXTENSIONS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng"}
    | {".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif"}
)
# Pillow's decoders report damage in all of these ways.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """Returns the pixels `[H, W, 3]`: upright, on white, and the first frame of an animation.

    Args:
        path: A JPEG, PNG, WebP, AVIF, TIFF, BMP or GIF file of at most `MAX_PIXELS` pixels.
    """
    if not os.path.exists(path):
        raise FileNotFoundError(f"There is no image at {path}.")
    if not os.path.isfile(path):
        raise ValueError(f"Cannot read {path}: it is not a plain file.")
    too_large = f"it has more than the limit of {MAX_PIXELS:,} pixels"
    try:
        with warnings.catch_warnings():
            # Pillow warns of sizes below our limit, and of damaged tags that a viewer passes over.
            warnings.filterwarnings("ignore", module=r"PIL\.")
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
    except _DAMAGE as error:
        raise ValueError(f"Cannot read {path}: {error}.") from error


def as_viewed(image: Image.Image) -> NDArray[np.uint8]:
    """Returns a Pillow image's pixels `[H, W, 3]`, upright and on white."""
    # Loading turns a TIFF upright and drops its tag, so it comes first.
    image.load()
    turn = _turn(image)
    if image.mode in ("I", "F"):
        raise ValueError("32-bit and signed pixels have no agreed white; save as 8 or 16 bits")
    if image.mode.startswith("I;16"):
        image = _shallow_grey(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image.convert("RGB")
    return np.array(image if turn is None else image.transpose(turn))


def _turn(image: Image.Image) -> Image.Transpose | None:
    """`ImageOps.exif_transpose` also writes the tags back, and fails on any of an odd type."""
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _DAMAGE:
        return None


def _shallow_grey(image: Image.Image) -> Image.Image:
    """Pillow's conversion clips deep grey to white instead of scaling it."""
    deep, tags = np.asarray(image), getattr(image, "tag_v2", {})
    bits = tags.get(ExifTags.Base.BitsPerSample, (16,))[0]
    grey = (deep >> (bits - 8)).astype(np.uint8)
    # A TIFF may call zero white. Pillow heeds that only up to 8 bits.
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        grey = 255 - grey
    if "transparency" in image.info:
        grey[deep == image.info["transparency"]] = 255
    return Image.fromarray(grey)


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


def holds_images(path: str | os.PathLike[str]) -> bool:
    """Whether this is a folder with an image in it or in a subfolder."""
    return any(_images_under(Path(path)))


def is_image_name(name: str) -> bool:
    """Whether a file name ends in an image's extension."""
    return os.path.splitext(name)[1].lower() in _EXTENSIONS


def _images_under(folder: Path) -> Iterator[Path]:
    return (path for path in files_under(folder) if is_image_name(path.name))
