"""The options of `train` and `study` that say where and how to compute."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from keras_intraspeech.cli.interrupts import interrupts_end_the_process
from keras_intraspeech.cli.loading import start_keras
from keras_intraspeech.cli.output import tell
from keras_intraspeech.data.processes import in_any_process
from keras_intraspeech.distribution import FORMS, distribute, parse_devices
from keras_intraspeech.names import resolve

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed

_MINUTES_TO_JOIN = 4


def _devices(text: str) -> str:
    parse_devices(text)
    return text


def _precision(text: str) -> str:
    return resolve(text, ("auto", "float32", "bfloat16"), "precision")


Devices = Annotated[str, typer.Option(callback=_devices, metavar="D", help=f"Train on {FORMS}.")]
Precision = Annotated[
    str,
    typer.Option(callback=_precision, metavar="P", help="float32, bfloat16, or auto: the faster."),
]
Xla = Annotated[
    bool | None,
    typer.Option("--xla/--no-xla", help="Compile steps with XLA; by default where that is faster."),
]


@contextmanager
def computing(devices: str, precision: str, xla: bool | None) -> Iterator["Speed"]:
    """Starts Keras on the devices, and yields the settings for them."""
    start_keras("keras")
    with ExitStack() as stack:
        if parse_devices(devices).addresses:
            stack.enter_context(_stdout_to_stderr())
            with interrupts_end_the_process(), _deadline():
                stack.enter_context(distribute(devices))
                in_any_process(False)
        else:
            stack.enter_context(distribute(devices))
        start_keras()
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
