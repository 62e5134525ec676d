"""The Numba kernels that draw a frame. They share a file, as Numba's cache watches only one.

Camera space has x to the right, y up and z ahead. The ray through a pixel is `t * (a, b, 1)`, so
`t` is the depth. Colours are packed as `red | green << 8 | blue << 16` until the last step.

The tables are float32, with these columns:

    rooms   x0, z0, x1, z1, the wall's red, green and blue, wall style, floor
    doors   one room, the other room, x, z
    things  x, y, z, heading, size along x, y and z, red, green, blue, kind, 1 for a square shadow
    parts   shape, the thing's axis that is the part's own y, that axis's sign, centre (3),
            half size (3), red (negative for the main colour), green, blue
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from keras_intraspeech.worlds.toyhouse import scene
from keras_intraspeech.worlds.toyhouse.objects import MAX_OVERHANG
from keras_intraspeech.worlds.toyhouse.renderer import patterns

kernel = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
inlined = numba.njit(fastmath=True, error_model="numpy", forceinline=True)

# A Python literal would turn the arithmetic around it into float64.
f32 = np.float32
# An unsigned index spares Numba the test for a negative one, which would stop vectorisation.
u32, u64 = np.uint32, np.uint64
ZERO, HALF, ONE, TINY, FAR = f32(0), f32(0.5), f32(1), f32(1e-9), f32(1e9)
NEAR = f32(0.02)
ROOMY = f32(0.51 + MAX_OVERHANG)
SPHERE, BOX, CYLINDER, CONE = range(4)

# The light turns with the viewer, so that a colour looks the same from every side of a room.
LIGHT = (f32(-0.42), f32(0.52), f32(-0.744))
AMBIENT, DIFFUSE, SHEEN = f32(0.58), f32(0.42), f32(20)
WALL_SHADES = (0.9, 0.86, 1.0, 0.96)
DOOR_FRAME_WIDTH = f32(0.11)
SHADOW, SHADOW_RADIUS = f32(0.3 * 256), f32(0.55)
TEXELS = patterns.TEXELS
FLOOR_SCALE, WALL_SCALE = f32(TEXELS / patterns.FLOOR_PERIOD), f32(TEXELS / scene.WALL_HEIGHT)
LANES = 16  # Batches are padded to this, so that no ray is left to the loop's scalar tail.

HELD_DEPTH = 0.1  # Nearer than anything that the agent can walk up to.
HELD_SPAN = 0.2  # Of the frame's width.

Vector = tuple[np.float32, np.float32, np.float32]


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


class Batch(NamedTuple):
    """The rays that may meet one part, laid end to end so that SIMD can trace them."""

    a: np.ndarray
    b: np.ndarray
    at: np.ndarray
    t: np.ndarray
    color: np.ndarray


@kernel
def _batch(width: int) -> Batch:
    n = max(width, 512) + LANES
    a, b, t = np.zeros(n, f32), np.zeros(n, f32), np.empty(n, f32)
    return Batch(a, b, np.empty(n, u32), t, np.empty(n, u32))


@inlined
def _vector(x: float, y: float, z: float) -> Vector:
    return f32(x), f32(y), f32(z)


@inlined
def _dot(a: Vector, b: Vector) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _scaled(a: Vector, k: np.float32) -> Vector:
    return a[0] * k, a[1] * k, a[2] * k


@inlined
def _along(a: Vector, k: np.float32, b: Vector) -> Vector:
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@inlined
def _inverse(a: Vector) -> Vector:
    return _scaled(a, ONE / _dot(a, a))


@inlined
def _wall_scale(length: np.float32) -> np.float32:
    """Returns the texels a metre that fit a whole number of patterns on a wall."""
    return max(np.rint(length / f32(scene.WALL_HEIGHT)), ONE) * f32(TEXELS) / length


@inlined
def _nonzero(value: np.float32) -> np.float32:
    return value if abs(value) > TINY else TINY


@inlined
def _pack(red: np.float32, green: np.float32, blue: np.float32) -> np.uint32:
    top = f32(255)
    r, g, b = np.int32(min(red, top)), np.int32(min(green, top)), np.int32(min(blue, top))
    return np.uint32(r | g << 8 | b << 16)


@kernel
def _camera(
    eye: Vector, heading: float, pitch: float, focal: float, column: float, row: float
) -> Camera:
    sin_h, cos_h = math.sin(math.radians(heading)), math.cos(math.radians(heading))
    sin_p, cos_p = math.sin(math.radians(pitch)), math.cos(math.radians(pitch))
    right = _vector(cos_h, 0.0, -sin_h)
    up = _vector(sin_h * sin_p, cos_p, cos_h * sin_p)
    ahead = _vector(sin_h * cos_p, -sin_p, cos_h * cos_p)
    return Camera(eye, right, up, ahead, f32(focal), f32(column - 0.5), f32(row - 0.5))


@inlined
def _seen_from(camera: Camera, direction: Vector) -> Vector:
    return _dot(direction, camera.right), _dot(direction, camera.up), _dot(direction, camera.ahead)


@kernel
def _place(camera: Camera, thing: np.ndarray) -> tuple[Vector, tuple[Vector, Vector, Vector]]:
    """Returns a thing's base and the edges of its box, in camera space."""
    angle = thing[3] * f32(math.pi / 180)
    sin, cos = np.sin(angle), np.cos(angle)
    base = _seen_from(camera, _along((thing[0], thing[1], thing[2]), -ONE, camera.eye))
    return base, (
        _seen_from(camera, (cos * thing[4], ZERO, -sin * thing[4])),
        _seen_from(camera, (ZERO, thing[5], ZERO)),
        _seen_from(camera, (sin * thing[6], ZERO, cos * thing[6])),
    )


