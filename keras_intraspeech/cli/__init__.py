"""The `intraspeech` command: the list of its parts, and how errors reach the user.

A command imports what it needs when it runs, so that `--help` answers at once.
"""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from keras_intraspeech import __version__
from keras_intraspeech.cli import caption, demo, evaluate, presets, run, train
from keras_intraspeech.cli.loading import interrupts_never_lost
from keras_intraspeech.cli.output import say, tell

COMMANDS = (
    demo.demo,
    demo.play,
    presets.presets,
    caption.caption,
    demo.imagine,
    train.render,
    train.train,
    train.teach,
    run.run,
    evaluate.evaluate,
    caption.inspect,
    caption.score,
    presets.publish,
    presets.export,
    train.study,
)

# Rich's boxes would break a path in a message across lines.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"keras-intraspeech {__version__}")
        raise typer.Exit


@app.callback()
def _intraspeech(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Agents that learn to act on new objects by learning to talk about them."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command line, by default the process's own, and exits.

    The library reports bad input as a `ValueError` or an `OSError`, and those become one message
    and status 2. Typer already ends quietly on Ctrl-C and on a closed pipe.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interrupts_never_lost():
            app(arguments, prog_name="intraspeech")
    except (OSError, ValueError) as error:
        tell(*f"Error: {error}".split("\n"))
        sys.exit(2)
