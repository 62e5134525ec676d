"""`intraspeech train`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.loading import start_keras
from keras_intraspeech.cli.options import Json, MaxMinutes, Seed, path
from keras_intraspeech.cli.output import print_json, print_table, say, tell
from keras_intraspeech.data.files import check_folder
from keras_intraspeech.names import unknown_name


def train(
    recipe: Annotated[
        str | None,
        typer.Argument(metavar="RECIPE", help="The preset to rebuild."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(parser=path, metavar="DIR", help="The folder that becomes the preset."),
    ] = None,
    seed: Seed = 0,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable."),
    ] = None,
    max_minutes: MaxMinutes = None,
    settings: Annotated[
        bool, typer.Option("--settings", help="List the recipe's settings, and train nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Rebuild a preset from its recipe. Run again, it resumes."""
    from keras_intraspeech import recipes

    if recipe is None:
        raise ValueError(f"Name a recipe. Choose from: {', '.join(recipes.RECIPES)}.")
    if recipe not in recipes.RECIPES:
        raise unknown_name("recipe", recipe, recipes.RECIPES)
    overrides = dict(map(_parse_change, changes or ()))
    if settings:
        start_keras()
        _print_settings(recipes.default_settings(recipe), as_json)
        return
    if out is None:
        raise ValueError("Say where the preset goes, with --out DIR.")
    check_folder(out)
    start_keras()
    with redirect_stdout(sys.stderr):
        result = recipes.train(
            recipe,
            out,
            seed=seed,
            overrides=overrides,
            max_minutes=max_minutes,
            # In a log file, Keras's bar would be a line for every step.
            verbose=1 if sys.stderr.isatty() else 2,
        )
    if as_json:
        preset = str(result.preset)
        print_json({"finished": result.finished, "preset": preset, "scores": result.scores})
    elif result.finished:
        if result.scores:
            print_table(["Figure", "Value"], _flattened(result.scores))
            say()
        say(f"Saved the preset to {result.preset}")
    if not result.finished:
        (tell if as_json else say)("Not finished. Run the same command again, and it resumes.")


def _parse_change(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise ValueError(f"--set takes KEY=VALUE, not {text!r}. --settings lists the keys.")
    return key.strip(), value


def _print_settings(settings: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(settings)
    else:
        print_table(["Setting", "Default"], settings.items())


def _flattened(scores: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in scores.items():
        match value:
            case {"value": share, "low": low, "high": high} | {
                "success_rate": share,
                "low": low,
                "high": high,
            }:
                yield prefix + name, f"{share:.2f} ({low:.2f} to {high:.2f})"
            case dict():
                yield from _flattened(value, f"{prefix}{name} ")
            case _:
                yield prefix + name, f"{value:.4g}" if isinstance(value, float) else value
