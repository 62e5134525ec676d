"""`intraspeech render`, which makes a lesson, and `teach`."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.loading import find_preset, importing_keras
from keras_intraspeech.cli.options import (
    ImageColumn,
    Json,
    Objects,
    Overwrite,
    Preset,
    Rooms,
    Seed,
    TextColumn,
    option,
    path,
)
from keras_intraspeech.cli.output import Stages, keras_verbosity, plural, print_json, say, tell


def render(
    count: Annotated[
        int, option("N", "Frames; with --show, for each kind. At most 1,000,000 in all.")
    ],
    out: Annotated[Path, option("DIR", "A new or empty folder, or one that it wrote before.")],
    objects: Objects = None,
    show: Annotated[
        list[str] | None, option("KIND", "Frames that show and name this kind. Repeatable.")
    ] = None,
    no_captions: Annotated[
        bool, typer.Option("--no-captions", help="Random views, and no metadata.jsonl.")
    ] = False,
    seed: Seed = 0,
    rooms: Rooms = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write Toyhouse frames and their captions to a folder."""
    from keras_intraspeech.experience.frames import METADATA, FrameFolder
    from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

    env = ToyhouseEnv(rooms, objects)
    frames = FrameFolder(env, out, count, show or (), not no_captions, seed, overwrite)
    if env.setting.extra and not (show or no_captions):
        tell("Captioned frames leave out your own toys, unless you name them with --show.")
    with Stages("Rendering", frames.total) as stages:
        frames.write(stages.advance)
    if as_json:
        metadata = None if no_captions else str(out / METADATA)
        print_json({"folder": str(out), "frames": frames.total, "metadata": metadata})
    else:
        files = plural(frames.total, "frame")
        say(f"Wrote {files}{'' if no_captions else f' and {METADATA}'} to {out}")


def teach(
    lesson: Annotated[
        Path, typer.Argument(parser=path, metavar="DIR", help="A folder of captioned frames.")
    ],
    out: Annotated[Path, option("DIR", "A new folder for the taught preset.")],
    preset: Preset = "agent_toyhouse",
    unlabeled: Annotated[Path | None, option("DIR", "A folder of frames without captions.")] = None,
    words: Annotated[
        list[str] | None, option("W", "A name to learn; by default every new noun.", "--word")
    ] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    seed: Seed = 0,
    steps: Annotated[int | None, option("N", "Train for this many steps.", min=1)] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Teach an agent the new words in a folder of captioned frames.

    To add a second lesson, give the first one's folder as --preset, and a new one as --out.
    """
    from keras_intraspeech.data import images_in, read_lesson
    from keras_intraspeech.workflows.lessons import check_taught_folder

    # Keras takes seconds to load, so bad input is refused first.
    check_taught_folder(out, overwrite)
    with Stages("Reading the lesson"):
        captioned = read_lesson(lesson, image_column, text_column)
    if unlabeled is not None:
        images_in(unlabeled)
    find_preset(preset, "Agent")
    with importing_keras():
        from keras_intraspeech.workflows import teaching
    options: dict[str, Any] = dict(words=words or None, seed=seed, steps=steps, overwrite=overwrite)
    with redirect_stdout(sys.stderr):
        taught = teaching.teach(
            captioned, preset, out, unlabeled, **options, verbose=keras_verbosity()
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
