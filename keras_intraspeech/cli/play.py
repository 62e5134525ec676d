"""`intraspeech play`."""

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
        raise ValueError(
            'The playground needs the play extra: pip install ".[play]", or make play.'
        )
    tell("Starting...")
    start_keras()
    from keras_intraspeech.playground import start_playground

    try:
        page, address = start_playground(port)
    except OSError as error:
        raise ValueError(
            f"Cannot listen on port {port or 7860}. Choose one with --port."
        ) from error
    say(f"Open {address} in a browser. Ctrl-C stops it.")
    page.block_thread()
