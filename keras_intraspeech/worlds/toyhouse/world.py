"""A house in motion: what each move does, and what the agent sees afterwards."""

import copy
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.objects import AVATAR, FURNITURE, SURFACES, ObjectSpec
from keras_intraspeech.worlds.toyhouse.renderer import Renderer, View
from keras_intraspeech.worlds.toyhouse.scene import (
    House,
    Pose,
    Thing,
    is_toy,
    room_at,
    thing_obstacles,
    to_house,
    wall_obstacles,
)

IN_VIEW = 2  # Pixels.
_MOST_JUMPS = 100_000  # In a cluttered room, under 1% of poses may be free.
_SPOT_ANGLE = 30.0
_TOY_ROOM = 0.3  # Metres of free floor that a toy needs around its centre.
_BY_PERSON = 0.7  # Metres from the person at which a toy that is handed over is left.
_STACK_HEIGHTS = 0.2, 0.9  # Of the lower toy's box: the upper one stays off the floor and in view.


class Landing(NamedTuple):
    """Where a toy is put down, and the furniture, toy or person that takes it."""

    x: float
    z: float
    receiver: Thing | None


@dataclass(frozen=True)
class Event:
    """What one action did.

    Attributes:
        move: The name of the move.
        text: What was said, or `""`.
        stopped_at: The toy in front, if the move was `stop`.
        grabbed: The toy that was picked up.
        released: The toy that was put down. Its `support` says on what.
        handed: Whether `released` was handed to the person.
    """

    move: str
    text: str = ""
    stopped_at: Thing | None = None
    grabbed: Thing | None = None
    released: Thing | None = None
    handed: bool = False


