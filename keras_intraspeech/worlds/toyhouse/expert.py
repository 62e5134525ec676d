"""The scripted expert's skills. Tasks combine them into demonstrations.

The expert searches as an agent must: it uses a thing's position only once it has seen that thing.
It does know the walls and what is solid, so it does not walk into dead ends.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.scene import Doorway, Thing, inward, middle, room_at
from keras_intraspeech.worlds.toyhouse.world import World

SEEN = 20  # Pixels.
_CLEAR_LOOK = 150  # Pixels.
_SECTORS = 36
_ARRIVED = 0.5  # Metres from a viewpoint.
_NO_RIVALS = np.empty((0, 2))
_SURVEY_RANGE = 1.8  # Metres from a room's middle within which a look round shows its toys.
_SURVEY_GAP = 5  # Sectors between headings. One full turn leaves gaps of three.
_DOORWAY_IN_VIEW = 30.0  # Degrees.


@dataclass
class Memory:
    """What the expert remembers of the current task.

    Attributes:
        seen: The `id` of each thing that it has seen.
        looked: The 10-degree sectors that it has looked at from where it stands.
        searched: The viewpoints from which it has looked all round.
        bound_for: The viewpoint that it is walking to, or `None` while it looks round.
        swept: Each heading that it has had near a room's middle, as `36 * room + sector`.
        doorways: The index of each doorway that it has seen through.
    """

    seen: list[int] = field(default_factory=list)
    looked: list[int] = field(default_factory=list)
    searched: list[int] = field(default_factory=list)
    bound_for: int | None = None
    swept: list[int] = field(default_factory=list)
    doorways: list[int] = field(default_factory=list)


class Expert:
    """Skills that return the index of the next move. Only `observe` changes anything."""

    noticed: float = SEEN
    """The pixels from which it remembers a thing."""

    def __init__(self, world: World, memory: Memory | None = None) -> None:
        self.world = world
        self.memory = memory or Memory()

    def observe(self) -> None:
        """Takes in the current frame, whoever chose the move that led to it."""
        memory, pose = self.memory, self.world.house.pose
        shown = np.flatnonzero(self.world.view.pixels >= self.noticed).tolist()
        memory.seen = sorted({*memory.seen, *shown})
        ahead, here = int(pose.heading * _SECTORS / 360.0), self._here()
        if self._can_survey(here):
            memory.swept = sorted({*memory.swept, here * _SECTORS + ahead % _SECTORS})
        for index, doorway in enumerate(self.world.house.doorways):
            angle = self.world.locate(doorway.x, doorway.z)[1]
            if here in doorway.rooms and abs(angle) <= _DOORWAY_IN_VIEW:
                memory.doorways = sorted({*memory.doorways, index})
        if memory.bound_for is not None:
            if self.world.locate(*self._viewpoints[memory.bound_for])[0] > _ARRIVED:
                return
            memory.searched.append(memory.bound_for)
            memory.bound_for = None
        memory.looked = sorted({*memory.looked, *((ahead + i) % _SECTORS for i in range(-3, 4))})
        if len(memory.looked) == _SECTORS:
            memory.looked = []
            memory.bound_for = self._next_viewpoint()

    def has_seen(self, thing: Thing) -> bool:
        """Whether a thing has been seen since the task began."""
        return thing.id in self.memory.seen

    def search(self) -> int:
        """Looks all round, then walks to another viewpoint and looks again."""
        if self.memory.bound_for is None:
            return physics.TURN_RIGHT
        move = self.walk_to(*self._viewpoints[self.memory.bound_for])
        return physics.TURN_RIGHT if move is None else move

    def survey(self) -> int | None:
        """Makes one full turn in each room, whatever it sees. Returns `None` once it has."""
        routes = self._routes(self._here())
        room = next((room for room in routes if not self._is_surveyed(room)), None)
        if room is None:
            return None
        if self._can_survey(room):
            return physics.TURN_RIGHT
        return self.walk_to(*self._viewpoints[room]) or physics.TURN_RIGHT

    def enter(self, name: str) -> int | None:
        """Walks to the middle of a room. Returns `None` on arrival.

        It turns until it has seen through the next doorway, since only a floor tells a name.
        """
        house = self.world.house
        room = [room.name for room in house.rooms].index(name)
        route = self._routes(self._here()).get(room)
        if route:
            if house.doorways.index(route[0]) not in self.memory.doorways:
                return physics.TURN_RIGHT
            room = sum(route[0].rooms) - self._here()
        return self.walk_to(*self._viewpoints[room])

    def walk_to(self, x: float, z: float) -> int | None:
        """Walks to a point on the floor, in any room. Returns `None` on arrival."""
        move = self._travel((x, z, 0.0, _ARRIVED), _NO_RIVALS)
        return None if move == physics.STOP else move

    def face(self, x: float, z: float) -> int | None:
        """Brings a point in front and within reach. Returns `None` once it is."""
        move = self._travel((x, z, physics.TOO_CLOSE, physics.SURE_REACH), _NO_RIVALS)
        return None if move == physics.STOP else move

    def approach(self, toy: Thing) -> int | None:
        """Finds a toy and walks up to it. Returns `None` once it is safely the toy in front."""
        world = self.world
        if not self.has_seen(toy):
            return self.search()
        distance, angle = world.locate(toy.x, toy.z)
        lined_up = distance <= physics.SURE_REACH and abs(angle) <= physics.SURE_ANGLE
        if lined_up and world.toy_in_front() is (world.toy_on(toy) or toy):
            return None
        places = [(t.x, t.z) for t in world.toys if t is not world.held]
        rivals = [place for place in places if place != (toy.x, toy.z)]
        near = physics.TOO_CLOSE if toy.support is None else physics.TOO_CLOSE / 2
        move = self._travel((toy.x, toy.z, near, physics.SURE_REACH), np.reshape(rivals, (-1, 2)))
        # Arriving without the toy in front means that something hides it from here.
        return physics.FORWARD if move == physics.STOP else move

    def look_at(self, toy: Thing) -> int | None:
        """Finds a toy and gets a good view of it. Returns `None` once it has one."""
        pixels = self.world.pixels(toy)
        if pixels >= SEEN:
            distance, angle = self.world.locate(toy.x, toy.z)
            if abs(angle) <= 22.0 and (pixels >= _CLEAR_LOOK or distance <= physics.REACH):
                return None
        return self.approach(toy)

    def empty_hands(self) -> int | None:
        """Puts down whatever is held, turning until there is room. Returns `None` once done."""
        if self.world.held is None:
            return None
        return physics.PUT_DOWN if self.world.landing() else physics.TURN_RIGHT

    def _here(self) -> int:
        house = self.world.house
        return room_at(house.rooms, house.pose.x, house.pose.z)

    def _can_survey(self, room: int) -> bool:
        near = self.world.locate(*self._viewpoints[room])[0] <= _SURVEY_RANGE
        return near and room == self._here()

    def _is_surveyed(self, room: int) -> bool:
        swept = [sector for sector in self.memory.swept if sector // _SECTORS == room]
        return bool(swept) and np.diff([*swept, swept[0] + _SECTORS]).max() <= _SURVEY_GAP

    def _travel(self, goal: physics.Goal, rivals: np.ndarray) -> int:
        """Goes straight if that works; else by the next doorway; else round what is in the way."""
        house, here = self.world.house, self._here()
        route = self._routes(here).get(room_at(house.rooms, goal[0], goal[1]))
        move = self._steer(goal, rivals, detour=not route)
        if move < 0 and route:
            dx, dz = inward(house.rooms[here], route[0])
            beyond = (route[0].x - 0.6 * dx, route[0].z - 0.6 * dz, 0.0, _ARRIVED)
            move = self._steer(beyond, _NO_RIVALS, detour=True)
        if move < 0:
            move = self._steer((*middle(house.rooms[here]), 0.0, _ARRIVED), _NO_RIVALS, detour=True)
            if move <= physics.STOP:
                move = physics.aim(self.world.locate(goal[0], goal[1])[1])
        return move

    def _steer(self, goal: physics.Goal, rivals: np.ndarray, detour: bool) -> int:
        world, pose = self.world, self.world.house.pose.stance
        return physics.steer(world.obstacles, world.walls, rivals, goal, pose, detour)

    def _routes(self, start: int) -> dict[int, list[Doorway]]:
        """The doorways that lead from one room to each that can be reached."""
        routes: dict[int, list[Doorway]] = {start: []}
        queue = [start]
        for room in queue:
            for doorway in self.world.house.doorways:
                other = sum(doorway.rooms) - room
                if room in doorway.rooms and other not in routes:
                    routes[other] = [*routes[room], doorway]
                    queue.append(other)
        return routes

    @cached_property
    def _viewpoints(self) -> list[tuple[float, float]]:
        """The middle of each room, in the rooms' order, then four more spots in each."""
        middles = [middle(room) for room in self.world.house.rooms]
        offsets = ((0.9, 0.9), (-0.9, -0.9), (0.9, -0.9), (-0.9, 0.9))
        return middles + [(x + dx, z + dz) for x, z in middles for dx, dz in offsets]

    def _next_viewpoint(self) -> int | None:
        """The nearest middle of a room not yet searched, and after those the nearest other spot."""
        world, memory = self.world, self.memory
        rooms = len(world.house.rooms)
        distances = [world.locate(x, z)[0] for x, z in self._viewpoints]
        # With other rooms to search, a look round from near the middle is good enough.
        covered = [i for i, d in enumerate(distances) if d < (1.3 if i < rooms > 1 else 0.6)]
        memory.searched = sorted({*memory.searched, *covered})
        usable = [
            i
            for i, (x, z) in enumerate(self._viewpoints)
            if i not in covered and physics.clearance(world.obstacles, x, z) > physics.AGENT_RADIUS
        ]
        if set(usable) <= set(memory.searched):
            memory.searched = []
        return min(
            (i for i in usable if i not in memory.searched),
            key=lambda i: (i >= rooms, distances[i]),
            default=None,
        )
