"""Options that several commands share."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keras_intraspeech.checks import resolve
from keras_intraspeech.cli.loading import importing_keras, interrupts_end_the_process, start_keras
from keras_intraspeech.cli.output import tell
from keras_intraspeech.distribution import FORMS, distribute, parse_devices

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed


MAX_EPISODES = 10_000
_MINUTES_TO_JOIN = 4


def path(text: str) -> Path:
    """Parses a path. An unset shell variable must not come to mean the current folder."""
    if not text:
        raise typer.BadParameter("The path is empty.")
    try:
        return Path(text).expanduser()
    except RuntimeError:  # A name that starts with "~" and is no user's home.
        return Path(text)


def option(metavar: str, help: str, *names: str, **more: Any) -> Any:
    """Declares an option that takes a value. One that is shown as FILE or DIR takes a path."""
    parser = path if metavar in ("FILE", "DIR") else None
    return typer.Option(*names, metavar=metavar, help=help, parser=parser, **more)


def _not_nan(minutes: float | None) -> float | None:
    if minutes is not None and math.isnan(minutes):
        raise ValueError("--max-minutes must be a number, not nan.")
    return minutes


def _devices(text: str) -> str:
    parse_devices(text)
    return text


def _precision(text: str) -> str:
    return resolve(text, ("auto", "float32", "bfloat16"), "precision")


Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what is there, even a model or another's file.")
]
Preset = Annotated[str, option("P", "A name, a folder or hf://owner/repo.")]
Seed = Annotated[int, option("S", "The same seed gives the same result.", min=0)]
Rooms = Annotated[int | None, option("N", "Rooms; by default as few as will do.", min=1, max=3)]
Objects = Annotated[Path | None, option("FILE", "More kinds of toy, as JSON.")]
ImageColumn = Annotated[str | None, option("NAME", "The caption file's column of image names.")]
TextColumn = Annotated[str | None, option("NAME", "The caption file's column of captions.")]
Split = Annotated[str | None, option("NAME", "The caption file's split to score on.")]
Sampler = Annotated[
    str | None, option("NAME", "greedy, beam, random, top_k or top_p; by default the preset's.")
]
MaxMinutes = Annotated[
    float | None,
    option("M", "Pause at the first checkpoint after this long.", min=0, callback=_not_nan),
]
Devices = Annotated[str, option("D", f"Train on {FORMS}.", callback=_devices)]
Precision = Annotated[
    str, option("P", "float32, bfloat16, or auto: the faster.", callback=_precision)
]
Xla = Annotated[
    bool | None,
    typer.Option("--xla/--no-xla", help="Compile steps with XLA; by default where that is faster."),
]


@contextmanager
def computing(devices: str, precision: str, xla: bool | None) -> Iterator["Speed"]:
    """Starts Keras on the devices, and yields the settings for them."""
    from keras_intraspeech.distribution.spread import in_any_process

    start_keras()
    with ExitStack() as stack:
        if parse_devices(devices).addresses:
            stack.enter_context(_stdout_to_stderr())
            with interrupts_end_the_process(), _deadline():
                stack.enter_context(distribute(devices))
                in_any_process(False)
        else:
            stack.enter_context(distribute(devices))
        with importing_keras():
            from keras_intraspeech.training import choose_speed
        yield choose_speed(precision, xla)


@contextmanager
def _deadline() -> Iterator[None]:
    """Neither backend can be interrupted while it waits for the other processes."""

    def give_up() -> None:
        tell("Error: The other processes did not join. Start one at each of the addresses.")
        os._exit(2)

    tell(f"Waiting up to {_MINUTES_TO_JOIN} minutes for the other processes...")
    (timer := threading.Timer(60 * _MINUTES_TO_JOIN, give_up)).start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """JAX's library for collectives writes to the descriptor itself, which would spoil `--json`."""
    with open(os.dup(1), "wb") as real:
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 1)
