"""Laying out and furnishing a house at random.

Every place is settled before any kind is assigned to it, so nothing about where a toy stands, its
`id` or where the agent starts can depend on whether it is the target.
"""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.objects import (
    AVATAR,
    COLORS,
    FURNITURE,
    ROOM_NAMES,
    SIZES,
    SURFACES,
    TOY_SIZE,
)
from keras_intraspeech.worlds.toyhouse.scene import (
    DOOR_WIDTH,
    Doorway,
    House,
    Pose,
    Room,
    Thing,
    inward,
    middle,
    thing_obstacles,
    to_house,
    wall_obstacles,
)

T = TypeVar("T")
Rectangle = tuple[float, float, float, float]  # x0, z0, x1, z1

_TOY_SPACING = 0.85
_OPEN_RADIUS = 1.35  # No floor toy is nearer than this to the middle of its room.
_CLUTTER_SPACING, _CLEARING = 0.5, 1.3
_TOYS_IN_ONLY_ROOM = (8, 10)
_TOYS_IN_EACH_ROOM = (5, 7)
_MAX_NAMED_FURNITURE = 3
_ROOM_SIDE = (4.4, 5.4)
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


@dataclass(frozen=True)
class Needs:
    """What a house must hold. Toys and furniture may both be named.

    Attributes:
        unique: Kinds that appear exactly once.
        present: Kinds that appear at least as often as they are listed.
        absent: Kinds that do not appear, except as often as `present` lists them.
    """

    unique: tuple[str, ...] = ()
    present: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()

    def listed(self) -> list[str]:
        """One entry for each thing that must be placed."""
        return [*dict.fromkeys(self.unique), *(k for k in self.present if k not in self.unique)]


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    """A uniform choice that uses up one number, however many choices there are."""
    return choices[int(rng.random() * len(choices))]


def draw_house(rng: np.random.Generator, rooms: int, kinds: Sequence[str], needs: Needs) -> House:
    """Draws a furnished house, with toys of `kinds` and the agent somewhere in the open."""
    named_toys = [kind for kind in needs.listed() if kind not in FURNITURE]
    named_furniture = [kind for kind in needs.listed() if kind in FURNITURE]
    low, high = _TOYS_IN_ONLY_ROOM if rooms == 1 else _TOYS_IN_EACH_ROOM
    most_pieces = max(_MAX_NAMED_FURNITURE * rooms, len(FURNITURE))
    for named, limit, what in (
        (named_toys, high * rooms, "toys"),
        (named_furniture, most_pieces, "named pieces of furniture"),
    ):
        if len(named) > limit:
            raise ValueError(
                f"A house of {rooms} room(s) holds at most {limit} {what}, "
                f"but the task and 'present' ask for {len(named)}."
            )
    barred = {*needs.unique, *needs.absent}

    plan, doorways = _draw_floorplan(rng, rooms)
    order = rng.permutation(rooms).tolist()
    host = rng.integers(rooms)
    things: list[Thing] = []
    for index, room in enumerate(plan):
        lanes = [_lane(room, doorway) for doorway in doorways if index in doorway.rooms]
        count = max(int(rng.integers(low, high + 1)), math.ceil(len(named_toys) / rooms))
        wanted = named_furniture[order[index] :: rooms]
        things += _fill_room(rng, room, lanes, len(things), count, wanted, barred, index == host)

    toys = [thing for thing in things if not thing.kind]
    others = [kind for kind in kinds if kind not in barred]
    cast = named_toys + [pick(rng, others) for _ in range(len(toys) - len(named_toys))]
    for toy, choice in zip(toys, rng.permutation(len(cast)), strict=True):
        toy.kind = cast[choice]
    return House(plan, doorways, things, draw_start(rng, plan, doorways, things))


def strew(rng: np.random.Generator, house: House, kinds: Sequence[str]) -> None:
    """Covers the floor with more toys of `kinds`, but for a clearing in a corner of each room."""
    walls = wall_obstacles(house.rooms, house.doorways)
    for room in house.rooms:
        points = rng.uniform((room.x0, room.z0), (room.x1, room.z1), (300, 2)).tolist()
        solid = np.concatenate([walls, thing_obstacles(house.things)])
        free = [point for point in points if physics.clearance(solid, *point) > TOY_SIZE / 2]
        roomy = [point for point in free if physics.clearance(solid, *point) > 0.5] or free
        clearing = max(roomy, key=lambda point: math.dist(point, middle(room)))
        places: list[tuple[float, float]] = []
        for x, z in free:
            is_spaced = all(math.dist((x, z), place) > _CLUTTER_SPACING for place in places)
            if is_spaced and math.dist((x, z), clearing) > _CLEARING:
                places.append((x, z))
                toy = _blank_toy(rng, room, len(house.things), x, z, None)
                house.things.append(replace(toy, kind=pick(rng, kinds)))
        x, z = clearing
        house.pose = Pose(x, z, physics.bearing(x, z, 0.0, *middle(room)) % 360.0)


def draw_start(
    rng: np.random.Generator, rooms: list[Room], doorways: list[Doorway], things: list[Thing]
) -> Pose:
    """A pose in the open part of a room, or the most open one tried in a crowded house."""
    obstacles = np.concatenate([wall_obstacles(rooms, doorways), thing_obstacles(things)])
    room = pick(rng, rooms)
    points = rng.uniform((room.x0, room.z0), (room.x1, room.z1), (200, 2)).tolist()
    x, z = max(points, key=lambda point: min(physics.clearance(obstacles, *point), 0.75))
    return Pose(x, z, rng.uniform(0.0, 360.0))


def _draw_floorplan(rng: np.random.Generator, count: int) -> tuple[list[Room], list[Doorway]]:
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


