"""Turning a user's options into a task and a house that is a fair test of it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import product, zip_longest
from typing import Any

import numpy as np

from keras_intraspeech.checks import resolve
from keras_intraspeech.worlds.toyhouse.description import build_house
from keras_intraspeech.worlds.toyhouse.houses import Needs, draw_house, pick, strew
from keras_intraspeech.worlds.toyhouse.objects import (
    AVATAR,
    FURNITURE,
    KINDS,
    ROOM_NAMES,
    ObjectSpec,
)
from keras_intraspeech.worlds.toyhouse.renderer import Renderer
from keras_intraspeech.worlds.toyhouse.scene import House
from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS, TASKS
from keras_intraspeech.worlds.toyhouse.tasks.base import SLOTS, Task
from keras_intraspeech.worlds.toyhouse.world import World

_MAX_HOUSES = 1000


class Setting:
    """The kinds and tasks of one environment, and the rules for combining them.

    Attributes:
        toys: Every kind of toy, in the catalogue's order.
        known: The built-in kinds that are not held out. Only these are targets by default.
        held_out, extra: The unfamiliar kinds.
        tasks: The tasks, by name.
    """

    def __init__(
        self,
        specs: dict[str, ObjectSpec],
        rooms: int | None,
        held_out: Iterable[str],
        tasks: Iterable[type[Task]],
        held_out_share: float,
        cluttered: bool,
    ) -> None:
        self.specs, self.held_out_share, self.cluttered = specs, held_out_share, cluttered
        self.renderer = Renderer(specs)
        self.rooms = rooms
        self.toys = tuple(kind for kind in specs if kind not in FURNITURE and kind != AVATAR)
        self.held_out = tuple(dict.fromkeys(_kinds(held_out, self.toys, "held_out")))
        self.known = tuple(kind for kind in KINDS if kind not in self.held_out)
        self.extra = tuple(k for k in self.toys if k not in KINDS and k not in self.held_out)
        self.tasks = {**TASKS, **{_checked(task).name: task for task in tasks}}

    def task_class(self, task: str | type[Task]) -> type[Task]:
        """The task of that name. A class joins `tasks`, so that a saved state can name it."""
        if isinstance(task, type):
            name = _checked(task).name
            if name in TASKS and task is not self.tasks[name]:
                raise ValueError(f"{task.__name__} needs a 'name' of its own: {name!r} is taken.")
            self.tasks[name] = task
            return task
        return self.tasks[resolve(task, self.tasks, "task")]

    def draw(self, rng: np.random.Generator, options: Mapping[str, Any]) -> tuple[Task, World]:
        """Draws whatever the options of `reset` leave open."""
        cls = self.task_class(options["task"] if "task" in options else pick(rng, DEFAULT_TASKS))
        if self.cluttered and cls.has_goal:
            raise ValueError("A cluttered house has no way through it. Use the task 'free'.")
        present = _kinds(options.get("present", ()), (*self.toys, *FURNITURE), "present")
        given = [options.get("target"), options.get("destination")]
        if given[1] is not None and len(cls.slots) < 2:
            raise ValueError(f"The task {cls.name!r} has no 'destination'.")
        wanted = Needs(present=present)
        if given[0] is not None and not cls.slots:
            wanted = Needs((resolve(given[0], self.toys, "target"),), present)
        given = given[: len(cls.slots)]

        if "scene" in options:
            world = self.world(build_house(options["scene"], self.specs, rng))
            if lack := _lack(world, wanted):
                raise ValueError(lack)
            return self.assign(rng, cls, given, world), world

        single = [kind for kind in self._askable(cls) if present.count(kind) < 2]
        task = cls.draw(rng, self._resolve(cls, given), _by_slot(single, ROOM_NAMES))
        needs = task.cast(rng, self.known, present)
        unique = needs.unique + wanted.unique
        present_too = needs.present + wanted.present
        # A kind that is counted stays out of `unique`, but needs a decoy all the same.
        counted = [kind for kind in task.arguments if kind in needs.absent]
        decoys = [k for k in self.decoys(rng, (*unique, *counted), present_too) if k not in counted]
        needs = Needs((*unique, *decoys), present_too, needs.absent)
        for kind in needs.unique:
            if present.count(kind) > 1:
                raise ValueError(f"'present' repeats {kind!r}, but this task needs exactly one.")
        rooms = self.rooms or pick(rng, cls.rooms)
        if rooms < max(min(cls.rooms), len(set(_named_rooms(task)))):
            raise ValueError(f"The task {cls.name!r} needs more rooms than {rooms}.")
        stock = self._stock(rng)
        for _ in range(_MAX_HOUSES):
            house = draw_house(rng, rooms, stock, needs)
            if self.cluttered:
                strew(rng, house, [kind for kind in self.known if kind not in needs.unique])
            world = World(house, self.specs, self.renderer)
            if not _missing_room(task, world) and task.stage(rng, world, decoys):
                self._name_colors(house)  # Not sooner, since staging may swap kinds.
                return task, world
        raise ValueError(
            _refusal(task, world) or f"Found no house in which {cls.name!r} is a fair test."
        )

    def world(self, house: House) -> World:
        """Sets a house in motion."""
        self._name_colors(house)
        return World(house, self.specs, self.renderer)

    def assign(
        self, rng: np.random.Generator, cls: type[Task], given: Sequence[Any], world: World
    ) -> Task:
        """Makes a task for a house that exists already, drawing the arguments not given."""
        arguments = self._resolve(cls, given)
        candidates = list(self._candidates(cls, arguments, world))
        possible = [task for task in candidates if not _refusal(task, world)]
        if not possible:
            raise ValueError(_why_none(cls, arguments, candidates, world))
        if None not in arguments:
            return possible[0]
        strata: dict[Hashable, list[Task]] = {}
        for task in [task for task in possible if not task.is_trivial(world)] or possible:
            strata.setdefault(task.stratum(world), []).append(task)
        groups = list(strata.values())
        return pick(rng, groups[0] if len(groups) == 1 else pick(rng, groups))

    def possible(self, world: World) -> tuple[str, ...]:
        """The tasks with a goal that can be set in a house now, about known toys only."""
        return tuple(
            name
            for name, cls in self.tasks.items()
            if cls.has_goal
            and any(
                not (_refusal(task, world) or task.is_trivial(world))
                for task in self._candidates(cls, [None] * len(cls.slots), world)
            )
        )

    def decoys(
        self, rng: np.random.Generator, named: Sequence[str], present: Sequence[str]
    ) -> tuple[str, ...]:
        """The unfamiliar toys that come with an unfamiliar one, so that strangeness is no clue."""
        decoys = self.held_out if set(named) & set(self.held_out) else ()
        extras = [kind for kind in self.extra if kind in named]
        if len(extras) == 1:
            others = [kind for kind in self.extra if kind not in extras] or list(self.held_out)
            asked = [kind for kind in others if kind in present]
            if others and not any(present.count(kind) > 1 for kind in asked):
                decoys += (*extras, pick(rng, asked or others))
        return decoys

    def _name_colors(self, house: House) -> None:
        """Gives each mesh that keeps its own colours their name, in place of the drawn colour."""
        for thing in house.things:
            thing.color = self.specs[thing.kind].own_color or thing.color

    def _stock(self, rng: np.random.Generator) -> list[str]:
        """The kinds that fill one house's places, after those that its task needs."""
        rare = self.held_out if self.held_out_share < 1 else ()
        return [k for k in self.toys if k not in rare or rng.random() < self.held_out_share]

    def _askable(self, cls: type[Task]) -> list[str]:
        return [kind for kind in self.known if not cls.objection(self.specs[kind])]

    def _candidates(
        self, cls: type[Task], arguments: Sequence[str | None], world: World
    ) -> Iterator[Task]:
        """The task with every way to fill its open slots, whether possible or not."""
        choices = _by_slot(self._askable(cls), [room.name for room in world.house.rooms])
        pools = [[a] if a else choices[slot] for a, slot in zip(arguments, cls.slots, strict=True)]
        return (cls(*names) for names in product(*pools) if len(set(names)) == len(names))

    def _resolve(self, cls: type[Task], given: Sequence[Any]) -> list[str | None]:
        """A valid name for each slot, or `None` where one is to be drawn."""
        if len(given) > len(cls.slots):
            raise ValueError(
                f"The task {cls.name!r} takes {len(cls.slots)} argument(s), not {len(given)}."
            )
        valid = _by_slot(self.toys, ROOM_NAMES)
        arguments: list[str | None] = []
        for name, slot in zip_longest(given, cls.slots):
            if name is not None:
                name = resolve(name, valid[slot], slot)
                if name in arguments:
                    raise ValueError(f"The task {cls.name!r} cannot name {name!r} twice.")
                if name in self.toys and (reason := cls.objection(self.specs[name])):
                    raise ValueError(f"The task {cls.name!r} cannot be about {name!r}: {reason}.")
            arguments.append(name)
        return arguments


