"""Draws things that are made of spheres, boxes, cylinders and cones.

A part is a float32 row of its shape, the thing's axis that is the part's own y, that axis's sign,
its centre (3), its half size (3), and its red (negative for the main colour), green and blue.
"""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from keras_intraspeech.worlds.toyhouse.objects import MAX_OVERHANG
from keras_intraspeech.worlds.toyhouse.renderer.camera import (
    NEAR,
    Camera,
    Canvas,
    bounds,
    placed,
    shaded,
)
from keras_intraspeech.worlds.toyhouse.renderer.kernels import (
    FAR,
    HALF,
    ONE,
    ZERO,
    Vector,
    along,
    dot,
    f32,
    inlined,
    inverse,
    kernel,
    nonzero,
    scaled,
    u32,
    u64,
)

ROOMY = f32(0.51 + MAX_OVERHANG)
SPHERE, BOX, CYLINDER, CONE = range(4)
LANES = 16  # Batches are padded to this, so that no ray is left to the loop's scalar tail.


class Batch(NamedTuple):
    """The rays that may meet one part, laid end to end so that SIMD can trace them."""

    a: np.ndarray
    b: np.ndarray
    at: np.ndarray
    t: np.ndarray
    color: np.ndarray


@kernel
def new_batch(width: int) -> Batch:
    """Returns room for at least one row of a frame."""
    n = max(width, 512) + LANES
    a, b, t = np.zeros(n, f32), np.zeros(n, f32), np.empty(n, f32)
    return Batch(a, b, np.empty(n, u32), t, np.empty(n, u32))


# Each `_hit_` function meets the line `p + t * d` with a solid that spans -1 to 1 on every axis.
# It returns the `t` of entry, or `FAR`, and the outward normal there, of any length.


@inlined
def _hit_sphere(p: Vector, d: Vector) -> tuple[np.float32, Vector]:
    a, b = dot(d, d), dot(p, d)
    square = b * b - a * (dot(p, p) - ONE)
    t = (-b - np.sqrt(max(square, ZERO))) / a
    return t if square >= ZERO else FAR, along(p, t, d)


@inlined
def _slab(p: np.float32, d: np.float32) -> tuple[np.float32, np.float32]:
    step = ONE / nonzero(d)
    return -p * step - abs(step), -p * step + abs(step)


@inlined
def _hit_box(p: Vector, d: Vector) -> tuple[np.float32, Vector]:
    x_in, x_out = _slab(p[0], d[0])
    y_in, y_out = _slab(p[1], d[1])
    z_in, z_out = _slab(p[2], d[2])
    t = max(x_in, y_in, z_in)
    normal = (
        -d[0] if t == x_in else ZERO,
        -d[1] if t == y_in else ZERO,
        -d[2] if t == z_in else ZERO,
    )
    return t if t <= min(x_out, y_out, z_out) else FAR, normal


@inlined
def _hit_cylinder(p: Vector, d: Vector) -> tuple[np.float32, Vector]:
    a, b = d[0] * d[0] + d[2] * d[2], p[0] * d[0] + p[2] * d[2]
    square = b * b - a * (p[0] * p[0] + p[2] * p[2] - ONE)
    root, step = np.sqrt(max(square, ZERO)), ONE / nonzero(a)
    cap_in, cap_out = _slab(p[1], d[1])
    t = max((-b - root) * step, cap_in)
    side = (p[0] + t * d[0], ZERO, p[2] + t * d[2])
    hit = (square >= ZERO) & (t <= min((root - b) * step, cap_out))
    return t if hit else FAR, (ZERO, -d[1], ZERO) if t == cap_in else side


@inlined
def _hit_cone(p: Vector, d: Vector) -> tuple[np.float32, Vector]:
    radius, slope = (ONE - p[1]) * HALF, -d[1] * HALF
    a = d[0] * d[0] + d[2] * d[2] - slope * slope
    b = p[0] * d[0] + p[2] * d[2] - radius * slope
    square = b * b - a * (p[0] * p[0] + p[2] * p[2] - radius * radius)
    t = (-b - np.sqrt(max(square, ZERO))) / nonzero(a)
    side = along(p, t, d)
    t = t if (square >= ZERO) & (abs(side[1]) <= ONE) else FAR
    t_base = (-ONE - p[1]) / nonzero(d[1])
    base = along(p, t_base, d)
    from_below = (d[1] > ZERO) & (base[0] * base[0] + base[2] * base[2] <= ONE)
    normal = (side[0], (ONE - side[1]) * HALF * HALF, side[2])
    return t_base if from_below else t, (ZERO, -ONE, ZERO) if from_below else normal


