"""Rooms and doorways, and the solid outline of a house."""

import colorsys
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from keras_intraspeech.worlds.toyhouse.objects import AVATAR, FURNITURE
from keras_intraspeech.worlds.toyhouse.physics import TOY_RADIUS, WALL_RADIUS
from keras_intraspeech.worlds.toyhouse.scene import DOOR_WIDTH, ROOM_NAMES, Doorway, Room, Thing

MAX_ROOMS = 3
_ROOM_SIDE = (4.4, 5.4)
_PERSON_RADIUS = 0.28
_WALL_STYLES = 12

# Each plan is a chain of grid cells: a doorway joins each room to the next.
_PLANS = {
    1: [[(0, 0)]],
    2: [[(0, 0), (1, 0)], [(0, 0), (0, 1)]],
    3: [
        [(0, 0), (1, 0), (2, 0)],
        [(0, 0), (0, 1), (0, 2)],
        [(0, 0), (1, 0), (1, 1)],
        [(0, 0), (0, 1), (1, 1)],
        [(1, 0), (0, 0), (0, 1)],
        [(1, 0), (1, 1), (0, 1)],
    ],
}


def draw_floorplan(rng: np.random.Generator, count: int) -> tuple[list[Room], list[Doorway]]:
    """Draws `count` rooms with distinct names, in a row or an L."""
    cells = _PLANS[count][rng.integers(len(_PLANS[count]))]
    xs, zs = ([0.0, *np.cumsum(rng.uniform(*_ROOM_SIDE, 3)).round(2).tolist()] for _ in range(2))
    rooms = []
    for (i, j), name in zip(cells, rng.permutation(len(ROOM_NAMES)), strict=False):
        rgb = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.04, 0.22), rng.uniform(0.72, 0.92))
        color = (int(255 * rgb[0]), int(255 * rgb[1]), int(255 * rgb[2]))
        style = int(rng.integers(_WALL_STYLES))
        rooms.append(Room(ROOM_NAMES[name], xs[i], zs[j], xs[i + 1], zs[j + 1], color, style))
    doorways = []
    for index, (a, b) in enumerate(pairwise(rooms)):
        x, z = middle(a)
        shift = rng.uniform(-0.7, 0.7)
        if a.z0 == b.z0:
            doorways.append(Doorway((index, index + 1), max(a.x0, b.x0), z + shift))
        else:
            doorways.append(Doorway((index, index + 1), x + shift, max(a.z0, b.z0)))
    return rooms, doorways


def middle(room: Room) -> tuple[float, float]:
    """The centre of a room's floor."""
    return (room.x0 + room.x1) / 2, (room.z0 + room.z1) / 2


def room_at(rooms: Sequence[Room], x: float, z: float) -> int:
    """The index of the room that holds a point, or -1."""
    for index, room in enumerate(rooms):
        if room.x0 <= x <= room.x1 and room.z0 <= z <= room.z1:
            return index
    return -1


def inward(room: Room, doorway: Doorway) -> tuple[float, float]:
    """The unit vector from one of a room's doorways into it."""
    return (
        float(doorway.x == room.x0) - float(doorway.x == room.x1),
        float(doorway.z == room.z0) - float(doorway.z == room.z1),
    )


def is_toy(thing: Thing) -> bool:
    """Whether a thing can be carried."""
    return thing.kind != AVATAR and thing.kind not in FURNITURE


def to_house(thing: Thing, x: float, z: float) -> tuple[float, float]:
    """Turns a point in a thing's own axes into the house's."""
    sin, cos = math.sin(math.radians(thing.heading)), math.cos(math.radians(thing.heading))
    return thing.x + x * cos + z * sin, thing.z + z * cos - x * sin


def wall_obstacles(rooms: Sequence[Room], doorways: Sequence[Doorway]) -> np.ndarray:
    """The walls as `[N, 7]` obstacles, with gaps for the doorways."""
    rows = []
    for room in rooms:
        for x in (room.x0, room.x1):
            for z, half in _pieces(room.z0, room.z1, (d.z for d in doorways if d.x == x)):
                rows.append((x, z, 0.0, half, WALL_RADIUS, 0.0, 1.0))
        for z in (room.z0, room.z1):
            for x, half in _pieces(room.x0, room.x1, (d.x for d in doorways if d.z == z)):
                rows.append((x, z, half, 0.0, WALL_RADIUS, 0.0, 1.0))
    return np.array(list(dict.fromkeys(rows)))


def _pieces(start: float, end: float, doors: Iterable[float]) -> list[tuple[float, float]]:
    """The centre and half length of each stretch of wall between the doors."""
    ends = [start]
    for door in sorted(door for door in doors if start < door < end):
        ends += [door - DOOR_WIDTH / 2, door + DOOR_WIDTH / 2]
    ends.append(end)
    return [((a + b) / 2, (b - a) / 2) for a, b in zip(ends[::2], ends[1::2], strict=True)]


def thing_obstacles(things: Iterable[Thing]) -> np.ndarray:
    """The things that stand on the floor, as `[N, 7]` obstacles."""
    rows = []
    for thing in things:
        if thing.kind in FURNITURE:
            angle = math.radians(thing.heading)
            half_x, half_z = thing.size[0] / 2, thing.size[2] / 2
            rows.append((thing.x, thing.z, half_x, half_z, 0.0, math.sin(angle), math.cos(angle)))
        elif thing.support is None:
            radius = _PERSON_RADIUS if thing.kind == AVATAR else TOY_RADIUS
            rows.append((thing.x, thing.z, 0.0, 0.0, radius, 0.0, 1.0))
    return np.array(rows).reshape(-1, 7)
