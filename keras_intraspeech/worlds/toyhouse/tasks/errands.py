"""Errands that end at one toy, and what those that carry it have in common."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.scene import Pose, Thing
from keras_intraspeech.worlds.toyhouse.tasks.base import Action, Task, action
from keras_intraspeech.worlds.toyhouse.world import Event, Landing, World

_MAX_DECOYS = 3  # Each more makes a fair house rarer.
_PLANNING_RANGE = 2.6  # Metres from the point.
_REHEARSED_MOVES = 16
_MAX_POSES = 2500
_NAMES = ("backward", "forward", "nudge_right", "nudge_left", "turn_right", "turn_left")
_MOVES = tuple(map(physics.MOVES.index, _NAMES))


def covered(world: World, toy: Thing) -> str | None:
    """The obstacle, if another toy stands on this one."""
    top = world.toy_on(toy)
    return f"the {top.kind} stands on the {toy.kind}, and must be moved first" if top else None


class Go(Task):
    """Judged at the first `stop` with a toy in front."""

    name = "go"
    wordings = (
        "go to the {0}",
        "go over to the {0}",
        "go up to the {0}",
        "go and stand by the {0}",
        "go to the {0} and stop",
        "please go to the {0}",
        "can you go to the {0}",
        "walk to the {0}",
        "walk over to the {0}",
        "walk up to the {0}",
        "could you walk to the {0} please",
        "move to the {0}",
        "move close to the {0}",
        "head to the {0}",
        "head over to the {0}",
        "approach the {0}",
        "stand in front of the {0}",
        "stand next to the {0}",
        "stop in front of the {0}",
        "find the {0} and go to it",
        "find the {0} and stand by it",
        "make your way to the {0}",
        "i want you to go to the {0}",
        "now go to the {0}",
    )
    held_out_wordings = (
        "please walk up to the {0}",
        "could you head over to the {0}",
        "now move next to the {0}",
        "find the {0} and walk to it",
        "i want you to approach the {0}",
        "walk to the {0} and stop there",
    )

    def expert(self, world: World, skills: Expert) -> Action:
        return action(skills.empty_hands() or skills.approach(self.thing(world)) or physics.STOP)

    def check(self, world: World, event: Event) -> bool | None:
        return None if event.stopped_at is None else self.chosen(world, event) == self.target

    def chosen(self, world: World, event: Event) -> str | None:
        # To stop at a stack is to stop at both of its toys.
        if event.stopped_at and event.stopped_at.support == self.thing(world).id:
            return self.target
        return super().chosen(world, event)


class Lift(Task):
    """The first toy that is grabbed decides."""

    name = "lift"
    wordings = (
        "lift the {0}",
        "lift up the {0}",
        "lift the {0} up",
        "lift the {0} please",
        "please lift the {0}",
        "can you lift the {0}",
        "now lift the {0}",
        "i want you to lift the {0}",
        "find the {0} and lift it",
        "pick up the {0}",
        "pick the {0} up",
        "please pick up the {0}",
        "could you pick up the {0} please",
        "go and pick up the {0}",
        "find the {0} and pick it up",
        "grab the {0}",
        "can you grab the {0}",
        "look for the {0} and grab it",
        "take the {0}",
        "take hold of the {0}",
        "hold the {0}",
        "hold up the {0}",
        "raise the {0}",
        "get the {0}",
    )
    held_out_wordings = (
        "could you lift up the {0}",
        "now pick the {0} up please",
        "i want you to grab the {0}",
        "look for the {0} and pick it up",
        "go and get the {0}",
        "can you raise the {0} please",
    )

    def obstacle(self, world: World) -> str | None:
        return covered(world, self.thing(world))

    def expert(self, world: World, skills: Expert) -> Action:
        return action(skills.empty_hands() or skills.approach(self.thing(world)) or physics.GRAB)

    def check(self, world: World, event: Event) -> bool | None:
        return None if event.grabbed is None else event.grabbed.kind == self.target


def place(
    skills: Expert,
    point: tuple[float, float],
    wanted: Callable[[Landing], bool],
    nearest: float = physics.TOO_CLOSE,
    furthest: float = physics.SURE_REACH,
) -> int:
    """The next move, and at last `PUT_DOWN`, which leaves the toy in hand by a point.

    It heads straight for the point if a rehearsal shows that this works, since that can be
    imitated from the view. Otherwise it takes the fewest moves to a pose that does work.

    Args:
        skills: The expert.
        point: The `(x, z)` to face.
        wanted: Whether a landing will do.
        nearest: Metres within which it backs away, unless the landing will do.
        furthest: Metres beyond which it never lets go.
    """
    world = skills.world

    def locate(x: float, z: float, heading: float) -> tuple[float, float]:
        return math.dist((x, z), point), physics.bearing(x, z, heading, *point)

    def works(pose: physics.Stance) -> bool:
        distance, angle = locate(*pose)
        if distance > furthest or abs(angle) > physics.SURE_ANGLE:
            return False
        landing = world.seen_from(Pose(*pose)).landing()
        return landing is not None and wanted(landing)

    def straight(pose: physics.Stance) -> int:
        distance, angle = locate(*pose)
        move = physics.aim(angle)
        return physics.BACKWARD if move == physics.FORWARD and distance < nearest else move

    def in_range(pose: physics.Stance) -> bool:
        near = locate(*pose)[0] <= _PLANNING_RANGE
        return near and physics.in_sight(world.walls, pose[0], pose[1], *point)

    pose = start = world.house.pose.stance
    if works(start):
        return physics.PUT_DOWN
    if in_range(start):
        for _ in range(_REHEARSED_MOVES):
            pose = physics.walk(world.obstacles, pose, straight(pose))
            if not in_range(pose):
                break
            if works(pose):
                return straight(start)

        queue: list[tuple[physics.Stance, int | None]] = [(start, None)]
        visited = {_cell(*start)}
        for pose, first in queue:
            for move in _MOVES if len(queue) < _MAX_POSES else ():
                after = physics.walk(world.obstacles, pose, move)
                if _cell(*after) not in visited and in_range(after):
                    if works(after):
                        return first or move
                    visited.add(_cell(*after))
                    queue.append((after, first or move))
    return skills.face(*point) or physics.BACKWARD


def _cell(x: float, z: float, heading: float) -> tuple[int, int, int]:
    return round(x * 10), round(z * 10), round(heading) % 360


class Delivery(Task):
    """Lifting a wrong toy fails, and the first put-down of the target decides.

    A toy that is in hand when the order comes may be put down first.
    """

    carries = True

    def accepts(self, world: World, landing: Landing) -> bool:
        """Whether the target is delivered if it is left here."""
        raise NotImplementedError

    def deliver(self, world: World, skills: Expert) -> int:
        """The expert's move while it holds the target."""
        raise NotImplementedError

    def spoils(self, world: World, landing: Landing) -> bool:
        """Whether another toy must not be left here."""
        return False

    def obstacle(self, world: World) -> str | None:
        return covered(world, self.thing(world))

    def is_trivial(self, world: World) -> bool:
        return self._is_there(world, self.thing(world))

    def stage(self, rng: np.random.Generator, world: World, decoys: Sequence[str]) -> bool:
        # Were only the named toy kept from its goal, "the strange one that is not there yet"
        # would beat a coin toss.
        twins = [
            type(self)(*(decoy if name == named else name for name in self.arguments))
            for named in self.arguments
            if named in decoys
            for decoy in [kind for kind in decoys if kind not in self.arguments][:_MAX_DECOYS]
        ]
        return all(Task.stage(task, rng, world, ()) for task in (self, *twins))

    def expert(self, world: World, skills: Expert) -> Action:
        toy = self.thing(world)
        if world.held is toy:
            return action(self.deliver(world, skills))
        if world.held and (landing := world.landing()) and self.spoils(world, landing):
            return action(physics.TURN_RIGHT)
        return action(skills.empty_hands() or skills.approach(toy) or physics.GRAB)

    def check(self, world: World, event: Event) -> bool | None:
        toy = self.thing(world)
        if event.grabbed and event.grabbed is not toy:
            return False
        if event.released is toy:
            receiver = world.person if event.handed else world.under(toy)
            return self.accepts(world, Landing(toy.x, toy.z, receiver))
        return False if event.released and self.obstacle(world) else None

    def chosen(self, world: World, event: Event) -> str | None:
        return self.target if event.released is self.thing(world) else super().chosen(world, event)

    def chosen_destination(self, world: World, event: Event) -> str | None:
        toy = self.thing(world)
        if event.released is not toy:
            return None
        return self.name_place(world, toy, event.handed)

    def name_place(self, world: World, toy: Thing, handed: bool) -> str | None:
        """What the target was put down on, in the terms of this task's destinations."""
        receiver = world.person if handed else world.under(toy)
        return receiver.kind if receiver else "floor"

    def chance_floor(self, world: World) -> float:
        rivals = [toy for toy in world.toys if toy.kind not in self.arguments]
        return 1.0 / (1 + sum(not self._is_there(world, toy) for toy in rivals))

    def _is_there(self, world: World, toy: Thing) -> bool:
        here = Landing(toy.x, toy.z, world.under(toy))
        return toy is not world.held and self.accepts(world, here)