class World:
    """The ground truth that tasks, the expert and captions read. An agent never sees it.

    A held toy keeps the place that it was taken from until it is put down.

    Attributes:
        house: The rooms, the things and the agent's pose.
        toys, furniture: The things of each sort.
        person: The second avatar, if the house has one.
        stackable: The toy, if any, that `put_down` stands on top of the toy in front.
    """

    def __init__(self, house: House, specs: dict[str, ObjectSpec], renderer: Renderer) -> None:
        self.house = house
        self.toys = [thing for thing in house.things if is_toy(thing)]
        self.furniture = [thing for thing in house.things if thing.kind in FURNITURE]
        self.person = next((thing for thing in house.things if thing.kind == AVATAR), None)
        self.walls = wall_obstacles(house.rooms, house.doorways)
        self._specs = specs
        self._renderer = renderer
        self._view: View | None = None
        self.stackable: Thing | None = None
        self._update_obstacles()

    @property
    def view(self) -> View:
        """The current frame, with the pixels that show each thing."""
        if self._view is None:
            self._view = self._renderer.draw(self.house)
        return self._view

    @property
    def held(self) -> Thing | None:
        """The toy in the agent's hands."""
        return None if self.house.held is None else self.house.things[self.house.held]

    def find(self, kind: str) -> list[Thing]:
        """Every thing of a kind."""
        return [thing for thing in self.house.things if thing.kind == kind]

    def under(self, toy: Thing) -> Thing | None:
        """The furniture or toy that a toy stands on, or `None` for the floor."""
        return None if toy.support is None else self.house.things[toy.support]

    def toy_on(self, toy: Thing) -> Thing | None:
        """The toy that is stacked on another."""
        return next((t for t in self.toys if t.support == toy.id and t is not self.held), None)

    def seen_from(self, pose: Pose) -> Self:
        """This world with the agent elsewhere. It shares the things, so it is only for looking."""
        other = copy.copy(self)
        other.house, other._view = replace(self.house, pose=pose), None
        return other

    def pixels(self, thing: Thing) -> int:
        """How many pixels show a thing now."""
        return int(self.view.pixels[thing.id])

    def color(self, thing: Thing) -> str | None:
        """A thing's colour, or `None` if none of `COLORS` describes it."""
        return thing.color if self._specs[thing.kind].has_color else None

    def position(self, thing: Thing) -> tuple[float, float, float]:
        """The middle of a thing's base; for a held toy, the floor under the agent."""
        if thing.id == self.house.held:
            return self.house.pose.x, 0.0, self.house.pose.z
        return thing.x, thing.y, thing.z

    def room(self, thing: Thing | Landing | None = None) -> str:
        """The name of the room that a thing is in, or else the agent."""
        place = self.house.pose if thing is None or thing is self.held else thing
        return self.house.rooms[room_at(self.house.rooms, place.x, place.z)].name

    def locate(self, x: float, z: float) -> tuple[float, float]:
        """Metres from the agent to a point, and the degrees that it lies to the right."""
        pose = self.house.pose
        angle = physics.bearing(pose.x, pose.z, pose.heading, x, z)
        return math.hypot(x - pose.x, z - pose.z), angle

    def toy_in_front(self) -> Thing | None:
        """The best aligned of the visible toys within reach, or the top one if it is a stack."""
        aligned = [(self._misalignment(toy), toy.id) for toy in self.toys if toy is not self.held]
        angle, id = min(aligned, default=(math.inf, 0))
        if angle == math.inf:
            return None
        return self.toy_on(self.house.things[id]) or self.house.things[id]

    def act(self, move: int, text: str = "") -> Event:
        """Makes a move."""
        house, name = self.house, physics.MOVES[move]
        if move == physics.STOP:
            return Event(name, text, stopped_at=self.toy_in_front())
        event = Event(name, text)
        if move == physics.GRAB:
            if house.held is None and (toy := self.toy_in_front()):
                house.held = toy.id
                event = Event(name, text, grabbed=toy)
                self._update_obstacles()
        elif move == physics.PUT_DOWN:
            if (toy := self.held) and (landing := self.landing()):
                toy.x, toy.z, receiver = landing
                handed = receiver is not None and receiver is self.person
                if receiver is None or handed:
                    toy.y, toy.support = 0.0, None
                else:
                    toy.y, toy.support = self._top(receiver), receiver.id
                house.held = None
                event = Event(name, text, released=toy, handed=handed)
                self._update_obstacles()
        else:
            house.pose = Pose(*physics.walk(self.obstacles, house.pose.stance, move))
        self._view = None
        return event

    def free_spots(self, piece: Thing) -> list[tuple[float, float]]:
        """The places on a piece of furniture where another toy can stand."""
        taken = [t for t in self.toys if t.support == piece.id and t is not self.held]
        spots = [to_house(piece, *spot) for spot in SURFACES[piece.kind][1]]
        return [(x, z) for x, z in spots if all(math.hypot(x - t.x, z - t.z) > 0.4 for t in taken)]

    def landing(self) -> Landing | None:
        """Where `put_down` would leave a toy and who or what would take it, if there is room."""
        if self.held and self.held is self.stackable:
            base = self.toy_in_front()
            if base and self.under(base) not in self.toys:
                return Landing(base.x, base.z, base)
        offers = []
        for piece in self.furniture:
            for x, z in self.free_spots(piece) if self.pixels(piece) >= IN_VIEW else ():
                distance, angle = self.locate(x, z)
                if distance <= physics.REACH and abs(angle) <= _SPOT_ANGLE and self._sees(x, z):
                    offers.append((abs(angle), x, z, piece))
        person, pose = self.person, self.house.pose
        if person and (angle := self._misalignment(person)) < math.inf:
            facing = physics.bearing(person.x, person.z, 0.0, pose.x, pose.z)
            turns = (60, -60, 90, -90, 30, -30, 120, -120, 0)
            if place := self._free_floor(person, [(_BY_PERSON, facing + turn) for turn in turns]):
                offers.append((angle, *place, person))
        if offers:
            return Landing(*min(offers, key=lambda offer: offer[0])[1:])
        ahead = [(run, pose.heading + turn) for turn in (0, 12, -12) for run in (1.1, 0.9, 1.3)]
        place = self._free_floor(pose, ahead)
        return Landing(*place, None) if place else None

    def has_floor_by(self, thing: Thing, toy: Thing, metres: float = _BY_PERSON) -> bool:
        """Whether a toy, once lifted, would fit on the floor at some distance from a thing."""
        others = (t for t in self.house.things if t is not toy and t is not self.held)
        solid = np.concatenate([self.walls, thing_obstacles(others)])
        for angle in np.radians(np.arange(0, 360, 15)):
            x, z = thing.x + metres * math.sin(angle), thing.z + metres * math.cos(angle)
            if physics.clearance(solid, x, z) >= _TOY_ROOM and physics.in_sight(
                self.walls, thing.x, thing.z, x, z
            ):
                return True
        return False

    def jump(self, rng: np.random.Generator, holding: Thing | None) -> None:
        """Moves the agent to a random free pose, chosen by geometry alone."""
        house = self.house
        house.held = None
        self._update_obstacles()
        for _ in range(_MOST_JUMPS):
            room = pick(rng, house.rooms)
            x, z = rng.uniform(room.x0, room.x1), rng.uniform(room.z0, room.z1)
            heading = rng.uniform(0.0, 360.0)
            if (
                physics.clearance(self.obstacles, x, z) >= 0.35
                and physics.free_run(self.walls, x, z, heading, 1.6) >= 1.6
            ):
                break
        else:
            raise ValueError("This house has no open floor to wander on.")
        house.pose = Pose(x, z, heading)
        if holding:
            house.held = holding.id
            self._update_obstacles()
        self._view = None

    def _top(self, thing: Thing) -> float:
        """The height at which a toy stands on a piece of furniture or on another toy."""
        if thing.kind in SURFACES:
            return SURFACES[thing.kind][0]
        low, high = _STACK_HEIGHTS
        return thing.y + thing.size[1] * min(max(self._specs[thing.kind].height, low), high)

    def _update_obstacles(self) -> None:
        standing = (thing for thing in self.house.things if thing.id != self.house.held)
        self.obstacles = np.concatenate([self.walls, thing_obstacles(standing)])

    def _misalignment(self, thing: Thing) -> float:
        """Degrees off the centre of the view; infinite unless the thing counts as in front."""
        if self.pixels(thing) < IN_VIEW:
            return math.inf
        distance, angle = self.locate(thing.x, thing.z)
        half_width = math.degrees(math.atan2(thing.size[0] / 2, distance))
        if distance <= physics.REACH and abs(angle) <= max(physics.FRONT_ANGLE, half_width):
            return abs(angle)
        return math.inf

    def _sees(self, x: float, z: float) -> bool:
        return physics.in_sight(self.walls, self.house.pose.x, self.house.pose.z, x, z)

    def _free_floor(
        self, origin: Pose | Thing, offsets: list[tuple[float, float]]
    ) -> tuple[float, float] | None:
        """The first of some (metres, heading) offsets that has room for a toy."""
        for run, heading in offsets:
            x = origin.x + run * math.sin(math.radians(heading))
            z = origin.z + run * math.cos(math.radians(heading))
            if (
                physics.clearance(self.obstacles, x, z) >= _TOY_ROOM
                and self.locate(x, z)[0] >= _TOY_ROOM + physics.AGENT_RADIUS
                and self._sees(x, z)
            ):
                return x, z
        return None
