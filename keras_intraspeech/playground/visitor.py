"""What the page keeps for each visitor, and the models that all of them share."""

import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_intraspeech.playground.house import House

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

    house: House | None = None
    lesson: Any = None
    pupil: Any = None
    objects: Any = None
    _folder: Any = None

    def file(self, name: str) -> Path:
        """Returns a place in a folder that goes when the visitor does."""
        self._folder = self._folder or tempfile.TemporaryDirectory()
        return Path(self._folder.name, name)
