"""Tasks. Each is one object that words itself, demonstrates itself and checks itself."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.catalogue import COLORS
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.houses import Needs, pick
from keras_intraspeech.worlds.toyhouse.objects import ObjectSpec
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.world import Event, World

Action = dict[str, Any]


class Task:
    """The base of every task. A subclass gives `name`, `wordings`, `expert` and `check`.

    Attributes:
        name: What `options["task"]` calls it.
        wordings: Instructions, with `{0}`, `{1}`... for the arguments.
        slots: What each argument names: a `"toy"`, `"furniture"` or a `"room"`.
        answers: The words that can answer it, if it is a question.
        rooms: The sizes of house that it draws from when left to itself.
        arguments: The names that this instance is about. The first is the target.
        memory: JSON-able notes that `check` may keep. They are saved with the state.
    """

    name: ClassVar[str]
    wordings: ClassVar[tuple[str, ...]]
    slots: ClassVar[tuple[str, ...]] = ("toy",)
    answers: ClassVar[tuple[str, ...]] = ()
    rooms: ClassVar[tuple[int, ...]] = (1,)

    def __init__(self, *arguments: str) -> None:
        self.arguments = arguments
        self.memory: dict[str, Any] = {}

    @classmethod
    def draw(
        cls, rng: np.random.Generator, given: Sequence[str], choices: Mapping[str, Sequence[str]]
    ) -> Self:
        """Makes a task from its first arguments, drawing the rest from each slot's `choices`."""
        arguments = list(given)
        for slot in cls.slots[len(given) :]:
            unused = [name for name in choices[slot] if name not in arguments]
            if not unused:
                raise ValueError(f"The house has no {slot} that {cls.name!r} could be about.")
            arguments.append(pick(rng, unused))
        return cls(*arguments)

    @classmethod
    def objection(cls, spec: ObjectSpec) -> str | None:
        """Why the task cannot be about a kind of toy, or `None` if it can."""
        return None

    @property
    def target(self) -> str | None:
        """The kind that the instruction is about."""
        return self.arguments[0] if self.arguments else None

    def needs(self) -> Needs:
        """What the house must hold: by default, exactly one of each thing named."""
        named = zip(self.arguments, self.slots, strict=True)
        return Needs(unique=tuple(name for name, slot in named if slot != "room"))

    def thing(self, world: World, index: int = 0) -> Thing:
        """The one thing that an argument names."""
        return world.find(self.arguments[index])[0]

    def instruction(self, rng: np.random.Generator) -> str:
        """One of the wordings, filled in."""
        return pick(rng, self.wordings).format(*self.arguments)

    def expert(self, world: World, skills: Expert) -> Action:
        """The action to demonstrate in any state. It must change nothing."""
        raise NotImplementedError(f"The task {self.name!r} has no expert.")

    def check(self, world: World, event: Event) -> bool | None:
        """Whether an action won or lost the task, or `None` if the task goes on."""
        raise NotImplementedError(f"The task {self.name!r} has no checker.")

    def chance_floor(self, world: World) -> float:
        """The success of an agent that does everything well but guesses the toy or the answer."""
        return 1.0 / len(self.answers or world.toys)

    def named_answer(self, text: str) -> str | None:
        """The one answer that a text names, whatever its case and punctuation."""
        named = set(re.findall(r"[^\W_]+", text.lower())) & set(self.answers)
        return named.pop() if len(named) == 1 else None


def action(move: int, text: str = "") -> Action:
    """An action, as `step` takes it."""
    return {"move": move, "text": text}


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

    def expert(self, world: World, skills: Expert) -> Action:
        return action(skills.empty_hands() or skills.approach(self.thing(world)) or physics.STOP)

    def check(self, world: World, event: Event) -> bool | None:
        return None if event.stopped_at is None else event.stopped_at.kind == self.target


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

    def expert(self, world: World, skills: Expert) -> Action:
        return action(skills.empty_hands() or skills.approach(self.thing(world)) or physics.GRAB)

    def check(self, world: World, event: Event) -> bool | None:
        return None if event.grabbed is None else event.grabbed.kind == self.target


class AskColor(Task):
    """The first thing said is the answer, and it must name exactly one colour."""

    name = "ask_color"
    answers = tuple(COLORS)
    wordings = (
        "what color is the {0}",
        "what colour is the {0}",
        "which color is the {0}",
        "which colour is the {0}",
        "what is the color of the {0}",
        "what is the colour of the {0}",
        "what color does the {0} have",
        "the {0} is what color",
        "tell me the color of the {0}",
        "tell me the colour of the {0}",
        "tell me what color the {0} is",
        "please tell me the color of the {0}",
        "can you tell me the color of the {0}",
        "do you know what color the {0} is",
        "can you see what color the {0} is",
        "say the color of the {0}",
        "say what color the {0} is",
        "name the color of the {0}",
        "now name the colour of the {0}",
        "find the {0} and say its color",
        "find the {0} and tell me its color",
        "look at the {0} and name its color",
        "i want to know the color of the {0}",
        "what color is the {0} please",
    )

    @classmethod
    def objection(cls, spec: ObjectSpec) -> str | None:
        return None if spec.has_main_color else 'none of its parts has the colour "main"'

    def expert(self, world: World, skills: Expert) -> Action:
        toy = self.thing(world)
        move = skills.empty_hands() or skills.look_at(toy)
        return action(physics.STOP, toy.color) if move is None else action(move)

    def check(self, world: World, event: Event) -> bool | None:
        return self.named_answer(event.text) == self.thing(world).color if event.text else None


class Free(Task):
    """No goal and no end. The expert explores."""

    name = "free"
    slots = ()
    wordings = ("",)

    def expert(self, world: World, skills: Expert) -> Action:
        return action(skills.search())

    def check(self, world: World, event: Event) -> bool | None:
        return None

    def chance_floor(self, world: World) -> float:
        return 0.0


TASKS: dict[str, type[Task]] = {task.name: task for task in (Go, Lift, AskColor, Free)}


def task_words() -> set[str]:
    """Every word of the built-in wordings and answers."""
    texts = [text for task in TASKS.values() for text in (*task.wordings, *task.answers)]
    return set(re.findall(r"[a-z]+", " ".join(texts)))
