"""What a house is made of: plain data that the renderer draws, and its solid outline.

Lengths are metres. The floor is the x-z plane and y points up. A heading is in degrees:
0 looks along +z and 90 along +x, so turning right raises it and the direction of view is
`(sin(heading), cos(heading))`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from keras_intraspeech.worlds.toyhouse.objects import AVATAR, FURNITURE
from keras_intraspeech.worlds.toyhouse.physics import TOY_RADIUS, WALL_RADIUS, Stance

MAX_ROOMS = 3
WALL_HEIGHT = 2.4
DOOR_WIDTH = 1.6
DOOR_HEIGHT = 1.9
_PERSON_RADIUS = 0.28

FRAME_WIDTH = 96
FRAME_HEIGHT = 72
EYE_HEIGHT = 1.15
PITCH = 22.0  # Degrees below the horizon.
FIELD_OF_VIEW = 75.0  # Degrees, from the left edge to the right.


@dataclass(frozen=True)
class Room:
    """A rectangle of floor. Its name decides the floor's pattern, so a name can be seen."""

    name: str
    x0: float
    z0: float
    x1: float
    z1: float
    wall_color: tuple[int, int, int]
    wall_style: int


@dataclass(frozen=True)
class Doorway:
    """An opening, centred at `(x, z)`, in the wall that two rooms share."""

    rooms: tuple[int, int]
    x: float
    z: float


@dataclass
class Thing:
    """A toy, a piece of furniture or the second avatar.

    Attributes:
        id: Its index in `House.things`.
        kind: The name of its shape in the catalogue.
        color: The colour of its `"main"` parts, or the name of a mesh's own.
        x, y, z: The middle of its base.
        heading: Where its own +z side points.
        size: Metres that the unit box spans along its own x, y and z.
        support: The `id` of the furniture or toy under it, or `None` on the floor.
    """

    id: int
    kind: str
    color: str
    x: float
    y: float
    z: float
    heading: float
    size: tuple[float, float, float]
    support: int | None = None


@dataclass
class Pose:
    """Where the agent stands and looks."""

    x: float
    z: float
    heading: float

    @property
    def stance(self) -> Stance:
        """The pose as the kernels of `physics` take it."""
        return float(self.x), float(self.z), float(self.heading)


@dataclass
class House:
    """Everything that a frame depends on. `held` is the `id` of the toy that the agent carries."""

    rooms: list[Room]
    doorways: list[Doorway]
    things: list[Thing]
    pose: Pose
    held: int | None = None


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
