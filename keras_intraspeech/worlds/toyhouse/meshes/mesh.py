"""A mesh as the world keeps it, and its stored form.

A point of a triangle is `(1 - u - v) * corner 0 + u * corner 1 + v * corner 2`. Each triangle has a
patch, which is a small grid of colours over `u` and `v`. Patches stand in for textures, vertex
colours and materials alike, and a cell of one is a texel.
"""

import base64
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from keras_intraspeech.worlds.toyhouse.meshes.hues import NAMES, commonest_name

MAX_TRIANGLES = 4096
MAX_TEXELS = 40_000
STEPS = 65535  # Along each side of the unit box.
STORED_KEYS = ("corners", "patches", "texels", "color")
_MOST_BYTES = {
    "corners": 18 * MAX_TRIANGLES,
    "patches": 2 * MAX_TRIANGLES,
    "texels": 3 * MAX_TEXELS,
}


@dataclass(frozen=True)
class Mesh:
    """Triangles in the unit box. It never changes, so copies of an environment share it.

    Attributes:
        corners: Little-endian uint16 `[triangles, 3, 3]`, from 0 to `STEPS` across the box.
        patches: uint8 `[triangles, 2]`: how many texels each patch has along `u` and along `v`.
        texels: uint8 RGB, patch after patch, with `v` running fastest.
        color: The name of the colour that shows most. `"main"` stands for the colour drawn for the
            toy, and then there are no patches.
    """

    corners: bytes = field(repr=False)
    patches: bytes = field(default=b"", repr=False)
    texels: bytes = field(default=b"", repr=False)
    color: str = "main"

    def __post_init__(self) -> None:
        # The ray caster checks no index.
        if self.color not in ("main", *NAMES):
            raise ValueError(f"its 'color' is not one of main, {', '.join(NAMES)}")
        for key, most in _MOST_BYTES.items():
            if len(getattr(self, key)) > most:
                raise ValueError(
                    f"it is over the limit of {MAX_TRIANGLES:,} triangles or {MAX_TEXELS:,} texels"
                )
        if not self.corners or len(self.corners) % 18:
            raise ValueError("its 'corners' are not whole triangles")
        if len(self.patches) != 2 * len(self) * (self.color != "main") or 0 in self.patches:
            raise ValueError("its 'patches' do not match its triangles")
        if len(self.texels) != 3 * self.grids.prod(axis=1).sum():
            raise ValueError("its 'texels' do not match its patches")

    def __len__(self) -> int:
        return len(self.corners) // 18

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @property
    def steps(self) -> np.ndarray:
        """`corners` as an array."""
        return np.frombuffer(self.corners, "<u2").reshape(-1, 3, 3)

    @property
    def grids(self) -> np.ndarray:
        """`patches` as an array."""
        return np.frombuffer(self.patches, np.uint8).reshape(-1, 2).astype(np.int32)

    @cached_property
    def height(self) -> float:
        """How far up the unit box it reaches."""
        return int(self.steps[..., 1].max()) / STEPS

    def painted(self, rgb: tuple[int, int, int] | None) -> "Mesh":
        """Returns this shape all in one colour, or in the drawn colour for `None`."""
        if rgb is None:
            return Mesh(self.corners)
        patches, texels = b"\1\1" * len(self), bytes(rgb) * len(self)
        return replace(self, patches=patches, texels=texels, color=commonest_name(np.array([rgb])))

    def stored(self) -> dict[str, str]:
        """Returns the `STORED_KEYS`, with the bytes compressed and written in base 64."""
        packed = {key: base64.b64encode(zlib.compress(getattr(self, key))) for key in _MOST_BYTES}
        return {"color": self.color, **{key: text.decode() for key, text in packed.items()}}


@lru_cache(maxsize=128)
def stored_mesh(color: str, **packed: str) -> Mesh:
    """Reads what `Mesh.stored` gave. It unpacks no more than a byte past each limit."""
    arrays = {}
    for key, most in _MOST_BYTES.items():
        stream = zlib.decompressobj()
        try:
            arrays[key] = stream.decompress(base64.b64decode(packed[key]), most + 1)
        except (ValueError, zlib.error):
            raise ValueError(f"its {key!r} are damaged") from None
    return Mesh(**arrays, color=color)
