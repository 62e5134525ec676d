"""The options of `train` and `study` that say where and how to compute."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from keras_intraspeech.cli.loading import start_keras
from keras_intraspeech.distribution import FORMS, distribute, parse_devices
from keras_intraspeech.names import resolve

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed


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
    with distribute(devices):
        start_keras()
        from keras_intraspeech.training import choose_speed

        yield choose_speed(precision, xla)
