"""What the tabs share: boxes for messages and pictures, and the wiring of events."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gradio as gr

Changes = Iterator[dict[Any, Any]]
"""What a handler yields: new values, by component."""


def message_box(label: str, name: str, **options: Any) -> gr.Textbox:
    """Returns a place for messages. A text box shows any text as it is, and never as markup."""
    return gr.Textbox(label=label, interactive=False, elem_id=name, **{"max_lines": 12, **options})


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
