"""Options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

MAX_EPISODES = 10_000


def path(text: str) -> Path:
    """Parses a path. An unset shell variable must not come to mean the current folder."""
    if not text:
        raise typer.BadParameter("The path is empty.")
    try:
        return Path(text).expanduser()
    except RuntimeError:  # A name that starts with "~" and is no user's home.
        return Path(text)


def _not_nan(minutes: float | None) -> float | None:
    if minutes is not None and math.isnan(minutes):
        raise ValueError("--max-minutes must be a number, not nan.")
    return minutes


MaxMinutes = Annotated[
    float | None,
    typer.Option(
        min=0, callback=_not_nan, metavar="M", help="Pause at the first checkpoint after this long."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Seed = Annotated[int, typer.Option(min=0, metavar="S", help="The same seed gives the same result.")]
Rooms = Annotated[
    int | None, typer.Option(min=1, max=3, metavar="N", help="Rooms; by default as few as will do.")
]
Objects = Annotated[
    Path | None, typer.Option(parser=path, metavar="FILE", help="More kinds of toy, as JSON.")
]
ImageColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The caption file's column of image names.")
]
TextColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The caption file's column of captions.")
]
Sampler = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="greedy, beam, random, top_k or top_p; by default the preset's."
    ),
]
Split = Annotated[
    str | None, typer.Option(metavar="NAME", help="The caption file's split to score on.")
]


def given_flags(**options: Any) -> str:
    """Names the options that were given, as "--this or --that"."""
    given = (name for name, value in options.items() if value is not None)
    return " or ".join(f"--{name.replace('_', '-')}" for name in given)
