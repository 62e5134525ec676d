"""The pictures that commands write: sheets of images, and the stamp by which each is known again.

A stamp names the command and holds a checksum, so a picture that somebody has edited is theirs.
"""

import io
import math
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from keras_intraspeech.files import check_file, check_output, replacing

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_GAP = 4
_LARGEST_GIF = 200_000_000


def contact_sheet(images: np.ndarray, columns: int | None = None, scale: int = 3) -> Image.Image:
    """Lays out uint8 `[N, H, W, 3]` in rows, each pixel as a square of `scale`."""
    columns = columns or min(len(images), max(4, math.ceil(len(images) ** 0.5)))
    height, width = (side * scale + _GAP for side in images.shape[1:3])
    size = columns * width - _GAP, math.ceil(len(images) / columns) * height - _GAP
    sheet = Image.new("RGB", size, "white")
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        large = Image.fromarray(image.repeat(scale, axis=0).repeat(scale, axis=1))
        sheet.paste(large, (column * width, row * height))
    return sheet


def check_picture(path: Path, command: str, overwrite: bool) -> None:
    """Raises unless `command` may write a picture here. Call it before slow work."""
    check_file(path, _FORMATS)
    check_output(path, lambda _: is_own_picture(path, command), overwrite)


def write_picture(path: Path, picture: Image.Image, command: str) -> None:
    """Writes a stamped picture atomically, in the format that the name ends in."""
    with replacing(path) as partial:
        partial.write_bytes(stamped(picture, _FORMATS[path.suffix.lower()], command))


def stamped(picture: Image.Image, form: str, command: str, caption: str = "") -> bytes:
    """Returns an image file whose "Software" tag vouches for its pixels and their caption."""

    def saved(**options: Any) -> io.BytesIO:
        picture.save(file := io.BytesIO(), form, **options)
        return file

    # The checksum is of what a reader will see, and only PNG gives back the very same pixels.
    pixels = (picture if form == "PNG" else Image.open(saved())).tobytes()
    tags = Image.Exif()
    tags[ExifTags.Base.Software] = _stamp(command, pixels, caption.encode())
    return saved(exif=tags).getvalue()


def is_own_picture(path: Path, command: str, caption: str | None = None) -> bool:
    """Says whether a file is as `stamped` made it for `command`, and for `caption` if given."""
    try:
        with Image.open(path, formats=list(_FORMATS.values())) as picture:
            found = str(picture.getexif().get(ExifTags.Base.Software))
            said = [] if caption is None else [caption.encode()]
            return found.startswith(_stamp(command, picture.tobytes(), *said))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


def check_gif(
    path: Path, command: str, overwrite: bool, inputs: Iterable[Path | None] = ()
) -> None:
    """Raises unless `command` may write a GIF here. Call it before slow work."""

    def is_own(path: Path) -> bool:
        content = path.read_bytes() if path.stat().st_size < _LARGEST_GIF else b""
        return content == _commented(content[: -len(_commented(b"", command))], command)

    check_file(path)
    check_output(path, is_own, overwrite, inputs)


def write_gif(path: Path, gif: bytes, command: str) -> None:
    """Writes a GIF atomically, with a stamp in a comment."""
    with replacing(path) as partial:
        partial.write_bytes(_commented(gif.removesuffix(b";"), command))


def _commented(frames: bytes, command: str) -> bytes:
    """Ends a GIF with a comment block and the trailer. Pillow would encode every frame again."""
    stamp = _stamp(command, frames).encode()
    return b"%b!\xfe%c%b\0;" % (frames, len(stamp), stamp)


def _stamp(command: str, *contents: bytes) -> str:
    return " ".join(["intraspeech", command, *(f"{zlib.crc32(each):08x}" for each in contents)])
