"""The base of every task: one object that words itself, demonstrates itself and checks itself."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from keras_intraspeech.worlds.toyhouse.captions import article
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.houses import Needs, pick
from keras_intraspeech.worlds.toyhouse.objects import ObjectSpec
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.world import Event, World

Action = dict[str, Any]

SLOTS = ("toy", "furniture", "toy or furniture", "room")


class Task:
    """The base of every task. A subclass gives `name`, `wordings`, `expert` and `check`.

    Attributes:
        name: What `options["task"]` calls it.
        wordings: Instructions, with `{0}`, `{1}`... for the arguments.
        held_out_wordings: More instructions, which are used only when asked for.
        slots: What each argument names: one of `SLOTS`.
        answers: The words that can answer it, if it is a question.
        rooms: The sizes of house that it draws from when left to itself.
        carries: Whether the task goes on after a toy is lifted, to take it somewhere.
        has_goal: Whether it can be won, and so has a score.
        arguments: The names that this instance is about: the target, then the destination.
        memory: JSON-able notes that `check` may keep. They are saved with the state.
    """

    name: ClassVar[str]
    wordings: ClassVar[tuple[str, ...]]
    held_out_wordings: ClassVar[tuple[str, ...]] = ()
    slots: ClassVar[tuple[str, ...]] = ("toy",)
    answers: ClassVar[tuple[str, ...]] = ()
    rooms: ClassVar[tuple[int, ...]] = (1,)
    carries: ClassVar[bool] = False
    has_goal: ClassVar[bool] = True

    def __init__(self, *arguments: str) -> None:
        self.arguments = arguments
        self.memory: dict[str, Any] = {}
        self._things: Sequence[Thing] = ()

    @classmethod
    def about(cls, *things: Any) -> Self:
        """Makes a task about these very things, of whose kinds the house may hold more."""
        task = cls(*(thing.kind for thing in things))
        task._things = things
        return task

    @classmethod
    def draw(
        cls,
        rng: np.random.Generator,
        given: Sequence[str | None],
        choices: Mapping[str, Sequence[str]],
    ) -> Self:
        """Makes a task for a new house, drawing each argument that is `None` from `choices`."""
        arguments: list[str] = []
        for name, slot in zip(given, cls.slots, strict=True):
            if name is None:
                if slot == "toy or furniture":
                    slot = pick(rng, ("toy", "furniture"))
                unused = [name for name in choices[slot] if name not in (*given, *arguments)]
                if not unused:
                    raise ValueError(f"The house has no {slot} that {cls.name!r} could be about.")
                name = pick(rng, unused)
            arguments.append(name)
        return cls(*arguments)

    @classmethod
    def objection(cls, spec: ObjectSpec) -> str | None:
        """Why the task cannot be about a kind of toy, or `None` if it can."""
        return None

    @property
    def target(self) -> str | None:
        """The kind that the instruction is about."""
        return self.arguments[0] if self.arguments else None

    @property
    def destination(self) -> str | None:
        """The second argument, if there is one."""
        return self.arguments[1] if len(self.arguments) > 1 else None

    def needs(self) -> Needs:
        """What any house must hold: by default, exactly one of each thing named."""
        named = zip(self.arguments, self.slots, strict=True)
        return Needs(unique=tuple(name for name, slot in named if slot != "room"))

    def cast(self, rng: np.random.Generator, known: Sequence[str], present: Sequence[str]) -> Needs:
        """What a new house must hold, beside the kinds that the user wants `present`."""
        return self.needs()

    def stage(self, rng: np.random.Generator, world: World, decoys: Sequence[str]) -> bool:
        """Whether a new house is a fair test. It may first change which toy stands where.

        Args:
            rng: Draws any change.
            world: The new house.
            decoys: The unfamiliar kinds that stand beside an unfamiliar argument.
        """
        return not (self.obstacle(world) or self.is_trivial(world))

    def obstacle(self, world: World) -> str | None:
        """Why the task is impossible now in a house that meets its `needs`, or `None`."""
        return None

    def is_trivial(self, world: World) -> bool:
        """Whether the task would be no test as things stand. It is then never drawn at random."""
        return False

    def stratum(self, world: World) -> Hashable:
        """Arguments for a house that exists are drawn so that each stratum is equally likely."""
        return None

    def stackable(self, world: World) -> Thing | None:
        """The toy, if any, that `put_down` stands on top of the toy in front."""
        return None

    def thing(self, world: World, index: int = 0) -> Thing:
        """The one thing that an argument names."""
        return self._things[index] if self._things else world.find(self.arguments[index])[0]

    def instruction(self, rng: np.random.Generator, held_out: bool = False) -> str:
        """One of the wordings, filled in."""
        if held_out and not self.held_out_wordings:
            raise ValueError(f"The task {self.name!r} has no 'held_out_wordings'.")
        wording = pick(rng, self.held_out_wordings if held_out else self.wordings)
        wording = re.sub(
            r"\ba(?= {(\d)})", lambda match: article(self.arguments[int(match[1])]), wording
        )
        return wording.format(*self.arguments)

    def expert(self, world: World, skills: Expert) -> Action:
        """The action to demonstrate in any state. It must change nothing."""
        raise NotImplementedError(f"The task {self.name!r} has no expert.")

    def check(self, world: World, event: Event) -> bool | None:
        """Whether an action won or lost the task, or `None` if the task goes on."""
        raise NotImplementedError(f"The task {self.name!r} has no checker.")

    def chosen(self, world: World, event: Event) -> str | None:
        """The kind of toy that a deciding action took for the target."""
        toy = event.grabbed or event.stopped_at
        return toy.kind if toy and not self.answers else None

    def chosen_destination(self, world: World, event: Event) -> str | None:
        """What a deciding action took for the destination."""
        return None

    def chance_floor(self, world: World) -> float:
        """The success of an agent that does everything well but guesses the toy or the answer."""
        return 1.0 / len(self.answers or world.toys)

    def named_answer(self, text: str) -> str | None:
        """The one answer that a text names, whatever its case and punctuation."""
        named = words(text) & set(self.answers)
        return named.pop() if len(named) == 1 else None


def action(move: int, text: str = "") -> Action:
    """An action, as `step` takes it."""
    return {"move": move, "text": text}


def words(text: str) -> set[str]:
    """The words and numbers of a text, in lower case."""
    return set(re.findall(r"[^\W_]+", text.lower()))