@numba.njit(inline="always")
def _trace(
    hit: Callable[[Vector, Vector], tuple[np.float32, Vector]],
    solid: tuple[Vector, Vector, Vector, Vector],
    rgb: Vector,
    count: int,
    batch: Batch,
) -> None:
    """Finds the depth and the colour of one part along each ray of a batch."""
    center, x, y, z = solid
    offset = (-dot(x, center), -dot(y, center), -dot(z, center))
    for n in range(count):
        ray = (batch.a[n], batch.b[n], ONE)
        d = (dot(x, ray), dot(y, ray), dot(z, ray))
        # Starting level with the part keeps float32 accurate at any distance.
        t, outward = hit(along(offset, center[2], d), d)
        t += center[2]
        normal = along(along(scaled(x, outward[0]), outward[1], y), outward[2], z)
        batch.t[n] = t if t > NEAR else FAR
        batch.color[n] = shaded(rgb, normal)


@kernel
def draw_solids(
    camera: Camera, thing: np.ndarray, number: int, parts: np.ndarray, canvas: Canvas, batch: Batch
) -> None:
    """Draws the parts of the thing whose id is `number`."""
    height, width = canvas.depth.shape
    colors, depth, ids = canvas.colors.ravel(), canvas.depth.ravel(), canvas.ids.ravel()
    base, edges = placed(camera, thing)
    # Most things are out of view. Every part lies inside this box.
    x, y, z = scaled(edges[0], ROOMY), scaled(edges[1], ROOMY), scaled(edges[2], ROOMY)
    top, bottom, left, right = bounds(camera, along(base, HALF, edges[1]), x, y, z, height, width)
    if top >= bottom or left >= right:
        return
    pixel = ONE / camera.focal
    for n in range(len(parts)):
        shape, axis = int(parts[n, 0]), int(parts[n, 1])
        center = base
        for k in range(3):
            center = along(center, parts[n, 3 + k], edges[k])
        before, after = (axis + 2) % 3, (axis + 1) % 3
        x = scaled(edges[before], parts[n, 6 + before])
        y = scaled(edges[axis], parts[n, 6 + axis] * parts[n, 2])
        z = scaled(edges[after], parts[n, 6 + after])
        top, bottom, left, right = bounds(camera, center, x, y, z, height, width)
        if top >= bottom or left >= right:
            continue
        nearest = center[2] - abs(x[2]) - abs(y[2]) - abs(z[2])
        solid = (center, inverse(x), inverse(y), inverse(z))
        rgb = (thing[7], thing[8], thing[9])
        if parts[n, 9] >= 0:
            rgb = (parts[n, 9], parts[n, 10], parts[n, 11])

        rows = (len(batch.t) - LANES) // (right - left)
        for first in range(top, bottom, rows):
            count = 0
            for row in range(first, min(first + rows, bottom)):
                b = (camera.row - f32(row)) * pixel
                start = u64(row * width)
                for column in range(u64(left), u64(right)):
                    at, slot = start + column, u64(count)
                    batch.a[slot] = (f32(np.int32(column)) - camera.column) * pixel
                    batch.b[slot], batch.at[slot] = b, at
                    count += depth[at] > nearest
            padded = (count + LANES - 1) // LANES * LANES
            if shape == SPHERE:
                _trace(_hit_sphere, solid, rgb, padded, batch)
            elif shape == BOX:
                _trace(_hit_box, solid, rgb, padded, batch)
            elif shape == CYLINDER:
                _trace(_hit_cylinder, solid, rgb, padded, batch)
            else:
                _trace(_hit_cone, solid, rgb, padded, batch)
            for k in range(u64(count)):
                at = batch.at[k]
                if batch.t[k] < depth[at]:
                    colors[at], depth[at], ids[at] = batch.color[k], batch.t[k], number
