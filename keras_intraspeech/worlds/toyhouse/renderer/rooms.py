"""Draws floors, walls, ceilings and doorways.

The tables are float32, with these columns:

    rooms   x0, z0, x1, z1, the wall's red, green and blue, wall style, floor
    doors   one room, the other room, x, z
"""

import numpy as np

from keras_intraspeech.worlds.toyhouse import scene
from keras_intraspeech.worlds.toyhouse.renderer import patterns
from keras_intraspeech.worlds.toyhouse.renderer.camera import Camera, Canvas
from keras_intraspeech.worlds.toyhouse.renderer.kernels import (
    FAR,
    ONE,
    ZERO,
    along,
    f32,
    inlined,
    kernel,
    nonzero,
    pack,
    u32,
    u64,
)

WALL_SHADES = (0.9, 0.86, 1.0, 0.96)
DOOR_FRAME_WIDTH = f32(0.11)
TEXELS = patterns.TEXELS
FLOOR_SCALE, WALL_SCALE = f32(TEXELS / patterns.FLOOR_PERIOD), f32(TEXELS / scene.WALL_HEIGHT)


@inlined
def _wall_scale(length: np.float32) -> np.float32:
    """Returns the texels a metre that fit a whole number of patterns on a wall."""
    return max(np.rint(length / f32(scene.WALL_HEIGHT)), ONE) * f32(TEXELS) / length


@kernel
def _wall_palette(rooms: np.ndarray) -> np.ndarray:
    """Returns packed colours, `[room, side, ink]`. Sides 0 to 3 lie at x0, x1, z0 and z1."""
    palette = np.empty((len(rooms), 4, len(patterns.INKS)), u32)
    for n, side, ink in np.ndindex(palette.shape):
        share, shade = patterns.INKS[ink, 0], f32(WALL_SHADES[side])
        palette[n, side, ink] = pack(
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
def draw_rooms(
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
        middle = along(camera.ahead, (camera.row - f32(row)) * pixel, camera.up)
        rise = nonzero(middle[1])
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
                dx = nonzero(middle[0] + a * camera.right[0])
                dz = nonzero(middle[2] + a * camera.right[2])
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
