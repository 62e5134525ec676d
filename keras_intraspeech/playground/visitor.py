"""Each visitor's own house and state, and the models that all of them share."""

import tempfile
import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.playground.conversation import Conversation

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
        programs: The text of each world's program.
        mission, drawn_for: The last map's world, number and toys, and its mission; and the text
            of the program that it was chosen to suit.
        film, frame: A function that draws each frame of its run, and the one that is shown.
    """

    lesson: Any = None
    pupil: Any = None
    objects: Any = None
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

    def made_lesson(self) -> tuple[Any, np.ndarray, list[str]]:
        """Returns `lesson`, or raises if there is none yet."""
        if self.lesson is None:
            raise ValueError("Make the lesson first.")
        return self.lesson

    def file(self, name: str) -> Path:
        """Returns a place in a folder that goes when the visitor does."""
        self._folder = self._folder or tempfile.TemporaryDirectory()
        return Path(self._folder.name, name)
