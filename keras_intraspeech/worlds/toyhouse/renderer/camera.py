"""The camera and its light, and where a thing lands in the frame.

Camera space has x to the right, y up and z ahead. The ray through a pixel is `t * (a, b, 1)`, so
`t` is the depth. A thing is a float32 row of x, y, z, heading, size along x, y and z, red, green,
blue, kind, and 1 for a square shadow.
"""

import math
from typing import NamedTuple

import numpy as np

from keras_intraspeech.worlds.toyhouse.renderer.kernels import (
    FAR,
    ONE,
    TINY,
    ZERO,
    Vector,
    along,
    dot,
    f32,
    inlined,
    kernel,
    pack,
    vector,
)

NEAR = f32(0.02)
# The light turns with the viewer, so that a colour looks the same from every side of a room.
LIGHT = (f32(-0.42), f32(0.52), f32(-0.744))
AMBIENT, DIFFUSE, SHEEN = f32(0.58), f32(0.42), f32(20)


class Camera(NamedTuple):
    """A pinhole: where it is, its axes in the world, and its focal length and centre in pixels."""

    eye: Vector
    right: Vector
    up: Vector
    ahead: Vector
    focal: np.float32
    column: np.float32
    row: np.float32


class Canvas(NamedTuple):
    """The frame so far, `[H, W]` each."""

    colors: np.ndarray
    depth: np.ndarray
    ids: np.ndarray


@kernel
def new_camera(
    eye: Vector, heading: float, pitch: float, focal: float, column: float, row: float
) -> Camera:
    sin_h, cos_h = math.sin(math.radians(heading)), math.cos(math.radians(heading))
    sin_p, cos_p = math.sin(math.radians(pitch)), math.cos(math.radians(pitch))
    right = vector(cos_h, 0.0, -sin_h)
    up = vector(sin_h * sin_p, cos_p, cos_h * sin_p)
    ahead = vector(sin_h * cos_p, -sin_p, cos_h * cos_p)
    return Camera(eye, right, up, ahead, f32(focal), f32(column - 0.5), f32(row - 0.5))


@inlined
def seen_from(camera: Camera, direction: Vector) -> Vector:
    return dot(direction, camera.right), dot(direction, camera.up), dot(direction, camera.ahead)


@kernel
def placed(camera: Camera, thing: np.ndarray) -> tuple[Vector, tuple[Vector, Vector, Vector]]:
    """Returns a thing's base and the edges of its box, in camera space."""
    angle = thing[3] * f32(math.pi / 180)
    sin, cos = np.sin(angle), np.cos(angle)
    base = seen_from(camera, along((thing[0], thing[1], thing[2]), -ONE, camera.eye))
    return base, (
        seen_from(camera, (cos * thing[4], ZERO, -sin * thing[4])),
        seen_from(camera, (ZERO, thing[5], ZERO)),
        seen_from(camera, (sin * thing[6], ZERO, cos * thing[6])),
    )


@kernel
def bounds(
    camera: Camera, center: Vector, x: Vector, y: Vector, z: Vector, height: int, width: int
) -> tuple[int, int, int, int]:
    """Returns the rows and columns that a box with half edges `x`, `y` and `z` can cover."""
    reach = abs(x[2]) + abs(y[2]) + abs(z[2])
    if center[2] + reach <= NEAR:
        return 0, 0, 0, 0
    left, right, low, high = FAR, -FAR, FAR, -FAR
    for i in (-ONE, ONE):
        for j in (-ONE, ONE):
            for k in (-ONE, ONE):
                corner = along(along(along(center, i, x), j, y), k, z)
                scale = camera.focal / max(corner[2], NEAR)
                left, right = min(left, corner[0] * scale), max(right, corner[0] * scale)
                low, high = min(low, corner[1] * scale), max(high, corner[1] * scale)
    if center[2] - reach < NEAR:
        # Where an edge crosses the near plane, it can land outside the corners.
        across = abs(x[0]) + abs(y[0]) + abs(z[0])
        upward = abs(x[1]) + abs(y[1]) + abs(z[1])
        scale = camera.focal / NEAR
        left, right = (
            min(left, (center[0] - across) * scale),
            max(right, (center[0] + across) * scale),
        )
        low, high = min(low, (center[1] - upward) * scale), max(high, (center[1] + upward) * scale)
    return (
        min(max(int(np.ceil(camera.row - high)), 0), height),
        min(max(int(np.ceil(camera.row - low)), 0), height),
        min(max(int(np.ceil(camera.column + left)), 0), width),
        min(max(int(np.ceil(camera.column + right)), 0), width),
    )


@inlined
def shaded(rgb: Vector, normal: Vector) -> np.uint32:
    """Returns the packed colour of a surface whose outward normal, of any length, is given."""
    lit = max(dot(normal, LIGHT), ZERO) / np.sqrt(dot(normal, normal) + TINY)
    gain, sheen = AMBIENT + DIFFUSE * lit, SHEEN * lit * lit
    return pack(rgb[0] * gain + sheen, rgb[1] * gain + sheen, rgb[2] * gain + sheen)
