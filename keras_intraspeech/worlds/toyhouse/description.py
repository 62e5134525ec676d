"""Houses to and from JSON-able descriptions."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from numbers import Integral, Real
from typing import Any

import numpy as np

from keras_intraspeech.checks import resolve
from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.houses import draw_start, pick
from keras_intraspeech.worlds.toyhouse.objects import (
    COLORS,
    FURNITURE,
    ROOM_NAMES,
    SIZES,
    SURFACES,
    TOY_SIZE,
    checked_fields,
)
from keras_intraspeech.worlds.toyhouse.scene import (
    MAX_ROOMS,
    Doorway,
    House,
    Pose,
    Room,
    Thing,
    inward,
    is_toy,
    middle,
    room_at,
    thing_obstacles,
    wall_obstacles,
)

MAX_OBJECTS = 100
MAX_METRES = 50.0
_OBJECT_KEYS = ("color", "position", "heading", "size", "id", "room", "pixels")


def describe_house(house: House) -> dict[str, Any]:
    """Everything in a house, as `build_house` takes it."""
    return {
        "rooms": [{**asdict(room), "wall_color": list(room.wall_color)} for room in house.rooms],
        "doorways": [{"rooms": list(d.rooms), "x": d.x, "z": d.z} for d in house.doorways],
        "objects": [
            {
                "kind": thing.kind,
                "color": thing.color,
                "position": [thing.x, thing.y, thing.z],
                "heading": thing.heading,
                "size": list(thing.size),
            }
            for thing in house.things
        ],
        "agent": asdict(house.pose),
        "held": house.held,
    }


def build_house(scene: Any, kinds: Collection[str], rng: np.random.Generator) -> House:
    """Builds the house that a description gives, drawing whatever it leaves out.

    Args:
        scene: What `describe_house` returns, or just a list of objects.
        kinds: The valid kinds.
        rng: Draws missing colours and positions.
    """
    if isinstance(scene, list | tuple):
        scene = {"objects": scene}
    scene = _fields(scene, "scene", ("objects",), ("rooms", "doorways", "agent", "held"))
    objects = [
        _fields(entry, f"scene object {i}", ("kind",), _OBJECT_KEYS)
        for i, entry in enumerate(_items(scene["objects"], "scene objects", MAX_OBJECTS))
    ]
    positions = {
        i: _numbers(entry["position"], 3, f"position of scene object {i}")
        for i, entry in enumerate(objects)
        if "position" in entry
    }
    rooms = [_room(entry) for entry in _items(scene.get("rooms", []), "scene rooms", MAX_ROOMS)]
    rooms = rooms or [_enclosing_room(objects, list(positions.values()))]
    doorways = [
        _doorway(entry, rooms)
        for entry in _items(scene.get("doorways", []), "scene doorways", MAX_ROOMS)
    ]

    walls = wall_obstacles(rooms, doorways)
    things: list[Thing] = []
    for i in sorted(range(len(objects)), key=lambda i: i not in positions):
        position = positions.get(i) or _open_floor(rng, rooms, walls, things)
        things.append(_thing(i, objects[i], position, rooms, kinds, rng))
    things.sort(key=lambda thing: thing.id)
    for toy in things:
        if is_toy(toy) and toy.y > 0.05:
            toy.support = _support(toy, things)

    held = scene.get("held")
    if held is not None and held not in [thing.id for thing in things if is_toy(thing)]:
        raise ValueError(f"The scene's 'held' must be the index of a toy, not {held!r}.")
    if "agent" in scene:
        agent = _fields(scene["agent"], "scene agent", ("x", "z", "heading"))
        x, z = _numbers([agent["x"], agent["z"]], 2, "position of the scene's agent")
        pose = Pose(x, z, _heading(agent["heading"], "the scene's agent"))
    else:
        pose = draw_start(rng, rooms, doorways, things)
    solid = np.concatenate([walls, thing_obstacles(t for t in things if t.id != held)])
    gap = physics.clearance(solid, pose.x, pose.z)
    if room_at(rooms, pose.x, pose.z) < 0 or gap < physics.AGENT_RADIUS - 0.01:
        raise ValueError(f"The scene's agent, at ({pose.x:g}, {pose.z:g}), is not on free floor.")
    return House(rooms, doorways, things, pose, None if held is None else int(held))


def _fields(
    entry: Any, what: str, required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> dict[str, Any]:
    if isinstance(entry, Mapping):
        entry = {key: value for key, value in entry.items() if value is not None}
    return checked_fields(entry, required, optional, f"The {what}")


def _items(items: Any, what: str, limit: int) -> Sequence[Any]:
    if not isinstance(items, list | tuple) or len(items) > limit:
        raise ValueError(f"The {what} must be a list of at most {limit}.")
    return items


def _numbers(values: Any, count: int, what: str, limit: float = MAX_METRES) -> list[float]:
    if not (
        isinstance(values, list | tuple | np.ndarray)
        and len(values) == count
        and all(isinstance(value, Real) and abs(float(value)) <= limit for value in values)
    ):
        raise ValueError(
            f"The {what} must be {count} number(s) from -{limit:g} to {limit:g}, not {values!r}."
        )
    return [float(value) for value in values]


def _heading(value: Any, owner: str) -> float:
    return _numbers([value], 1, f"heading of {owner}", 720.0)[0] % 360.0


def _room(entry: Any) -> Room:
    corners = ("x0", "z0", "x1", "z1")
    fields = _fields(entry, "scene room", ("name", *corners), ("wall_color", "wall_style"))
    name = resolve(fields["name"], ROOM_NAMES, "room")
    x0, z0, x1, z1 = _numbers([fields[key] for key in corners], 4, f"corners of the {name}")
    if min(x1 - x0, z1 - z0) < 2.0:
        raise ValueError(f"The {name} must be at least 2 metres from x0 to x1 and from z0 to z1.")
    color = _numbers(fields.get("wall_color", (215, 210, 200)), 3, f"{name}'s wall_color", 255)
    style = _numbers([fields.get("wall_style", 0)], 1, f"{name}'s wall_style", 255)[0]
    if min(*color, style) < 0:
        raise ValueError(f"The {name}'s wall_color and wall_style cannot be negative.")
    return Room(name, x0, z0, x1, z1, (int(color[0]), int(color[1]), int(color[2])), int(style))


def _enclosing_room(objects: list[dict[str, Any]], positions: list[list[float]]) -> Room:
    names = {resolve(entry["room"], ROOM_NAMES, "room") for entry in objects if "room" in entry}
    if len(names) > 1:
        raise ValueError(
            "A plain list of objects describes one room, but this one names "
            f"{', '.join(sorted(names))}. Give the scene 'rooms', as env.unwrapped.scene() does."
        )
    xs, zs = [p[0] for p in positions], [p[2] for p in positions]
    x0, z0 = (min([0.0, *(value - 0.25 for value in values)]) for values in (xs, zs))
    x1, z1 = (max([5.0, *(value + 0.45 for value in values)]) for values in (xs, zs))
    return Room(names.pop() if names else "playroom", x0, z0, x1, z1, (215, 210, 200), 0)


def _doorway(entry: Any, rooms: list[Room]) -> Doorway:
    fields = _fields(entry, "scene doorway", ("rooms", "x", "z"))
    x, z = _numbers([fields["x"], fields["z"]], 2, "position of a doorway")
    pair = _items(fields["rooms"], "rooms of a doorway", 2)
    if len(pair) == 2 and all(isinstance(i, Integral) and 0 <= int(i) < len(rooms) for i in pair):
        doorway = Doorway((int(pair[0]), int(pair[1])), x, z)
        (ax, az), (bx, bz) = (inward(rooms[i], doorway) for i in pair)
        if ax * bx + az * bz == -1 and all(room_at([rooms[i]], x, z) == 0 for i in pair):
            return doorway
    raise ValueError(f"The doorway at ({x:g}, {z:g}) is not in a wall that rooms {pair} share.")


def _open_floor(
    rng: np.random.Generator, rooms: list[Room], walls: np.ndarray, things: list[Thing]
) -> list[float]:
    solid = np.concatenate([walls, thing_obstacles(things)])
    for _ in range(2000):
        room = pick(rng, rooms)
        x, z = rng.uniform(room.x0, room.x1), rng.uniform(room.z0, room.z1)
        if physics.clearance(solid, x, z) > 0.55 and math.dist((x, z), middle(room)) > 1.2:
            return [x, 0.0, z]
    raise ValueError("The scene has no floor left for the objects that have no position.")


def _thing(
    id: int,
    entry: dict[str, Any],
    position: list[float],
    rooms: list[Room],
    kinds: Collection[str],
    rng: np.random.Generator,
) -> Thing:
    kind = resolve(entry["kind"], kinds, f"kind of scene object {id}")
    owner = f"scene object {id} ({kind})"
    if kind in FURNITURE and "position" not in entry:
        raise ValueError(f"The {owner} is furniture, so it needs a 'position'.")
    x, y, z = position
    if (index := room_at(rooms, x, z)) < 0:
        raise ValueError(f"The {owner}, at ({x:g}, {z:g}), is outside every room.")
    room = rooms[index]
    color = resolve(entry.get("color") or pick(rng, COLORS), COLORS, f"color of {owner}")
    size = _numbers(entry.get("size", SIZES.get(kind, [TOY_SIZE] * 3)), 3, f"size of {owner}")
    if min(size) <= 0:
        raise ValueError(f"The size of {owner} must be positive.")
    if "heading" in entry:
        heading = _heading(entry["heading"], owner)
    elif kind in FURNITURE:
        gaps = np.array([z - room.z0, x - room.x0, room.z1 - z, room.x1 - x])
        heading = 90.0 * int(np.abs(gaps - size[2] / 2 - 0.05).argmin())
    else:
        heading = physics.bearing(x, z, 0.0, *middle(room)) % 360.0
    return Thing(id, kind, color, x, y, z, heading, (size[0], size[1], size[2]))


def _support(toy: Thing, things: list[Thing]) -> int:
    below = [t for t in things if is_toy(t) and (t.x, t.z) == (toy.x, toy.z) and t.y < toy.y]
    if len(below) > 1:
        raise ValueError(
            f"The scene object {toy.id} ({toy.kind}) stands on {len(below)} toys, "
            "but a stack is two high at most."
        )
    if below:
        return below[0].id
    for piece in things:
        if (
            piece.kind in SURFACES
            and physics.clearance(thing_obstacles([piece]), toy.x, toy.z) <= 0
        ):
            return piece.id
    raise ValueError(
        f"The scene object {toy.id} ({toy.kind}) is {toy.y:g} metres up, with no furniture under "
        "it. A position is [x, y, z], and y is the height."
    )
