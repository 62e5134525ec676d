"""`intraspeech train`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.devices import Devices, Precision, Xla, computing
from keras_intraspeech.cli.loading import start_keras
from keras_intraspeech.cli.options import ImageColumn, Json, MaxMinutes, Seed, TextColumn, path
from keras_intraspeech.cli.output import keras_verbosity, print_json, print_table, say, tell
from keras_intraspeech.cli.train_own import print_comparison, train_own
from keras_intraspeech.data.files import check_folder
from keras_intraspeech.names import unknown_name

_OWN = "captioner"


def train(
    recipe: Annotated[
        str | None,
        typer.Argument(
            metavar="RECIPE", help="The preset to rebuild, or 'captioner' for your own images."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(parser=path, metavar="DIR", help="The folder that becomes the preset."),
    ] = None,
    captions: Annotated[
        Path | None, typer.Option(parser=path, metavar="FILE", help="captioner: your captions.")
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(parser=path, metavar="DIR", help="captioner: their images, among any others."),
    ] = None,
    unlabeled: Annotated[
        Path | None,
        typer.Option(parser=path, metavar="DIR", help="captioner: more images without captions."),
    ] = None,
    tower: Annotated[
        str | None, typer.Option(metavar="T", help="captioner: hf://owner/repo, or resnet.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="P", help="captioner: an existing one to start from.")
    ] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    seed: Seed = 0,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable."),
    ] = None,
    max_minutes: MaxMinutes = None,
    devices: Devices = "one",
    precision: Precision = "auto",
    xla: Xla = None,
    settings: Annotated[
        bool, typer.Option("--settings", help="List the recipe's settings, and train nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Rebuild a preset, or train a captioner for your own images. Run again, it resumes."""
    from keras_intraspeech import recipes

    names = (_OWN, *recipes.RECIPES)
    if recipe is None:
        raise ValueError(f"Name a recipe. Choose from: {', '.join(names)}.")
    if recipe not in names:
        raise unknown_name("recipe", recipe, names)
    overrides = dict(map(_parse_change, changes or ()))
    own: dict[str, Any] = dict(captions=captions, images=images, unlabeled=unlabeled, tower=tower)
    own |= dict(preset=preset, image_column=image_column, text_column=text_column)
    if recipe != _OWN and (given := [key for key, value in own.items() if value is not None]):
        raise ValueError(f"--{given[0].replace('_', '-')} is for `train {_OWN}`, not for {recipe}.")
    if settings:
        _print_settings(recipe, as_json)
        return
    if out is None:
        raise ValueError("Say where the preset goes, with --out DIR.")
    check_folder(out)
    options: dict[str, Any] = dict(seed=seed, overrides=overrides, max_minutes=max_minutes)
    options["verbose"] = keras_verbosity()
    started = computing(devices, precision, xla)
    with redirect_stdout(sys.stderr):
        if recipe == _OWN:
            result = train_own(out, started, **own, **options)
        else:
            with started as speed:
                result = recipes.train(recipe, out, **options, speed=speed)
    if as_json:
        folder = str(result.preset)
        print_json({"finished": result.finished, "preset": folder, "scores": result.scores})
    elif result.finished:
        if recipe == _OWN:
            print_comparison(result.scores)
        elif result.scores:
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


def _print_settings(recipe: str, as_json: bool) -> None:
    from keras_intraspeech import recipes
    from keras_intraspeech.recipes.photo_settings import PhotoSettings

    if recipe == _OWN:
        settings = asdict(PhotoSettings())
    else:
        start_keras()
        settings = recipes.default_settings(recipe)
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
