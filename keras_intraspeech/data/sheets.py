"""Many small images as one picture."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from keras_intraspeech.files import check_file, replacing

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_GAP = 4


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


def check_picture(path: Path) -> None:
    """Raises unless `write_picture` can write here. Call it before slow work."""
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(_FORMATS)}.")
    check_file(path)


def write_picture(path: Path, picture: Image.Image) -> None:
    """Writes a picture atomically, in the format that the name ends in."""
    check_picture(path)
    with replacing(path) as partial:
        picture.save(partial, _FORMATS[path.suffix.lower()])