@kernel
def _bounds(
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
                corner = _along(_along(_along(center, i, x), j, y), k, z)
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


# Each `_hit_` function meets the line `p + t * d` with a solid that spans -1 to 1 on every axis.
# It returns the `t` of entry, or `FAR`, and the outward normal there, of any length.


@inlined
def _hit_sphere(p: Vector, d: Vector) -> tuple[np.float32, Vector]:
    a, b = _dot(d, d), _dot(p, d)
    square = b * b - a * (_dot(p, p) - ONE)
    t = (-b - np.sqrt(max(square, ZERO))) / a
    return t if square >= ZERO else FAR, _along(p, t, d)


@inlined
def _slab(p: np.float32, d: np.float32) -> tuple[np.float32, np.float32]:
    step = ONE / _nonzero(d)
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
    root, step = np.sqrt(max(square, ZERO)), ONE / _nonzero(a)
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
    t = (-b - np.sqrt(max(square, ZERO))) / _nonzero(a)
    side = _along(p, t, d)
    t = t if (square >= ZERO) & (abs(side[1]) <= ONE) else FAR
    t_base = (-ONE - p[1]) / _nonzero(d[1])
    base = _along(p, t_base, d)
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
    offset = (-_dot(x, center), -_dot(y, center), -_dot(z, center))
    for n in range(count):
        ray = (batch.a[n], batch.b[n], ONE)
        d = (_dot(x, ray), _dot(y, ray), _dot(z, ray))
        # Starting level with the part keeps float32 accurate at any distance.
        t, outward = hit(_along(offset, center[2], d), d)
        t += center[2]
        normal = _along(_along(_scaled(x, outward[0]), outward[1], y), outward[2], z)
        lit = max(_dot(normal, LIGHT), ZERO) / np.sqrt(_dot(normal, normal) + TINY)
        gain, sheen = AMBIENT + DIFFUSE * lit, SHEEN * lit * lit
        batch.t[n] = t if t > NEAR else FAR
        batch.color[n] = _pack(rgb[0] * gain + sheen, rgb[1] * gain + sheen, rgb[2] * gain + sheen)


@kernel
def _draw_thing(
    camera: Camera, thing: np.ndarray, number: int, parts: np.ndarray, canvas: Canvas, batch: Batch
) -> None:
    height, width = canvas.depth.shape
    colors, depth, ids = canvas.colors.ravel(), canvas.depth.ravel(), canvas.ids.ravel()
    base, edges = _place(camera, thing)
    # Most things are out of view. Every part lies inside this box.
    x, y, z = _scaled(edges[0], ROOMY), _scaled(edges[1], ROOMY), _scaled(edges[2], ROOMY)
    top, bottom, left, right = _bounds(camera, _along(base, HALF, edges[1]), x, y, z, height, width)
    if top >= bottom or left >= right:
        return
    pixel = ONE / camera.focal
    for n in range(len(parts)):
        shape, axis = int(parts[n, 0]), int(parts[n, 1])
        center = base
        for k in range(3):
            center = _along(center, parts[n, 3 + k], edges[k])
        before, after = (axis + 2) % 3, (axis + 1) % 3
        x = _scaled(edges[before], parts[n, 6 + before])
        y = _scaled(edges[axis], parts[n, 6 + axis] * parts[n, 2])
        z = _scaled(edges[after], parts[n, 6 + after])
        top, bottom, left, right = _bounds(camera, center, x, y, z, height, width)
        if top >= bottom or left >= right:
            continue
        nearest = center[2] - abs(x[2]) - abs(y[2]) - abs(z[2])
        solid = (center, _inverse(x), _inverse(y), _inverse(z))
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


@kernel
def _draw_shadow(camera: Camera, thing: np.ndarray, number: int, canvas: Canvas) -> None:
    """Darkens whatever shows around a thing at the height of its base."""
    colors, depth, ids = canvas
    height, width = depth.shape
    base, edges = _place(camera, thing)
    x, z = _scaled(edges[0], SHADOW_RADIUS), _scaled(edges[2], SHADOW_RADIUS)
    top, bottom, left, right = _bounds(camera, base, x, (ZERO, ZERO, ZERO), z, height, width)
    x, z = _inverse(x), _inverse(z)
    upward, pixel, square = _seen_from(camera, (ZERO, ONE, ZERO)), ONE / camera.focal, thing[11]
    for row in range(u64(top), u64(bottom)):
        b = (camera.row - f32(row)) * pixel
        for column in range(u64(left), u64(right)):
            ray = ((f32(np.int32(column)) - camera.column) * pixel, b, ONE)
            offset = _along(_scaled(ray, depth[row, column]), -ONE, base)
            u, v = min(_dot(offset, x) ** 2, ONE), min(_dot(offset, z) ** 2, ONE)
            inside = max(ONE - (u + v - square * u * v), ZERO)
            level = (abs(_dot(offset, upward)) < f32(0.012)) & (ids[row, column] != number)
            dark = np.int32(SHADOW * min(inside + inside, ONE) if level else ZERO)
            color, gain = colors[row, column], u32(256 - dark)
            red_blue, green = u32((color & 0xFF00FF) * gain), u32((color & 0xFF00) * gain)
            colors[row, column] = red_blue >> 8 & 0xFF00FF | green >> 8 & 0xFF00


@kernel
def _wall_palette(rooms: np.ndarray) -> np.ndarray:
    """Returns packed colours, `[room, side, ink]`. Sides 0 to 3 lie at x0, x1, z0 and z1."""
    palette = np.empty((len(rooms), 4, len(patterns.INKS)), u32)
    for n, side, ink in np.ndindex(palette.shape):
        share, shade = patterns.INKS[ink, 0], f32(WALL_SHADES[side])
        palette[n, side, ink] = _pack(
            (share * rooms[n, 4] + patterns.INKS[ink, 1]) * shade,
            (share * rooms[n, 5] + patterns.INKS[ink, 2]) * shade,
            (share * rooms[n, 6] + patterns.INKS[ink, 3]) * shade,
        )
    return palette


@kernel
def _door_sides(rooms: np.ndarray, doors: np.ndarray) -> np.ndarray:
    """Returns the side of each room that each doorway is in, or -1: `[room, doorway]`."""
    sides = np.full((len(rooms), len(doors)), -1, np.int32)
    for n, end in np.ndindex(len(doors), 2):
        room, x, z, least = int(doors[n, end]), doors[n, 2], doors[n, 3], FAR
        gaps = (x - rooms[room, 0], x - rooms[room, 2], z - rooms[room, 1], z - rooms[room, 3])
        for side, gap in enumerate(gaps):
            if abs(gap) < least:
                sides[room, n], least = side, abs(gap)
    return sides


@kernel
def _draw_rooms(
    camera: Camera,
    rooms: np.ndarray,
    doors: np.ndarray,
    floors: np.ndarray,
    walls: np.ndarray,
    canvas: Canvas,
) -> None:
    """Draws each row of the agent's room, then the stretch of it that each doorway opens."""
    colors, depth, _ = canvas
    height, width = depth.shape
    eye_x, eye_y, eye_z = camera.eye
    palette, door_sides = _wall_palette(rooms), _door_sides(rooms, doors)
    home, least = 0, FAR
    for n in range(len(rooms)):
        x0, z0, x1, z1 = rooms[n, 0], rooms[n, 1], rooms[n, 2], rooms[n, 3]
        outside = max(x0 - eye_x, eye_x - x1, z0 - eye_z, eye_z - z1)
        if outside < least:
            home, least = n, outside

    pixel, last, area = ONE / camera.focal, np.int32(TEXELS - 1), TEXELS * TEXELS
    floor_texels, wall_texels = floors.ravel(), walls.ravel()
    sides, texels = np.empty(width, np.int32), np.empty(width, u32)
    alongs = np.empty(width, f32)
    spans = np.empty((2 * len(doors) + 1, 3), np.int64)
    for row in range(u64(height)):
        middle = _along(camera.ahead, (camera.row - f32(row)) * pixel, camera.up)
        rise = _nonzero(middle[1])
        # The camera never rolls, so a whole row meets the floor, or the ceiling, at one depth.
        level = (-eye_y if rise < ZERO else f32(scene.WALL_HEIGHT) - eye_y) / rise
        footprint, blur = 1.3 * level * pixel * FLOOR_SCALE / np.sqrt(abs(rise)), 0
        for texels_averaged in patterns.FLOOR_BLURS[1:]:
            blur += texels_averaged < footprint

        spans[0] = home, 0, width
        done, queued = 0, 1
        while done < queued:
            room, left, right = spans[done, 0], u64(spans[done, 1]), u64(spans[done, 2])
            done += 1
            x0, z0, x1, z1 = rooms[room, 0], rooms[room, 1], rooms[room, 2], rooms[room, 3]
            x_scale, z_scale = _wall_scale(x1 - x0), _wall_scale(z1 - z0)
            with_door = np.int32(0)
            for n in range(len(doors)):
                if door_sides[room, n] >= 0:
                    with_door |= np.int32(1 << door_sides[room, n])
            floor = (int(rooms[room, 8]) * floors.shape[1] + blur) * area
            wall = int(rooms[room, 7]) * 2 * area

            for column in range(left, right):
                a = (f32(np.int32(column)) - camera.column) * pixel
                dx = _nonzero(middle[0] + a * camera.right[0])
                dz = _nonzero(middle[2] + a * camera.right[2])
                t_x = ((x1 if dx > ZERO else x0) - eye_x) / dx
                t_z = ((z1 if dz > ZERO else z0) - eye_z) / dz
                t = max(min(t_x, t_z, level), ZERO)
                x, y, z = eye_x + t * dx, eye_y + t * rise, eye_z + t * dz
                side = np.int32(int(dx > ZERO) if t_x < t_z else 2 + int(dz > ZERO))
                flat = level <= t
                u = (z - z0) * z_scale if t_x < t_z else (x - x0) * x_scale
                u = (x - x0) * FLOOR_SCALE if flat else u
                v = (z - z0) * FLOOR_SCALE if flat else y * WALL_SCALE
                start = floor if flat else wall + (with_door >> side & 1) * area
                texels[column] = start + (np.int32(v) & last) * TEXELS + (np.int32(u) & last)
                sides[column], alongs[column] = -1 if flat else side, z if t_x < t_z else x
                depth[row, column] = t

            seen, line, inks = 0, colors[row], palette[room]
            for column in range(left, right):
                side, texel = sides[column], texels[column]
                if side >= 0:
                    line[column] = inks[u32(side), wall_texels[texel]]
                    seen |= 1 << side
                elif rise < ZERO:
                    line[column] = floor_texels[texel]
                else:
                    line[column] = inks[2, patterns.CEILING]

            for n in range(len(doors)):
                side = door_sides[room, n]
                if side < 0 or not seen >> side & 1:
                    continue
                door, first, end = doors[n, 3 if side < 2 else 2], width, np.int64(0)
                frame = palette[room, side, patterns.DOOR_FRAME]
                for column in range(left, right):
                    above = eye_y + depth[row, column] * rise - f32(scene.DOOR_HEIGHT)
                    gap = max(abs(alongs[column] - door) - f32(scene.DOOR_WIDTH / 2), above)
                    if (sides[column] == side) & (gap < DOOR_FRAME_WIDTH):
                        colors[row, column] = frame
                        if gap < ZERO:
                            first, end = min(first, np.int64(column)), np.int64(column) + 1
                if first < end and queued < len(spans):
                    spans[queued] = int(doors[n, 0] + doors[n, 1]) - room, first, end
                    queued += 1


@kernel
def _draw_things(
    camera: Camera,
    things: np.ndarray,
    held: int,
    parts: np.ndarray,
    starts: np.ndarray,
    canvas: Canvas,
    batch: Batch,
) -> None:
    for n in range(len(things)):
        if n != held:
            kind = int(things[n, 10])
            own = parts[starts[kind] : starts[kind + 1]]
            _draw_thing(camera, things[n], n, own, canvas, batch)
    for n in range(len(things)):
        if n != held:
            _draw_shadow(camera, things[n], n, canvas)


@kernel
def _unpack(colors: np.ndarray, image: np.ndarray) -> None:
    packed, channels = colors.ravel(), image.ravel()
    for n in range(len(packed)):
        channels[3 * n] = packed[n] & 255
        channels[3 * n + 1] = packed[n] >> 8 & 255
        channels[3 * n + 2] = packed[n] >> 16 & 255


@kernel
def _count(ids: np.ndarray, pixels: np.ndarray) -> None:
    """Counts each thing's pixels. Most stretches show none, which SIMD finds out at once."""
    pixels[:] = 0
    for start in range(0, len(ids), LANES):
        if start + LANES <= len(ids):
            highest = np.int16(-1)
            for lane in range(LANES):
                highest = max(highest, ids[u64(start + lane)])
            if highest < 0:
                continue
        for place in range(start, min(start + LANES, len(ids))):
            number = ids[u64(place)]
            if number >= 0:
                pixels[u64(number)] += 1


@kernel
def first_person(
    x: float,
    z: float,
    heading: float,
    held: int,
    rooms: np.ndarray,
    doors: np.ndarray,
    things: np.ndarray,
    parts: np.ndarray,
    starts: np.ndarray,
    floors: np.ndarray,
    walls: np.ndarray,
    image: np.ndarray,
    depth: np.ndarray,
    ids: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """Fills `image`, `depth`, `ids` and `pixels` with what the agent sees.

    `held` is a row of `things`, or -1. The parts of kind `k` are `starts[k]` to `starts[k + 1]`.
    """
    height, width = depth.shape
    focal = width / 2 / math.tan(math.radians(scene.FIELD_OF_VIEW / 2))
    eye = _vector(x, scene.EYE_HEIGHT, z)
    camera = _camera(eye, heading, scene.PITCH, focal, width / 2, height / 2)
    colors = np.empty((height, width), np.uint32)
    canvas, batch = Canvas(colors, depth, ids), _batch(width)
    ids.ravel()[:] = -1
    _draw_rooms(camera, rooms, doors, floors, walls, canvas)
    _draw_things(camera, things, held, parts, starts, canvas, batch)

    if held >= 0:
        # A miniature, with a camera of its own that looks straight at it from the corner.
        span = HELD_SPAN * width
        camera = _camera(
            _vector(0, 0, 0), 0, 18, 2 * focal, width - 0.7 * span, height - 0.62 * span
        )
        toy = things[held].copy()
        toy[4:7] *= HELD_DEPTH * span / camera.focal / toy[4:7].max()
        for k in range(3):
            toy[k] = HELD_DEPTH * camera.ahead[k]
        toy[1] -= toy[5] / 2
        toy[3] = 220
        kind = int(toy[10])
        _draw_thing(camera, toy, held, parts[starts[kind] : starts[kind + 1]], canvas, batch)

    _unpack(colors, image)
    _count(ids.ravel(), pixels)


@kernel
def from_above(
    x: float,
    z: float,
    scale: float,
    held: int,
    things: np.ndarray,
    parts: np.ndarray,
    starts: np.ndarray,
    colors: np.ndarray,
    image: np.ndarray,
) -> None:
    """Fills `image` with the things over the floor `colors`: `scale` pixels a metre, +z up."""
    height, width = colors.shape
    altitude = 200.0  # High enough that perspective does not show.
    camera = _camera(_vector(x, altitude, z), 0, 90, scale * altitude, width / 2, height / 2)
    depth = np.full((height, width), altitude, np.float32)
    ids = np.full((height, width), -1, np.int16)
    _draw_things(camera, things, held, parts, starts, Canvas(colors, depth, ids), _batch(width))
    _unpack(colors, image)
