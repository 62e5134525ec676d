"""What the tabs have in common: each visitor's own state, the shared models, and the wiring."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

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


Changes = Iterator[dict[Any, Any]]
"""What a handler yields: new values, by component."""


def message_box(label: str, name: str) -> gr.Textbox:
    """Returns a place for messages. A text box shows any text as it is, and never as markup."""
    return gr.Textbox(label=label, interactive=False, elem_id=name, max_lines=12)


def picture_box(label: str | None = None, **options: Any) -> gr.Image:
    """Returns a place for a picture, which can be downloaded and not changed."""
    options = {"label": label, "show_label": label is not None, **options}
    return gr.Image(interactive=False, buttons=["download"], **options)


def wire(
    events: Sequence[Any],
    handler: Callable[..., Changes],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    message: gr.Textbox,
    **options: Any,
) -> Any:
    """Runs `handler` on each event, and shows a `ValueError` or an `OSError` in `message`."""

    def guarded(*values: Any) -> Changes:
        try:
            yield from handler(*values)
        except (ValueError, OSError) as error:
            yield {message: str(error)}

    options = {"show_progress": "hidden", "concurrency_limit": 4, **options}
    return gr.on(events, guarded, inputs, [*outputs, message], api_visibility="private", **options)
