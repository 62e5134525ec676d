"""`intraspeech teach`."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import ImageColumn, Json, Seed, TextColumn, path
from keras_intraspeech.cli.output import Stages, keras_verbosity, print_json, say
from keras_intraspeech.data.files import check_folder


def teach(
    lesson: Annotated[
        Path, typer.Argument(parser=path, metavar="DIR", help="A folder of captioned frames.")
    ],
    out: Annotated[
        Path, typer.Option(parser=path, metavar="DIR", help="The folder for the taught preset.")
    ],
    preset: Annotated[
        str, typer.Option(metavar="P", help="The agent: a name, a folder or hf://owner/repo.")
    ] = "agent_toyhouse",
    unlabeled: Annotated[
        Path | None,
        typer.Option(parser=path, metavar="DIR", help="A folder of frames without captions."),
    ] = None,
    words: Annotated[
        list[str] | None,
        typer.Option("--word", metavar="W", help="A name to learn; by default every new noun."),
    ] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    seed: Seed = 0,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Train for this many steps.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Teach an agent the new words in a folder of captioned frames."""
    from keras_intraspeech.data import images_in, read_lesson

    # Keras takes seconds to load, so bad input is refused first.
    with Stages() as stages:
        stages.start("Reading the lesson")
        captioned = read_lesson(lesson, image_column, text_column)
    if unlabeled is not None:
        images_in(unlabeled)
    check_folder(out)
    find_preset(preset, "Agent")
    start_keras()
    from keras_intraspeech.recipes import teaching

    with redirect_stdout(sys.stderr):
        taught = teaching.teach(
            captioned,
            preset,
            out,
            unlabeled,
            words=words or None,
            seed=seed,
            steps=steps,
            verbose=keras_verbosity(),
        )
    if as_json:
        print_json({"words": taught.words, "preset": str(taught.preset)})
        return
    say(f"New word{'s' * (len(taught.words) > 1)}: {', '.join(taught.words)}")
    say(f"Saved the preset to {taught.preset}")
    _suggest(out, taught.words[0])


def _suggest(out: Path, word: str) -> None:
    from keras_intraspeech.worlds.toyhouse import FURNITURE, HELD_OUT, KINDS

    # A bare name could be taken for a built-in preset, a baseline or an option.
    folder = str(out) if out.is_absolute() else f"./{out}"
    command = ["intraspeech", "evaluate", folder, "--task", "lift", "--target", word]
    if word in (*KINDS, *HELD_OUT, *FURNITURE):
        say("Try it:")
    else:
        say("Try it, with the file of objects that the lesson was rendered from:")
        command += ["--objects", "toys.json"]
    say(f"  {shlex.join(command)}")