def _fill_room(
    rng: np.random.Generator,
    room: Room,
    lanes: list[Rectangle],
    first_id: int,
    count: int,
    wanted: list[str],
    barred: set[str],
    with_person: bool,
) -> list[Thing]:
    """Furniture, perhaps the person, and `count` toys whose kinds are still blank."""
    optional = [kind for kind in FURNITURE if kind not in barred and kind not in wanted]
    for _ in range(1000):
        kinds = wanted + [optional[i] for i in rng.permutation(len(optional))]
        kinds = kinds[: max(int(rng.integers(2, 5)), len(wanted))]
        things = _place_furniture(rng, room, lanes, first_id, kinds)
        if len(things) < len(kinds):
            continue
        spots = [
            (piece, to_house(piece, *spot)) for piece in things for spot in SURFACES[piece.kind][1]
        ]
        raised = min(int(rng.binomial(len(spots), 0.65)), count // 2)
        floor = _floor_places(rng, room, lanes, things, count - raised + with_person)
        if floor is None:
            continue
        if with_person:
            x, z = floor.pop(0)
            heading = physics.bearing(x, z, 0.0, *middle(room)) % 360.0
            color = pick(rng, COLORS)
            things.append(
                Thing(first_id + len(things), AVATAR, color, x, 0.0, z, heading, SIZES[AVATAR])
            )
        places = [spots[i] for i in rng.permutation(len(spots))[:raised]]
        for support, (x, z) in [*places, *((None, point) for point in floor)]:
            things.append(_blank_toy(rng, room, first_id + len(things), x, z, support))
        return things
    raise ValueError(f"Could not fit {', '.join(wanted)} and {count} toys into one room.")


def _blank_toy(
    rng: np.random.Generator, room: Room, id: int, x: float, z: float, support: Thing | None
) -> Thing:
    heading = (physics.bearing(x, z, 0.0, *middle(room)) + rng.uniform(-100.0, 100.0)) % 360.0
    side = TOY_SIZE * rng.uniform(0.92, 1.08)
    color = pick(rng, [color for color in COLORS if support is None or color != support.color])
    toy = Thing(id, "", color, x, 0.0, z, heading, (side, side, side))
    return toy if support is None else replace(toy, y=SURFACES[support.kind][0], support=support.id)


def _lane(room: Room, doorway: Doorway) -> Rectangle:
    """The floor inside a doorway, which stays empty."""
    dx, dz = inward(room, doorway)
    half = DOOR_WIDTH / 2 + 0.1
    return _around(
        doorway.x + 0.7 * dx, doorway.z + 0.7 * dz, *((0.7, half) if dx else (half, 0.7))
    )


def _around(x: float, z: float, half_x: float, half_z: float) -> Rectangle:
    return x - half_x, z - half_z, x + half_x, z + half_z


def _overlap(a: Rectangle, b: Rectangle) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _place_furniture(
    rng: np.random.Generator, room: Room, lanes: list[Rectangle], first_id: int, kinds: list[str]
) -> list[Thing]:
    """Stands each piece with its back to a wall, leaving out any that finds no place."""
    pieces: list[Thing] = []
    keep_clear = [*lanes, _around(*middle(room), 0.6, 0.6)]
    bodies: list[Rectangle] = []
    for kind in kinds:
        width, _, depth = SIZES[kind]
        for _ in range(20):
            side = int(rng.random() * 4)
            dx, dz = ((0, 1), (1, 0), (0, -1), (-1, 0))[side]
            half_x, half_z = (depth / 2, width / 2) if dx else (width / 2, depth / 2)
            along = rng.random()
            left, right = room.x0 + half_x + 0.05, room.x1 - half_x - 0.05
            near, far = room.z0 + half_z + 0.05, room.z1 - half_z - 0.05
            x = left + (right - left) * ((1 - dx) / 2 if dx else along)
            z = near + (far - near) * ((1 - dz) / 2 if dz else along)
            body = _around(x, z, half_x, half_z)
            access = _around(x + 0.25 * dx, z + 0.25 * dz, half_x + 0.25, half_z + 0.25)
            if any(_overlap(body, area) for area in keep_clear):
                continue
            if any(_overlap(access, other) for other in bodies):
                continue
            keep_clear.append(access)
            bodies.append(body)
            color = pick(rng, COLORS)
            pieces.append(
                Thing(first_id + len(pieces), kind, color, x, 0.0, z, 90.0 * side, SIZES[kind])
            )
            break
    return pieces


def _floor_places(
    rng: np.random.Generator, room: Room, lanes: list[Rectangle], furniture: list[Thing], count: int
) -> list[tuple[float, float]] | None:
    """Well-spaced points towards the walls that can be seen from the middle, if enough fit."""
    center = np.array(middle(room))
    half = np.array([room.x1, room.z1]) - center
    offsets = rng.uniform(-1.0, 1.0, (300, 2)) * (half - 0.42)
    points = center + offsets
    usable = ((half - np.abs(offsets)).min(axis=1) < 1.05) & (np.hypot(*offsets.T) > _OPEN_RADIUS)
    for lane in lanes:
        usable &= ~((points > lane[:2]) & (points < lane[2:])).all(axis=1)

    solid = thing_obstacles(furniture)
    center_x, center_z = center.tolist()
    spots = [to_house(piece, *spot) for piece in furniture for spot in SURFACES[piece.kind][1]]
    places: list[tuple[float, float]] = []
    for x, z in points[usable].tolist():
        if (
            physics.clearance(solid, x, z) > 0.45
            and all(math.hypot(x - a, z - b) >= _TOY_SPACING for a, b in places + spots)
            and physics.in_sight(solid, center_x, center_z, x, z)
        ):
            places.append((x, z))
            if len(places) == count:
                return places
    return None
