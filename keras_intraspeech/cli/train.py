"""`intraspeech train` and `study`."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import (
    Devices,
    ImageColumn,
    Json,
    MaxMinutes,
    Overwrite,
    Precision,
    Seed,
    TextColumn,
    Xla,
    computing,
    option,
)
from keras_intraspeech.cli.output import (
    Stages,
    keras_verbosity,
    print_json,
    print_table,
    say,
    tell,
    warn,
)
from keras_intraspeech.files import check_folder

_OWN = "captioner"


def train(
    recipe: Annotated[
        str | None,
        typer.Argument(
            metavar="RECIPE", help="The preset to rebuild, or 'captioner' for your own images."
        ),
    ] = None,
    out: Annotated[Path | None, option("DIR", "The folder that becomes the preset.")] = None,
    captions: Annotated[Path | None, option("FILE", "captioner: your captions.")] = None,
    images: Annotated[
        Path | None, option("DIR", "captioner: their images, among any others.")
    ] = None,
    unlabeled: Annotated[
        Path | None, option("DIR", "captioner: more images without captions.")
    ] = None,
    tower: Annotated[str | None, option("T", "captioner: hf://owner/repo, or resnet.")] = None,
    preset: Annotated[str | None, option("P", "captioner: an existing one to start from.")] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    seed: Seed = 0,
    changes: Annotated[
        list[str] | None, option("KEY=VALUE", "Change a setting. Repeatable.", "--set")
    ] = None,
    max_minutes: MaxMinutes = None,
    devices: Devices = "one",
    precision: Precision = "auto",
    xla: Xla = None,
    overwrite: Overwrite = False,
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
        _print_settings(recipe, preset, as_json)
        return
    if out is None:
        raise ValueError("Say where the preset goes, with --out DIR.")
    check_folder(out)
    options: dict[str, Any] = dict(seed=seed, overrides=overrides, max_minutes=max_minutes)
    options |= dict(verbose=keras_verbosity(), overwrite=overwrite)
    started = computing(devices, precision, xla)
    with redirect_stdout(sys.stderr):
        if recipe == _OWN:
            result = _train_own(out, started, **own, **options)
        else:
            with started as speed:
                result = recipes.train(recipe, out, **options, speed=speed)
    if as_json:
        folder = str(result.preset)
        print_json({"finished": result.finished, "preset": folder, "scores": result.scores})
    elif result.finished:
        if recipe == _OWN:
            _print_comparison(result.scores)
        elif result.scores:
            print_table(["Figure", "Value"], _flattened(result.scores))
            say()
        say(f"The preset is in {result.preset}")
    if not result.finished:
        (tell if as_json else say)("Not finished. Run the same command again, and it resumes.")


def _train_own(
    out: Path,
    started: AbstractContextManager[Any],
    captions: Path | None,
    images: Path | None,
    unlabeled: Path | None,
    tower: str | None,
    preset: str | None,
    image_column: str | None,
    text_column: str | None,
    seed: int,
    overrides: dict[str, str],
    **options: Any,
) -> Any:
    """Does what `kis.train_captioner` does, but starts Keras only once the input is checked."""
    from keras_intraspeech.workflows.own_captioner import check_request, read_collection, train_on

    def caution(message: str) -> None:
        warn(f"Warning: {message}")

    if captions is None:
        raise ValueError("Say where the captions are, with --captions FILE.")
    settings = check_request(out, tower, preset, overrides)
    start = None if preset is None else find_preset(preset, "Captioner")[0]
    columns = image_column, text_column
    with Stages("Reading the captions and the images"):
        collection = read_collection(captions, images, unlabeled, *columns, seed, caution)
    with started as speed:
        return train_on(
            collection, out, settings, start, seed, warn=caution, speed=speed, **options
        )


def _print_comparison(scores: dict[str, Any]) -> None:
    from keras_intraspeech.recipes.photo_settings import score_table

    print_table(*score_table(scores, scores["kept"]))
    say()
    say(
        "Training images: {train:,}, with {captions:,} captions. Unlabeled: {unlabeled:,}. "
        "Scored for validation: {validation:,}.".format(**scores["images"])
    )


def _parse_change(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise ValueError(f"--set takes KEY=VALUE, not {text!r}. --settings lists the keys.")
    return key.strip(), value


def _print_settings(recipe: str, preset: str | None, as_json: bool) -> None:
    from keras_intraspeech import recipes
    from keras_intraspeech.recipes.photo_settings import FINE_TUNING, PhotoSettings

    if recipe == _OWN:
        settings = asdict(PhotoSettings() if preset is None else FINE_TUNING)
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


def study(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The study.")] = None,
    out: Annotated[
        Path | None, option("DIR", "By default 'study', or with --quick 'study-quick'.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="The same code in minutes; the figures mean nothing.")
    ] = False,
    arm: Annotated[list[str] | None, option("A", "Run only this arm. Repeatable.")] = None,
    seed: Annotated[list[int] | None, option("S", "Run only this seed. Repeatable.", min=0)] = None,
    merge: Annotated[
        list[Path] | None, option("FILE", "Add another job's results. Repeatable.")
    ] = None,
    max_minutes: MaxMinutes = None,
    devices: Devices = "one",
    precision: Precision = "auto",
    xla: Xla = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a grid of trainings, and write its figures and plot. Run again, it resumes."""
    from keras_intraspeech import studies
    from keras_intraspeech.studies.design import CAVEAT

    if name is None:
        raise ValueError(f"Name a study. Choose from: {', '.join(studies.STUDIES)}.")
    design = studies.find_study(name, quick)
    out = out or Path("study-quick" if quick else "study")
    asked: dict[str, Any] = dict(arms=arm or (), seeds=seed or (), merge=merge or ())
    asked["overwrite"] = overwrite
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
