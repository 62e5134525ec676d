"""Each visitor's own house and state, and the models that all of them share."""

import tempfile
import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from keras_intraspeech.models import Agent
from keras_intraspeech.playground.conversation import Conversation
from keras_intraspeech.worlds.toyhouse.objects import ObjectSpec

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
class Run:
    """Work that another thread can watch and stop."""

    done: float = 0.0
    is_stopped: bool = False

    def check(self) -> None:
        """Raises if the work is to stop."""
        if self.is_stopped:
            raise InterruptedError("Stopped. The agent is as it was.")

    def reach(self, share: float) -> None:
        """Notes the share of the work that is done, or raises if it is to stop."""
        self.check()
        self.done = share


@dataclass
class Visitor:
    """One open page.

    Attributes:
        run: The Teach tab's latest lesson or trial.
        pupil, toys, lessons: The taught agent, its toys by name, and how many lessons it has had.
        programs: The text of each world's program.
        mission, drawn_for: The last map's world, number and toys, and its mission; and the text
            of the program that it was chosen to suit.
        film, frame: A function that draws each frame of its run, and the one that is shown.
    """

    run: Run = field(default_factory=Run)
    pupil: Any = None
    toys: dict[str, ObjectSpec] = field(default_factory=dict)
    lessons: int = 0
    programs: dict[str, str] = field(default_factory=dict)
    mission: tuple[Any, Any] = None, None
    drawn_for: str = ""
    film: list[Any] = field(default_factory=list)
    frame: int = 0
    _folder: Any = None

    @cached_property
    def house(self) -> Conversation:
        """The visitor's house, which is drawn when it is first wanted."""
        return Conversation()

    @property
    def agent(self) -> Agent:
        """The taught agent, or ours until there is one."""
        return shared(Agent, AGENTS["Ours"]) if self.pupil is None else self.pupil

    def file(self, name: str) -> Path:
        """Returns a place in a folder that goes when the visitor does."""
        self._folder = self._folder or tempfile.TemporaryDirectory()
        return Path(self._folder.name, name)