def _by_slot(toys: Sequence[str], rooms: Sequence[str]) -> dict[str, Sequence[str]]:
    return dict(zip(SLOTS, (toys, FURNITURE, (*toys, *FURNITURE), rooms), strict=True))


def _kinds(names: Any, valid: Sequence[str], option: str) -> tuple[str, ...]:
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, Iterable):
        raise ValueError(f"{option!r} must be a list of kinds, not {names!r}.")
    return tuple(resolve(name, valid, f"{option!r} kind") for name in names)


def _checked(task: Any) -> type[Task]:
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise ValueError(f"A task must be a subclass of toyhouse.Task, not {task!r}.")
    for attribute, expected in (("name", str), ("wordings", tuple | list)):
        if not isinstance(value := getattr(task, attribute, None), expected) or not value:
            raise ValueError(f"{task.__name__} needs a 'name' and a tuple of 'wordings'.")
    for slot in task.slots:
        resolve(slot, SLOTS, f"slot of {task.__name__}")
    return task


def _named_rooms(task: Task) -> list[str]:
    return [name for name, slot in zip(task.arguments, task.slots, strict=True) if slot == "room"]


def _missing_room(task: Task, world: World) -> str | None:
    rooms = [room.name for room in world.house.rooms]
    for name in _named_rooms(task):
        if name not in rooms:
            return f"The house has no {name}, only: {', '.join(rooms)}."
    return None


