"""What a house is made of: plain data that the physics moves and the renderer draws.

Lengths are metres. The floor is the x-z plane and y points up. A heading is in degrees:
0 looks along +z and 90 along +x, so turning right raises it and the direction of view is
`(sin(heading), cos(heading))`.
"""

from dataclasses import dataclass

ROOM_NAMES = ("bedroom", "kitchen", "playroom", "bathroom", "lounge")
WALL_HEIGHT = 2.4
DOOR_WIDTH = 1.6
DOOR_HEIGHT = 1.9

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
        color: The colour of its `"main"` parts.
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


@dataclass
class House:
    """Everything that a frame depends on. `held` is the `id` of the toy that the agent carries."""

    rooms: list[Room]
    doorways: list[Doorway]
    things: list[Thing]
    pose: Pose
    held: int | None = None
