"""Draws a house: the agent's view, and a plan from above."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from keras_intraspeech.checks import check_range
from keras_intraspeech.worlds.toyhouse.objects import (
    FURNITURE,
    RGB,
    ROOM_NAMES,
    SHAPES,
    ObjectSpec,
    Part,
)
from keras_intraspeech.worlds.toyhouse.renderer import patterns, raycast, triangles
from keras_intraspeech.worlds.toyhouse.scene import DOOR_WIDTH, FRAME_HEIGHT, FRAME_WIDTH, House

MAX_SIDE = 8192  # Pixels.

_FLOORS = patterns.floor_textures()
_WALLS = patterns.wall_textures()
_FLOOR_OF = {name: number for number, name in enumerate(ROOM_NAMES)}
# Furniture is greyed, so that a red toy shows on a red table.
_MUTED = {name: tuple(0.62 * channel + 46 for channel in rgb) for name, rgb in RGB.items()}


@dataclass(frozen=True)
class View:
    """One frame.

    Attributes:
        image: uint8 `[H, W, 3]`.
        depth: float32 `[H, W]`, in metres along the direction of view.
        ids: int16 `[H, W]`: the `id` of the thing at each pixel, or -1 for the house itself.
        pixels: int `[things]`: how many pixels show each thing.
    """

    image: np.ndarray
    depth: np.ndarray
    ids: np.ndarray
    pixels: np.ndarray


class Renderer:
    """A ray caster. It remembers nothing of a house, so houses and threads can share one.

    Args:
        specs: The shape of every kind that a house may hold, as `catalogue()` returns them.
    """

    def __init__(self, specs: Mapping[str, ObjectSpec]) -> None:
        rows = [_part_row(part) for spec in specs.values() for part in spec.parts]
        self._parts = np.array(rows, np.float32).reshape(-1, 12)
        self._starts = np.cumsum([0, *(len(spec.parts) for spec in specs.values())])
        self._meshes = triangles.mesh_tables([spec.mesh for spec in specs.values()])
        self._looks = {
            (kind, color): (*rgb, number, kind in FURNITURE)
            for number, kind in enumerate(specs)
            for color, rgb in (_MUTED if kind in FURNITURE else RGB).items()
        }

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def draw(self, house: House, width: int = FRAME_WIDTH, height: int = FRAME_HEIGHT) -> View:
        """Returns what the agent sees, with the toy that it holds at the lower right.

        Args:
            house: The house as it is now.
            width: In pixels. The horizontal field of view is the same at any size.
            height: In pixels.
        """
        check_range(1, MAX_SIDE, width=width, height=height)
        view = View(
            np.empty((height, width, 3), np.uint8),
            np.empty((height, width), np.float32),
            np.empty((height, width), np.int16),
            np.empty(len(house.things), np.int64),
        )
        raycast.first_person(
            *house.pose.stance,
            _held(house),
            _room_table(house),
            _door_table(house),
            self._thing_table(house),
            self._parts,
            self._starts,
            self._meshes,
            _FLOORS,
            _WALLS,
            view.image,
            view.depth,
            view.ids,
            view.pixels,
        )
        return view

    def top_down(self, house: House, size: int = 384) -> np.ndarray:
        """Returns the whole house from above, with +z up and an arrowhead for the agent.

        Args:
            house: The house as it is now.
            size: The side of the square uint8 image, in pixels.
        """
        check_range(1, MAX_SIDE, size=size)
        rooms = _room_table(house)
        low, high = rooms[:, :2].min(axis=0).astype(float), rooms[:, 2:4].max(axis=0).astype(float)
        middle_x, middle_z = (low + high) / 2
        scale = size / ((high - low).max() + 0.5)
        steps = (np.arange(size) + 0.5 - size / 2) / scale
        x, z = np.meshgrid(middle_x + steps, middle_z - steps)

        floor = np.full((size, size), 0xF4F4F4, np.uint32)
        wall = np.zeros((size, size), bool)
        for x0, z0, x1, z1, *_, pattern in rooms:
            outside = np.max([x0 - x, x - x1, z0 - z, z - z1], axis=0)
            inside = outside <= 0
            texels = np.array([z[inside] - z0, x[inside] - x0]) / patterns.FLOOR_PERIOD % 1
            v, u = (texels * patterns.TEXELS).astype(int)
            floor[inside] = _FLOORS[int(pattern), 0, v, u]
            wall |= abs(outside) < max(0.05, 0.75 / scale)
        for door in house.doorways:
            wall &= np.hypot(x - door.x, z - door.z) > DOOR_WIDTH / 2

        image = np.empty((size, size, 3), np.uint8)
        tables = self._thing_table(house), self._parts, self._starts, self._meshes
        raycast.from_above(middle_x, middle_z, scale, _held(house), *tables, floor, image)
        image[wall] = (64, 58, 56)

        angle = math.radians(house.pose.heading)
        ahead = (x - house.pose.x) * math.sin(angle) + (z - house.pose.z) * math.cos(angle)
        aside = abs((x - house.pose.x) * math.cos(angle) - (z - house.pose.z) * math.sin(angle))
        margin = np.minimum(0.38 * (0.42 - ahead) - 0.92 * aside, ahead + 0.16 + 0.4 * aside)
        image[margin > 0] = (20, 20, 20)
        image[margin > 0.04] = (255, 255, 255)
        return image

    def _thing_table(self, house: House) -> np.ndarray:
        cells: list[float] = []
        for thing in house.things:
            look = self._looks.get((thing.kind, thing.color))
            if look is None:
                raise ValueError(f"The catalogue has no {thing.color!r} {thing.kind!r} to draw.")
            cells += (thing.x, thing.y, thing.z, thing.heading)
            cells += thing.size
            cells += look
        return np.fromiter(cells, np.float32, len(cells)).reshape(len(house.things), 12)


# The kernels check no index, so everything that they index by is checked here.


def _room_table(house: House) -> np.ndarray:
    if not house.rooms:
        raise ValueError("A house needs at least one room.")
    cells: list[float] = []
    for room in house.rooms:
        if room.name not in _FLOOR_OF:
            raise ValueError(f"Unknown room {room.name!r}. Use one of {', '.join(ROOM_NAMES)}.")
        cells += (room.x0, room.z0, room.x1, room.z1, *room.wall_color)
        cells += (room.wall_style % len(_WALLS), _FLOOR_OF[room.name])
    return np.array(cells, np.float32).reshape(len(house.rooms), 9)


def _door_table(house: House) -> np.ndarray:
    cells: list[float] = []
    for door in house.doorways:
        if min(door.rooms) < 0 or max(door.rooms) >= len(house.rooms):
            raise ValueError(f"A doorway joins rooms {door.rooms}, of only {len(house.rooms)}.")
        cells += (*door.rooms, door.x, door.z)
    return np.array(cells, np.float32).reshape(len(house.doorways), 4)


def _held(house: House) -> int:
    if house.held is None:
        return -1
    if not 0 <= house.held < len(house.things):
        raise ValueError(f"The agent holds thing {house.held}, of only {len(house.things)}.")
    return int(house.held)


def _part_row(part: Part) -> tuple[float, ...]:
    return (
        SHAPES.index(part.shape),
        "xyz".index(part.axis[-1]),
        -1 if part.axis[0] == "-" else 1,
        *part.center,
        *(extent / 2 for extent in part.size),
        *((-1, -1, -1) if part.color == "main" else part.color),
    )
