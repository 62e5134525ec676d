"""Turning a user's options into a task and a house that is a fair test of it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_intraspeech.worlds.toyhouse.catalogue import AVATAR, FURNITURE, KINDS
from keras_intraspeech.worlds.toyhouse.description import build_house
from keras_intraspeech.worlds.toyhouse.houses import Needs, draw_house, pick
from keras_intraspeech.worlds.toyhouse.names import resolve
from keras_intraspeech.worlds.toyhouse.objects import ObjectSpec
from keras_intraspeech.worlds.toyhouse.scene import ROOM_NAMES, House
from keras_intraspeech.worlds.toyhouse.tasks import TASKS, Task

_DEFAULT_TASKS = ("go", "lift", "ask_color")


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
    ) -> None:
        self.specs = specs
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

    def draw(self, rng: np.random.Generator, options: Mapping[str, Any]) -> tuple[Task, House]:
        """Draws whatever the options of `reset` leave open."""
        cls = self.task_class(options["task"] if "task" in options else pick(rng, _DEFAULT_TASKS))
        present = _kinds(options.get("present", ()), (*self.toys, *FURNITURE), "present")
        given = [options["target"]] if "target" in options else []
        wanted = Needs(present=present)
        if given and not cls.slots:
            wanted = Needs((resolve(given.pop(), self.toys, "target"),), present)

        if "scene" in options:
            house = build_house(options["scene"], self.specs, rng)
            _verify(house, wanted)
            return self.assign(rng, cls, given, house), house

        single = [kind for kind in self.known if present.count(kind) < 2]
        task = self._make(rng, cls, given, single, FURNITURE, ROOM_NAMES)
        needs = task.needs()
        needs = replace(
            needs, unique=needs.unique + wanted.unique, present=needs.present + wanted.present
        )
        needs = self._with_decoys(rng, needs)
        for kind in needs.unique:
            if present.count(kind) > 1:
                raise ValueError(f"'present' repeats {kind!r}, but this task needs exactly one.")
        rooms = self.rooms or pick(rng, cls.rooms)
        named_rooms = {
            a for a, slot in zip(task.arguments, cls.slots, strict=True) if slot == "room"
        }
        if rooms < max(min(cls.rooms), len(named_rooms)):
            raise ValueError(f"The task {cls.name!r} needs more rooms than {rooms}.")
        while True:
            house = draw_house(rng, rooms, self.toys, needs)
            if named_rooms <= {room.name for room in house.rooms}:
                return task, house

    def assign(
        self, rng: np.random.Generator, cls: type[Task], given: Sequence[str], house: House
    ) -> Task:
        """Makes a task for a house that exists already, drawing the arguments not given."""
        counts = Counter(thing.kind for thing in house.things)
        toys = [kind for kind in self.known if counts[kind] == 1]
        furniture = [kind for kind in FURNITURE if counts[kind] == 1]
        rooms = [room.name for room in house.rooms]
        task = self._make(rng, cls, given, toys, furniture, rooms)
        _verify(house, task.needs())
        return task

    def _make(
        self,
        rng: np.random.Generator,
        cls: type[Task],
        given: Sequence[str],
        toys: Sequence[str],
        furniture: Sequence[str],
        rooms: Sequence[str],
    ) -> Task:
        if len(given) > len(cls.slots):
            raise ValueError(
                f"The task {cls.name!r} takes {len(cls.slots)} argument(s), not {len(given)}."
            )
        valid = {"toy": self.toys, "furniture": FURNITURE, "room": rooms}
        arguments = []
        for name, slot in zip(given, cls.slots, strict=False):
            arguments.append(name := resolve(name, valid[slot], slot))
            if slot == "toy" and (reason := cls.objection(self.specs[name])):
                raise ValueError(f"The task {cls.name!r} cannot be about {name!r}: {reason}.")
        toys = [kind for kind in toys if not cls.objection(self.specs[kind])]
        return cls.draw(rng, arguments, {"toy": toys, "furniture": furniture, "room": rooms})

    def _with_decoys(self, rng: np.random.Generator, needs: Needs) -> Needs:
        """Puts another unfamiliar toy beside an unfamiliar target, so strangeness is no clue."""
        decoys = self.held_out if set(needs.unique) & set(self.held_out) else ()
        extras = [kind for kind in self.extra if kind in needs.unique]
        if len(extras) == 1:
            others = [kind for kind in self.extra if kind not in extras] or list(self.held_out)
            asked = [kind for kind in others if kind in needs.present]
            if others and not any(needs.present.count(kind) > 1 for kind in asked):
                decoys += (pick(rng, asked or others),)
        return replace(needs, unique=needs.unique + decoys)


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
        resolve(slot, ("toy", "furniture", "room"), f"slot of {task.__name__}")
    return task


def _verify(house: House, needs: Needs) -> None:
    counts = Counter(thing.kind for thing in house.things)
    for kind in needs.unique:
        if counts[kind] != 1:
            raise ValueError(
                f"The task needs exactly one {kind!r}, but the house holds {counts[kind]}."
            )
    for kind, count in Counter(needs.present).items():
        if counts[kind] < count:
            raise ValueError(f"The house must hold {count} of {kind!r}, but holds {counts[kind]}.")
