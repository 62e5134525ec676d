"""Image files, read as a viewer shows them, and changes that leave their captions true."""

import io
import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pi_heif
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, ImageFilter, UnidentifiedImageError

from keras_intraspeech.files import files_under

MAX_PIXELS = 150_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "JPEG2000", "TIFF", "BMP", "GIF")
# JPEG XL cannot be read. It is listed so that such a photo is reported, and not passed over.
_EXTENSIONS = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .avif .avifs .heic .heics .heif .heifs .hif .jp2 "
    ".j2k .jxl .tif .tiff .bmp .gif".split()
)
_ARCHIVES = (".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".zip")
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

pi_heif.register_heif_opener()


def read_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """Returns the pixels `[H, W, 3]`: upright, on white, and the first frame of an animation.

    Args:
        path: A JPEG, PNG, WebP, AVIF, HEIC, JPEG 2000, TIFF, BMP or GIF file, of at most
            `MAX_PIXELS` pixels.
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
            refuse_archives(files := sorted(files_under(path)))
            fault = f"The folder {path} holds no images ({', '.join(_FORMATS)})."
            if any(file.suffix.lower() == ".parquet" for file in files):
                fault += " Save any that are embedded in a Parquet file as files of their own."
            raise ValueError(fault)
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


def refuse_archives(files: Iterable[Path]) -> None:
    """Raises an error that says to unpack it, if one of these is an archive or a tar shard."""
    for file in files:
        if file.suffix.lower() in _ARCHIVES:
            raise ValueError(
                f"{file} is an archive. Unpack it, as `tar -xf` does a shard, and give the folder."
            )


def _images_under(folder: Path) -> Iterator[Path]:
    return (path for path in files_under(folder) if is_image_name(path.name))


def jitter(
    images: NDArray[np.uint8],
    rng: np.random.Generator,
    zoom: float = 0.12,
    mirror: ArrayLike = True,
    shrink: float = 0.0,
    wear: float = 0.0,
) -> NDArray[np.uint8]:
    """Crops each image a little, stretches it back to size, and mirrors half of them.

    Args:
        images: `[N, H, W, 3]`.
        rng: The source of randomness.
        zoom: The largest share of the width, and of the height, that is cut off.
        mirror: Whether an image may be mirrored: one bool for all of them, or one for each. Turn
            it off for those whose captions say "left" or "right".
        shrink: Half of the images are instead made smaller by up to this share, as if seen from
            further away, and their edges are stretched to fill the frame.
        wear: The share of the images that are also blurred, compressed or made noisy. A model
            that has seen only exact renderings fails on anything that has been resized.

    >>> kis.data.jitter(images, np.random.default_rng(0), mirror=False).shape == images.shape
    True
    """
    if np.shape(mirror) not in ((), (len(images),)):
        raise ValueError(f"mirror must be one bool, or one for each of the {len(images):,} images.")
    may_mirror = np.broadcast_to(mirror, len(images))
    height, width = images.shape[1:3]
    size = np.array([width, height])
    changed = np.empty_like(images)
    for index, image in enumerate(images):
        if shrink and rng.random() < 0.5:
            picture = _shrunk(image, 1 - rng.uniform(0, shrink), rng)
        else:
            cut = rng.uniform(0, zoom, 2) * size
            corner = rng.uniform(0, 1, 2) * cut
            (left, top), (right, bottom) = corner, np.minimum(corner + size - cut, size)
            picture = Image.fromarray(image).resize(
                (width, height), Image.Resampling.NEAREST, (left, top, right, bottom)
            )
        if may_mirror[index] and rng.random() < 0.5:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        changed[index] = (
            _worn(picture, rng) if wear and rng.random() < wear else np.asarray(picture)
        )
    return changed


def _shrunk(image: NDArray[np.uint8], scale: float, rng: np.random.Generator) -> Image.Image:
    for axis, side in enumerate(image.shape[:2]):
        places = (np.arange(side) + 0.5 - rng.uniform(0, side * (1 - scale))) / scale
        image = image.take(np.floor(places).astype(int), axis, mode="clip")
    return Image.fromarray(image)


def _worn(picture: Image.Image, rng: np.random.Generator) -> NDArray[np.uint8]:
    blurs, compresses, speckles = rng.random(3) < (0.7, 0.4, 0.4)
    if blurs:
        picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
    if compresses:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 96)))
        picture = Image.open(file)
    pixels = np.asarray(picture, np.float32) + rng.normal(0, 3, 3).astype(np.float32)
    if speckles:
        pixels += rng.uniform(0, 20) * (rng.random(pixels.shape, np.float32) - 0.5)
    return np.clip(pixels + 0.5, 0, 255).astype(np.uint8)