def _lack(world: World, needs: Needs) -> str | None:
    for kind in needs.unique:
        if (count := len(world.find(kind))) != 1:
            return f"The task needs exactly one {kind!r}, but the house holds {count}."
    for kind, wanted in Counter(needs.present).items():
        if (count := len(world.find(kind))) < wanted:
            return f"The house must hold {wanted} of {kind!r}, but holds {count}."
    return None


def _refusal(task: Task, world: World) -> str | None:
    """Why a task cannot be set in a house now, or `None` if it can."""
    if reason := _lack(world, task.needs()) or _missing_room(task, world):
        return reason
    if reason := task.obstacle(world):
        return f"The task {task.name!r} is impossible here: {reason}."
    return None


def _why_none(
    cls: type[Task], arguments: Sequence[str | None], candidates: list[Task], world: World
) -> str | None:
    """Why every way to fill a task's open slots was refused."""
    equipped = [task for task in candidates if not _lack(world, task.needs())]
    if equipped:
        return _refusal(equipped[0], world)
    if candidates:
        needed = [kind for kind in candidates[0].needs().unique if kind in arguments]
        if lack := _lack(world, Needs(tuple(needed))):
            return lack
    if None not in arguments:
        return _refusal(candidates[0], world)
    slots = [slot for slot, name in zip(cls.slots, arguments, strict=True) if name is None]
    return f"The house has no {' and '.join(slots)} that {cls.name!r} could be about."
