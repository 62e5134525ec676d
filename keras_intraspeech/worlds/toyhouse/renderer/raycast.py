"""The kernels that draw a whole frame: the rooms, then the things, then their shadows."""

import math

import numpy as np

from keras_intraspeech.worlds.toyhouse import scene
from keras_intraspeech.worlds.toyhouse.renderer.camera import (
    Camera,
    Canvas,
    bounds,
    new_camera,
    placed,
    seen_from,
)
from keras_intraspeech.worlds.toyhouse.renderer.kernels import (
    ONE,
    ZERO,
    along,
    dot,
    entry,
    f32,
    inverse,
    kernel,
    scaled,
    u32,
    u64,
    vector,
)
from keras_intraspeech.worlds.toyhouse.renderer.rooms import draw_rooms
from keras_intraspeech.worlds.toyhouse.renderer.solids import LANES, Batch, draw_solids, new_batch
from keras_intraspeech.worlds.toyhouse.renderer.triangles import Tables, draw_mesh

SHADOW, SHADOW_RADIUS = f32(0.3 * 256), f32(0.55)
HELD_DEPTH = 0.1  # Nearer than anything that the agent can walk up to.
HELD_SPAN = 0.2  # Of the frame's width.


@kernel
def _draw_shadow(camera: Camera, thing: np.ndarray, number: int, canvas: Canvas) -> None:
    """Darkens whatever shows around a thing at the height of its base."""
    colors, depth, ids = canvas
    height, width = depth.shape
    base, edges = placed(camera, thing)
    x, z = scaled(edges[0], SHADOW_RADIUS), scaled(edges[2], SHADOW_RADIUS)
    top, bottom, left, right = bounds(camera, base, x, (ZERO, ZERO, ZERO), z, height, width)
    x, z = inverse(x), inverse(z)
    upward, pixel, square = seen_from(camera, (ZERO, ONE, ZERO)), ONE / camera.focal, thing[11]
    for row in range(u64(top), u64(bottom)):
        b = (camera.row - f32(row)) * pixel
        for column in range(u64(left), u64(right)):
            ray = ((f32(np.int32(column)) - camera.column) * pixel, b, ONE)
            offset = along(scaled(ray, depth[row, column]), -ONE, base)
            u, v = min(dot(offset, x) ** 2, ONE), min(dot(offset, z) ** 2, ONE)
            inside = max(ONE - (u + v - square * u * v), ZERO)
            level = (abs(dot(offset, upward)) < f32(0.012)) & (ids[row, column] != number)
            dark = np.int32(SHADOW * min(inside + inside, ONE) if level else ZERO)
            color, gain = colors[row, column], u32(256 - dark)
            red_blue, green = u32((color & 0xFF00FF) * gain), u32((color & 0xFF00) * gain)
            colors[row, column] = red_blue >> 8 & 0xFF00FF | green >> 8 & 0xFF00


@kernel
def _draw_things(
    camera: Camera,
    things: np.ndarray,
    held: int,
    parts: np.ndarray,
    starts: np.ndarray,
    meshes: Tables | None,
    canvas: Canvas,
    batch: Batch,
) -> None:
    for n in range(len(things)):
        if n != held:
            kind = int(things[n, 10])
            own = parts[starts[kind] : starts[kind + 1]]
            draw_solids(camera, things[n], n, own, canvas, batch)
            if meshes is not None:
                draw_mesh(camera, things[n], n, meshes, canvas)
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


@entry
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
    meshes: Tables | None,
    floors: np.ndarray,
    walls: np.ndarray,
    image: np.ndarray,
    depth: np.ndarray,
    ids: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """Fills `image`, `depth`, `ids` and `pixels` with what the agent sees.

    `held` is a row of `things`, or -1. The parts of kind `k` are `starts[k]` to `starts[k + 1]`.
    With `meshes` as `None`, Numba compiles a version that has no code for them.
    """
    height, width = depth.shape
    focal = width / 2 / math.tan(math.radians(scene.FIELD_OF_VIEW / 2))
    eye = vector(x, scene.EYE_HEIGHT, z)
    camera = new_camera(eye, heading, scene.PITCH, focal, width / 2, height / 2)
    colors = np.empty((height, width), np.uint32)
    canvas, batch = Canvas(colors, depth, ids), new_batch(width)
    ids.ravel()[:] = -1
    draw_rooms(camera, rooms, doors, floors, walls, canvas)
    _draw_things(camera, things, held, parts, starts, meshes, canvas, batch)

    if held >= 0:
        # A miniature, with a camera of its own that looks straight at it from the corner.
        span = HELD_SPAN * width
        camera = new_camera(
            vector(0, 0, 0), 0, 18, 2 * focal, width - 0.7 * span, height - 0.62 * span
        )
        toy = things[held].copy()
        toy[4:7] *= HELD_DEPTH * span / camera.focal / toy[4:7].max()
        for k in range(3):
            toy[k] = HELD_DEPTH * camera.ahead[k]
        toy[1] -= toy[5] / 2
        toy[3] = 220
        kind = int(toy[10])
        draw_solids(camera, toy, held, parts[starts[kind] : starts[kind + 1]], canvas, batch)
        if meshes is not None:
            draw_mesh(camera, toy, held, meshes, canvas)

    _unpack(colors, image)
    _count(ids.ravel(), pixels)


@entry
def from_above(
    x: float,
    z: float,
    scale: float,
    held: int,
    things: np.ndarray,
    parts: np.ndarray,
    starts: np.ndarray,
    meshes: Tables | None,
    colors: np.ndarray,
    image: np.ndarray,
) -> None:
    """Fills `image` with the things over the floor `colors`: `scale` pixels a metre, +z up."""
    height, width = colors.shape
    altitude = 200.0  # High enough that perspective does not show.
    camera = new_camera(vector(x, altitude, z), 0, 90, scale * altitude, width / 2, height / 2)
    depth = np.full((height, width), altitude, np.float32)
    ids = np.full((height, width), -1, np.int16)
    _draw_things(
        camera, things, held, parts, starts, meshes, Canvas(colors, depth, ids), new_batch(width)
    )
    _unpack(colors, image)
