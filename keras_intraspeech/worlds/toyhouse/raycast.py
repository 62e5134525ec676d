"""The Numba kernels that draw a frame. They share a file, as Numba's cache watches only one.

Camera space has x to the right, y up and z ahead. The ray through a pixel is `t * (a, b, 1)`, so
`t` is the depth. Colours are packed as `red | green << 8 | blue << 16` until the last step.

The tables are float32, with these columns:

    rooms   x0, z0, x1, z1, the wall's red, green and blue, wall style, floor
    doors   one room, the other room, x, z
    things  x, y, z, heading, size along x, y and z, red, green, blue, kind, how square its shadow is
    parts   shape, the thing's axis that is the part's own y, that axis's sign, centre (3),
            half size (3), red (negative for the main colour), green, blue
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from keras_intraspeech.worlds.toyhouse import patterns, scene

kernel = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
inlined = numba.njit(fastmath=True, error_model="numpy", inline="always")

# A Python literal would turn the arithmetic around it into float64.
f32 = np.float32
ZERO, HALF, ONE, TINY, FAR = f32(0), f32(0.5), f32(1), f32(1e-9), f32(1e9)
NEAR = f32(0.02)
SPHERE, BOX, CYLINDER, CONE = range(4)

# The light turns with the viewer, so that a colour looks the same from every side of a room.
LIGHT = (f32(-0.42), f32(0.52), f32(-0.744))
AMBIENT, DIFFUSE, SHEEN = f32(0.58), f32(0.42), f32(20)
WALL_SHADES = (0.9, 0.86, 1.0, 0.96)
DOOR_FRAME_WIDTH = 0.11
SHADOW = f32(0.3)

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


@kernel
def _draw_thing(
    camera: Camera,
    thing: np.ndarray,
    number: int,
    parts: np.ndarray,
    colors: np.ndarray,
    depth: np.ndarray,
    ids: np.ndarray,
) -> None:
    height, width = depth.shape
    base, edges = _place(camera, thing)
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
        x, y, z = (
            _scaled(x, ONE / _dot(x, x)),
            _scaled(y, ONE / _dot(y, y)),
            _scaled(z, ONE / _dot(z, z)),
        )
        offset = (-_dot(x, center), -_dot(y, center), -_dot(z, center))
        red, green, blue = thing[7], thing[8], thing[9]
        if parts[n, 9] >= 0:
            red, green, blue = parts[n, 9], parts[n, 10], parts[n, 11]

        for row in range(np.uint64(top), np.uint64(bottom)):
            b = (camera.row - f32(row)) * pixel
            for column in range(np.uint64(left), np.uint64(right)):
                if depth[row, column] <= nearest:
                    continue
                ray = ((f32(np.int32(column)) - camera.column) * pixel, b, ONE)
                d = (_dot(x, ray), _dot(y, ray), _dot(z, ray))
                # Starting level with the part keeps float32 accurate at any distance.
                p = _along(offset, center[2], d)
                if shape == SPHERE:
                    t, outward = _hit_sphere(p, d)
                elif shape == BOX:
                    t, outward = _hit_box(p, d)
                elif shape == CYLINDER:
                    t, outward = _hit_cylinder(p, d)
                else:
                    t, outward = _hit_cone(p, d)
                t += center[2]
                if NEAR < t < depth[row, column]:
                    normal = _along(_along(_scaled(x, outward[0]), outward[1], y), outward[2], z)
                    lit = max(_dot(normal, LIGHT), ZERO) / np.sqrt(_dot(normal, normal) + TINY)
                    gain, sheen = AMBIENT + DIFFUSE * lit, SHEEN * lit * lit
                    colors[row, column] = _pack(
                        red * gain + sheen, green * gain + sheen, blue * gain + sheen
                    )
                    depth[row, column] = t
                    ids[row, column] = number


@kernel
def _draw_shadow(
    camera: Camera,
    thing: np.ndarray,
    number: int,
    colors: np.ndarray,
    depth: np.ndarray,
    ids: np.ndarray,
) -> None:
    """Darkens whatever shows around a thing at the height of its base."""
    base, edges = _place(camera, thing)
    radius = f32(0.55)
    x, z = _scaled(edges[0], radius), _scaled(edges[2], radius)
    height, width = depth.shape
    top, bottom, left, right = _bounds(camera, base, x, (ZERO, ZERO, ZERO), z, height, width)
    x, z = _scaled(x, ONE / _dot(x, x)), _scaled(z, ONE / _dot(z, z))
    upward, pixel, square = _seen_from(camera, (ZERO, ONE, ZERO)), ONE / camera.focal, thing[11]
    for row in range(np.uint64(top), np.uint64(bottom)):
        b = (camera.row - f32(row)) * pixel
        for column in range(np.uint64(left), np.uint64(right)):
            ray = ((f32(np.int32(column)) - camera.column) * pixel, b, ONE)
            offset = _along(_scaled(ray, depth[row, column]), -ONE, base)
            u, v = _dot(offset, x) ** 2, _dot(offset, z) ** 2
            inside = ONE - (u + v - square * u * v)
            if (
                (inside > ZERO)
                & (max(u, v) < ONE)
                & (abs(_dot(offset, upward)) < f32(0.012))
                & (ids[row, column] != number)
            ):
                gain = np.int32(f32(256) * (ONE - SHADOW * min(inside + inside, ONE)))
                color = colors[row, column]
                red_blue, green = (color & 0xFF00FF) * gain >> 8, (color & 0xFF00) * gain >> 8
                colors[row, column] = red_blue & 0xFF00FF | green & 0xFF00


@kernel
def _draw_rooms(
    camera: Camera,
    rooms: np.ndarray,
    doors: np.ndarray,
    floors: np.ndarray,
    walls: np.ndarray,
    colors: np.ndarray,
    depth: np.ndarray,
) -> None:
    """Follows each ray from room to room. Sides 0 to 3 are the walls at x0, x1, z0 and z1."""
    height, width = depth.shape
    eye_x, eye_y, eye_z = camera.eye
    texels, last = patterns.TEXELS, patterns.TEXELS - 1

    palette = np.empty((len(rooms), 4, len(patterns.INKS)), np.uint32)
    repeats = np.empty((len(rooms), 2), np.float32)  # Texels a metre: a whole number of patterns.
    home, least = 0, FAR
    for n in range(len(rooms)):
        x0, z0, x1, z1 = rooms[n, 0], rooms[n, 1], rooms[n, 2], rooms[n, 3]
        outside = max(x0 - eye_x, eye_x - x1, z0 - eye_z, eye_z - z1)
        if outside < least:
            home, least = n, outside
        for k, length in enumerate((z1 - z0, x1 - x0)):
            repeats[n, k] = max(np.rint(length / scene.WALL_HEIGHT), 1) * texels / length
        for side in range(4):
            for ink in range(len(patterns.INKS)):
                share, shade = patterns.INKS[ink, 0], f32(WALL_SHADES[side])
                palette[n, side, ink] = _pack(
                    (share * rooms[n, 4] + patterns.INKS[ink, 1]) * shade,
                    (share * rooms[n, 5] + patterns.INKS[ink, 2]) * shade,
                    (share * rooms[n, 6] + patterns.INKS[ink, 3]) * shade,
                )
    door_count = np.zeros((len(rooms), 4), np.int64)
    door_middle = np.empty((len(rooms), 4, 2 * len(doors)), np.float32)
    door_target = np.empty((len(rooms), 4, 2 * len(doors)), np.int64)
    for n in range(len(doors)):
        for end in range(2):
            room, x, z = int(doors[n, end]), doors[n, 2], doors[n, 3]
            side, least = 0, FAR
            for k, gap in enumerate(
                (x - rooms[room, 0], x - rooms[room, 2], z - rooms[room, 1], z - rooms[room, 3])
            ):
                if abs(gap) < least:
                    side, least = k, abs(gap)
            door_middle[room, side, door_count[room, side]] = z if side < 2 else x
            door_target[room, side, door_count[room, side]] = int(doors[n, 1 - end])
            door_count[room, side] += 1

    pixel = ONE / camera.focal
    floor_scale = f32(texels / patterns.FLOOR_PERIOD)
    wall_scale = f32(texels / scene.WALL_HEIGHT)
    half_door, door_top = f32(scene.DOOR_WIDTH / 2), f32(scene.DOOR_HEIGHT)
    frame = f32(DOOR_FRAME_WIDTH)
    for row in range(height):
        middle = _along(camera.ahead, (camera.row - f32(row)) * pixel, camera.up)
        rise = _nonzero(middle[1])
        # The camera never rolls, so a whole row meets the floor, or the ceiling, at one depth.
        level = (-eye_y if rise < ZERO else f32(scene.WALL_HEIGHT) - eye_y) / rise
        footprint = level * pixel * floor_scale / np.sqrt(abs(rise))
        blur = 0
        while blur + 1 < floors.shape[1] and patterns.FLOOR_BLURS[blur + 1] < footprint * 1.3:
            blur += 1
        for column in range(width):
            a = (f32(column) - camera.column) * pixel
            dx = middle[0] + a * camera.right[0]
            dz = middle[2] + a * camera.right[2]
            x, z = eye_x + level * dx, eye_z + level * dz
            room, t, color = home, level, np.uint32(0)
            for _ in range(len(rooms)):
                x0, z0, x1, z1 = rooms[room, 0], rooms[room, 1], rooms[room, 2], rooms[room, 3]
                if (x0 <= x) & (x <= x1) & (z0 <= z) & (z <= z1):
                    t = level
                    if rise < ZERO:
                        u, v = (
                            int((x - x0) * floor_scale) & last,
                            int((z - z0) * floor_scale) & last,
                        )
                        color = floors[np.uint32(rooms[room, 8]), np.uint32(blur), v, u]
                    else:
                        color = palette[room, 2, patterns.CEILING]
                    break
                dx, dz = _nonzero(dx), _nonzero(dz)
                t_x = ((x1 if dx > ZERO else x0) - eye_x) / dx
                t_z = ((z1 if dz > ZERO else z0) - eye_z) / dz
                if t_x < t_z:
                    t, side, along, start = t_x, int(dx > ZERO), eye_z + t_x * dz, z0
                else:
                    t, side, along, start = t_z, 2 + int(dz > ZERO), eye_x + t_z * dx, x0
                y = eye_y + t * rise
                u = int((along - start) * repeats[room, side >> 1]) & last
                v = min(max(int(y * wall_scale), 0), last)
                count = door_count[room, side]
                ink = walls[np.uint32(rooms[room, 7]), min(count, 1), v, u]
                beyond = -1
                for k in range(count):
                    gap = max(abs(along - door_middle[room, side, k]) - half_door, y - door_top)
                    if gap < frame:
                        ink = np.uint8(patterns.DOOR_FRAME)
                    if gap < ZERO:
                        beyond = door_target[room, side, k]
                color = palette[room, side, ink]
                if beyond < 0:
                    break
                room = beyond
            colors[row, column] = color
            depth[row, column] = t


@kernel
def _draw_things(
    camera: Camera,
    things: np.ndarray,
    held: int,
    parts: np.ndarray,
    starts: np.ndarray,
    colors: np.ndarray,
    depth: np.ndarray,
    ids: np.ndarray,
) -> None:
    for n in range(len(things)):
        if n != held:
            kind = int(things[n, 10])
            own = parts[starts[kind] : starts[kind + 1]]
            _draw_thing(camera, things[n], n, own, colors, depth, ids)
    for n in range(len(things)):
        if n != held:
            _draw_shadow(camera, things[n], n, colors, depth, ids)


@kernel
def _unpack(colors: np.ndarray, image: np.ndarray) -> None:
    packed, channels = colors.reshape(-1), image.reshape(-1)
    for n in range(len(packed)):
        channels[3 * n] = packed[n] & 255
        channels[3 * n + 1] = packed[n] >> 8 & 255
        channels[3 * n + 2] = packed[n] >> 16 & 255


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
    ids[:] = -1
    _draw_rooms(camera, rooms, doors, floors, walls, colors, depth)
    _draw_things(camera, things, held, parts, starts, colors, depth, ids)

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
        _draw_thing(camera, toy, held, parts[starts[kind] : starts[kind + 1]], colors, depth, ids)

    _unpack(colors, image)
    pixels[:] = 0
    for number in ids.reshape(-1):
        if number >= 0:
            pixels[number] += 1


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
    _draw_things(camera, things, held, parts, starts, colors, depth, ids)
    _unpack(colors, image)
