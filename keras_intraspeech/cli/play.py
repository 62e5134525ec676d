"""`intraspeech play`."""

import os
import threading
from importlib.util import find_spec
from typing import Annotated

import typer

from keras_intraspeech.cli.loading import start_keras
from keras_intraspeech.cli.output import say, tell


def play(
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="N", help="By default the first free from 7860."),
    ] = None,
) -> None:
    """Serve the playground, to a browser on this machine."""
    if find_spec("gradio") is None:
        raise ValueError("The playground needs Gradio: install this package with its [play] extra.")
    tell("Starting...")
    os.environ.setdefault("HF_HUB_OFFLINE", "1")
    start_keras()
    from keras_intraspeech.playground import start_playground

    try:
        page, address = start_playground(port)
    except OSError as error:
        raise ValueError(f"Try another --port. {str(error).split('. ')[0]}.") from error
    say(f"Open {address} in a browser. Ctrl-C stops it.")
    try:
        threading.Event().wait()
    finally:
        page.close(verbose=False)
