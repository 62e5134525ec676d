"""`intraspeech render`."""

from pathlib import Path
from typing import Annotated

import typer

from keras_intraspeech.cli.options import Json, Objects, Rooms, Seed, path
from keras_intraspeech.cli.output import Stages, print_json, say, tell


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
    from keras_intraspeech.experience.folders import METADATA, FrameFolder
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
