"""`intraspeech render`, which makes a lesson, and `teach`."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import ImageColumn, Json, Objects, Rooms, Seed, TextColumn, path
from keras_intraspeech.cli.output import Stages, keras_verbosity, print_json, say, tell
from keras_intraspeech.files import check_folder


def render(
    count: Annotated[
        int,
        typer.Option(
            metavar="N", help="Frames; with --show, for each kind. At most 1,000,000 in all."
        ),
    ],
    out: Annotated[Path, typer.Option(parser=path, metavar="DIR", help="A new or empty folder.")],
    objects: Objects = None,
    show: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Frames that show and name this kind. Repeatable."),
    ] = None,
    no_captions: Annotated[
        bool, typer.Option("--no-captions", help="Random views, and no metadata.jsonl.")
    ] = False,
    seed: Seed = 0,
    rooms: Rooms = None,
    as_json: Json = False,
) -> None:
    """Write Toyhouse frames and their captions to a folder."""
    from keras_intraspeech.experience.frames import METADATA, FrameFolder
    from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

    env = ToyhouseEnv(rooms, objects)
    frames = FrameFolder(env, out, count, show or (), not no_captions, seed)
    if env.setting.extra and not (show or no_captions):
        tell("Captioned frames leave out your own toys, unless you name them with --show.")
    with Stages() as stages:
        stages.start("Rendering", frames.total)
        frames.write(stages.advance)
    if as_json:
        metadata = None if no_captions else str(out / METADATA)
        print_json({"folder": str(out), "frames": frames.total, "metadata": metadata})
    else:
        files = f"{frames.total:,} frame{'s' * (frames.total > 1)}"
        say(f"Wrote {files}{'' if no_captions else f' and {METADATA}'} to {out}")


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
    from keras_intraspeech.workflows import teaching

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
