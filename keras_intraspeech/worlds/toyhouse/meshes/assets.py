"""The files that a mesh names, as trimesh asks for them, and its textures as pixels."""

import codecs
import io
import re
import warnings
from typing import Any

import numpy as np
from PIL import Image

from keras_intraspeech.worlds.toyhouse.meshes.folder import Folder

MAX_TEXTURE_SIDE = 8192
MAX_TEXTURE_PIXELS = 4 * MAX_TEXTURE_SIDE**2  # Of all the textures that are drawn.
EMBEDDED = "\0"  # Stands for the buffer inside a GLB file. No file can have this name.
_KEPT_SIDE = 1024
_FORMATS = ("PNG", "JPEG", "MPO", "WEBP", "BMP", "TGA", "TIFF", "GIF")
_MAP_OPTIONS = re.compile(r"^(-[a-z]+(\s+(on|off|-?[\d.]+))+\s+)+")


class Refusal(ValueError):
    """A cause that is already in the user's terms."""


class Assets:
    """A resolver for trimesh, which would pass over a missing texture in silence.

    Attributes:
        embedded: The buffer inside a GLB file.
        sizes: The bytes that each buffer must have, by its name.
        errors: What went wrong with the files that were asked for.
    """

    def __init__(self, folder: Folder) -> None:
        self.embedded = b""
        self.sizes: dict[str, int] = {}
        self.errors: list[ValueError] = []
        self._folder, self._pixels_left = folder, MAX_TEXTURE_PIXELS
        self._textures: dict[int, np.ndarray] = {}

    def __getitem__(self, name: str) -> bytes:
        if name == EMBEDDED:
            return self.embedded
        is_materials = name.lower().endswith(".mtl")
        try:
            if path := self._folder.find(name):
                data = self._folder.read(path)
                if len(data) < self.sizes.get(name, 0):
                    raise ValueError(f"its buffer '{name}' is cut short")
                return data.removeprefix(codecs.BOM_UTF8) if is_materials else data
            if not is_materials:
                raise ValueError(f"it needs the file '{name}', which is not in its folder")
        except ValueError as error:
            self.errors.append(error)
            raise
        warnings.warn(f"'{name}' is missing, so its mesh has no materials.", stacklevel=1)
        return b""

    def get(self, line: str) -> bytes:
        """Returns the texture that a line of an .mtl file names, after any options."""
        name = _MAP_OPTIONS.sub("", line).strip('"')
        data = self[name]
        try:
            Image.open(io.BytesIO(data))
        except (OSError, Image.DecompressionBombError):
            self.errors.append(_unreadable(f"'{name}'"))
        return data

    def texture(self, image: Any, label: str) -> np.ndarray:
        """Decodes an image that trimesh opened, or gave up on, as uint8 `[H, W, 3]`."""
        if id(image) not in self._textures:
            if image is None or image.format not in _FORMATS or max(image.size) > MAX_TEXTURE_SIDE:
                raise _unreadable(label)
            self._pixels_left -= image.width * image.height
            if self._pixels_left < 0:
                raise Refusal(f"its textures are over the limit of {MAX_TEXTURE_PIXELS:,} pixels")
            try:
                image.thumbnail((_KEPT_SIDE, _KEPT_SIDE), Image.Resampling.NEAREST)
                self._textures[id(image)] = np.asarray(image.convert("RGBA"))[..., :3]
            except (OSError, SyntaxError) as error:
                raise Refusal(f"the texture {label} is damaged ({error})") from None
        return self._textures[id(image)]


def _unreadable(label: str) -> Refusal:
    return Refusal(
        f"the texture {label} must be a PNG, JPEG, WebP, BMP, TGA, TIFF or GIF image, within the "
        f"limit of {MAX_TEXTURE_SIDE:,} pixels a side"
    )
