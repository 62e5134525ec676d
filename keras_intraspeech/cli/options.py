"""Options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.checks import resolve
from keras_intraspeech.distribution import FORMS, parse_devices

MAX_EPISODES = 10_000


def _path(text: str) -> Path:
    """Parses a path. An unset shell variable must not come to mean the current folder."""
    if not text:
        raise typer.BadParameter("The path is empty.")
    try:
        return Path(text).expanduser()
    except RuntimeError:  # A name that starts with "~" and is no user's home.
        return Path(text)


def option(metavar: str, help: str, *names: str, **more: Any) -> Any:
    """Declares an option that takes a value. One that is shown as FILE or DIR takes a path."""
    parser = _path if metavar in ("FILE", "DIR") else None
    return typer.Option(*names, metavar=metavar, help=help, parser=parser, **more)


def argument(metavar: str, help: str) -> Any:
    """Declares an argument. One that is shown as FILE, DIR or PATH... takes a path."""
    parser = _path if metavar in ("FILE", "DIR", "PATH...") else None
    return typer.Argument(metavar=metavar, help=help, parser=parser)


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
Objects = Annotated[
    Path | None, option("FILE", "More kinds of toy, as JSON, or one glTF, GLB, OBJ or STL mesh.")
]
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
