"""Each visitor's own house and state, and the models that all of them share."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.data.text import words_of
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.film import Shot, deed_of, shoot
from keras_intraspeech.experience.toyhouse_runs import Restless
from keras_intraspeech.worlds.spaces import MAX_TEXT_LENGTH
from keras_intraspeech.worlds.toyhouse import FURNITURE, MOVES, ROOM_NAMES, ToyhouseEnv

FIGURE_7 = (
    "What's the color of the drum?",
    "Put the drum next to the guitar.",
    "Put the drum on the table.",
    "Where is the drum now?",
    "Hand me the drum.",
    "Take the drum to the bedroom.",
    "Put the guitar on the drum.",
)
"""The exchanges of the paper's Figure 7, in an order in which each leaves the next possible."""
_UNCHECKED_STEPS = 40
_LEAST_LIKENESS = 0.75
_IDLE_WORDS = ("the", "a", "an", "now", "please")


def recognise(text: str, env: ToyhouseEnv) -> tuple[str, ...]:
    """Returns the task with the most similar wording, and then its arguments; or else nothing."""
    kinds = {"toy": env.setting.toys, "furniture": FURNITURE, "room": ROOM_NAMES}
    names = {name + end: name for name in chain(*kinds.values()) for end in ("s", "es", "")}
    names |= {f"{name[:-1]}ies": name for name in env.setting.toys if name.endswith("y")}
    said = _words(text)
    named = list(dict.fromkeys(names[word] for word in said if word in names))
    said = [names.get(word, word) for word in said]
    best, found = _LEAST_LIKENESS, tuple[str, ...]()
    for name, task in env.setting.tasks.items():
        allowed = [[n for kind in slot.split(" or ") for n in kinds[kind]] for slot in task.slots]
        wordings = *task.wordings, *task.held_out_wordings
        # One strange word, such as "under", can make it another task.
        is_familiar = set(said) <= {*named, *_words(" ".join(wordings))}
        if not (is_familiar and named and len(named) == len(allowed)):
            continue
        for order in (named, named[::-1]):
            if all(word in choices for word, choices in zip(order, allowed, strict=True)):
                for wording in wordings:
                    usual = [names.get(word, word) for word in _words(wording.format(*order))]
                    if (likeness := SequenceMatcher(None, usual, said).ratio()) > best:
                        best, found = likeness, (name, *order)
    return found


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", text.lower().replace("'s", " is").replace("’s", " is"))
    return [word for word in words if word not in _IDLE_WORDS]


class Conversation:
    """The orders given in a house of two rooms, where all of `FIGURE_7` can be carried out."""

    def __init__(self, number: int = 0) -> None:
        self.env, self.number, self.log = ToyhouseEnv(rooms=2), number, list[str]()
        self.order, self.names = "", tuple[str, ...]()
        self._lock, self._turn = threading.Lock(), 0
        options = dict(task="take_to_room", target="drum", destination="bedroom")
        for seed in count(world_seeds("test").start + 1000 * number):
            self.env.reset(seed=seed, options={**options, "present": ["guitar", "table"]})
            with suppress(ValueError):
                for order in FIGURE_7:
                    self.env.instruct(*recognise(order, self.env))
                break
        self._observation, _ = self.env.instruct("free")

    def look(self, agent: Any, deed: str = "waiting", success: bool | None = None) -> Shot:
        """Returns the present view, with what the agent makes of it."""
        try:
            action = _first_action(agent, self._observation)
        except ValueError:
            # The last order was given to another agent, and is too long for this one.
            with self._lock:
                self._observation, _ = self.env.instruct("free")
                self.order, self.names = "", ()
            action = _first_action(agent, self._observation)
        return shoot(self.env, self._observation, action, deed, success)

    def stop(self) -> None:
        """Ends the order that is being carried out."""
        self._turn += 1

    def move(self, name: str) -> None:
        """Makes the visitor's own move."""
        self.stop()
        with self._lock:
            self._observation = self.env.step({"move": MOVES.index(name), "text": ""})[0]

    def obey(self, agent: Any, text: str) -> Iterator[Shot]:
        """Yields each step of the agent's carrying out an order, and adds its end to `log`."""
        if len(text := " ".join(text.split())) > MAX_TEXT_LENGTH:
            raise ValueError(f"An order has at most {MAX_TEXT_LENGTH} characters.")
        # The paper's agents read punctuation, and have never met any.
        if not (plain := " ".join(words_of(text))):
            raise ValueError("Type an order or a question first.")
        # If the agent cannot hear it whole, it says so before anything has changed.
        _first_action(agent, {**self._observation, "text": plain})
        task = recognise(text, self.env)
        with self._lock:
            self._observation, _ = self.env.instruct(*task or ["free"], instruction=plain)
            turn = self._turn = self._turn + 1
            self.order, self.names = text, task[1:]
        self.log.append(f"You: {text}")
        restless = Restless(agent, details=True)
        state = restless.initial_state(1)
        for step in count(1):
            with self._lock:
                if turn != self._turn:
                    return
                seen = self._observation
                (action,), state = restless.act([seen], state)
                shot = shoot(self.env, seen, action, f"step {step}: {deed_of(action)}")
                self._observation, _, ended, is_late, info = self.env.step(action)
            yield shot
            if ended or is_late or action["text"] or (not task and step == _UNCHECKED_STEPS):
                break
        verdict = "right" if info["success"] else "out of time" if is_late else "wrong"
        checked = f"{task[0]}({', '.join(task[1:])}): {verdict}" if task else "not checked"
        self.log.append(f"Agent: {action['text'] or '(says nothing)'} [{step} steps; {checked}]")
        deed = deed_of(action) if action["text"] else f"{step} steps"
        yield self.look(agent, deed, info["success"] if task else None)


def _first_action(agent: Any, observation: dict[str, Any]) -> dict[str, Any]:
    return agent.act([observation], agent.initial_state(1), details=True)[0][0]


AGENTS = {
    "Ours": "agent_toyhouse",
    "The paper's": "agent_toyhouse_paper",
    "Silent": "agent_toyhouse_silent",
}
_LOADING, _MODELS = threading.Lock(), dict[str, Any]()


def shared(cls: Any, preset: str) -> Any:
    """Returns a preset's model, which is loaded when it is first wanted. Nothing may train it."""
    with _LOADING:
        if not is_loaded(preset):
            _MODELS[preset] = cls.from_preset(preset)
        return _MODELS[preset]


def is_loaded(preset: str) -> bool:
    """Says whether `shared` will answer at once."""
    return preset in _MODELS


@dataclass
class Visitor:
    """One open page.

    Attributes:
        lesson: The objects, frames and captions of the last lesson that was made.
        pupil, objects: The agent that was last taught, and the objects that it was taught.
    """

    lesson: Any = None
    pupil: Any = None
    objects: Any = None
    _folder: Any = None

    @cached_property
    def house(self) -> Conversation:
        """The visitor's house, which is drawn when it is first wanted."""
        return Conversation()

    def made_lesson(self) -> tuple[Any, np.ndarray, list[str]]:
        """Returns `lesson`, or raises if there is none yet."""
        if self.lesson is None:
            raise ValueError("Make the lesson first.")
        return self.lesson

    def file(self, name: str) -> Path:
        """Returns a place in a folder that goes when the visitor does."""
        self._folder = self._folder or tempfile.TemporaryDirectory()
        return Path(self._folder.name, name)
