"""`intraspeech study`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.devices import Devices, Precision, Xla, computing
from keras_intraspeech.cli.options import Json, MaxMinutes, path
from keras_intraspeech.cli.output import keras_verbosity, print_json, print_table, say, tell


def study(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The study.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            parser=path, metavar="DIR", help="By default 'study', or with --quick 'study-quick'."
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="The same code in minutes; the figures mean nothing.")
    ] = False,
    arm: Annotated[
        list[str] | None, typer.Option(metavar="A", help="Run only this arm. Repeatable.")
    ] = None,
    seed: Annotated[
        list[int] | None, typer.Option(min=0, metavar="S", help="Run only this seed. Repeatable.")
    ] = None,
    merge: Annotated[
        list[Path] | None,
        typer.Option(parser=path, metavar="FILE", help="Add another job's results. Repeatable."),
    ] = None,
    max_minutes: MaxMinutes = None,
    devices: Devices = "one",
    precision: Precision = "auto",
    xla: Xla = None,
    as_json: Json = False,
) -> None:
    """Run a grid of trainings, and write its figures and plot. Run again, it resumes."""
    from keras_intraspeech import studies
    from keras_intraspeech.studies.quick import CAVEAT

    if name is None:
        raise ValueError(f"Name a study. Choose from: {', '.join(studies.STUDIES)}.")
    design = studies.find_study(name, quick)
    out = out or Path("study-quick" if quick else "study")
    asked: dict[str, Any] = dict(arms=arm or (), seeds=seed or (), merge=merge or ())
    # A first pass refuses bad input, and finds finished work, before Keras is loaded.
    results, remaining = studies.run_study(design, out, **asked, max_minutes=0)
    if remaining and max_minutes != 0:
        with redirect_stdout(sys.stderr), computing(devices, precision, xla) as speed:
            verbose = keras_verbosity()
            results, remaining = studies.run_study(
                design, out, **asked, max_minutes=max_minutes, verbose=verbose, speed=speed
            )
    if as_json:
        print_json(results)
    elif results["runs"]:
        rows = (
            (arm, figure, "{mean:.3f} ({low:.3f} to {high:.3f})".format(**x), len(x["values"]))
            for arm, figures in results["arms"].items()
            for figure, x in figures.items()
        )
        print_table(["Arm", "Figure", "Mean (range of the seeds)", "Seeds"], rows)
        if conclusions := list(_conclusions(design.conclude(results["arms"]))):
            say()
            print_table(["Conclusion", "Value"], conclusions)
        say()
        say(f"The results are in {out / design.name}.json, and the plot beside them.")
        if quick:
            say(CAVEAT)
    if remaining:
        tell(f"Runs left: {len(remaining)}. Run the same command again, and it resumes.")


def _conclusions(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields a row for each number or range. One whose arms have not run is left out."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _conclusions(value, f"{prefix}{name}: ")
        elif None not in (ends := value if isinstance(value, list) else [value]):
            yield prefix + name, " to ".join(f"{end:.3f}" for end in ends)
