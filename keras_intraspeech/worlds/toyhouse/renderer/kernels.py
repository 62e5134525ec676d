"""What every kernel is built from: Numba's settings, and float32 vectors and colours.

Colours are packed as `red | green << 8 | blue << 16` until the last step.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

kernel = numba.njit(nogil=True, fastmath=True, error_model="numpy")
inlined = numba.njit(fastmath=True, error_model="numpy", forceinline=True)
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))

# A Python literal would turn the arithmetic around it into float64.
f32 = np.float32
# An unsigned index spares Numba the test for a negative one, which would stop vectorisation.
u32, u64 = np.uint32, np.uint64
ZERO, HALF, ONE, TINY, FAR = f32(0), f32(0.5), f32(1), f32(1e-9), f32(1e9)

Vector = tuple[np.float32, np.float32, np.float32]


def entry(function: Callable[..., None]) -> Any:
    """Compiles a kernel that Python calls, and caches it with all the kernels that it calls.

    Numba's cache watches one file only, so the cached name holds a checksum of this folder.
    """
    function.__qualname__ += f"_{_SOURCES:08x}"
    return numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")(function)


@inlined
def vector(x: float, y: float, z: float) -> Vector:
    return f32(x), f32(y), f32(z)


@inlined
def dot(a: Vector, b: Vector) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def scaled(a: Vector, k: np.float32) -> Vector:
    return a[0] * k, a[1] * k, a[2] * k


@inlined
def along(a: Vector, k: np.float32, b: Vector) -> Vector:
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@inlined
def inverse(a: Vector) -> Vector:
    return scaled(a, ONE / dot(a, a))


@inlined
def nonzero(value: np.float32) -> np.float32:
    return value if abs(value) > TINY else TINY


@inlined
def pack(red: np.float32, green: np.float32, blue: np.float32) -> np.uint32:
    top = f32(255)
    r, g, b = np.int32(min(red, top)), np.int32(min(green, top)), np.int32(min(blue, top))
    return np.uint32(r | g << 8 | b << 16)
