"""`intraspeech train`, `teach` and `study`, and `render`, which makes frames to train on."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import keras_intraspeech as kis
from keras_intraspeech.checks import unknown_name
from keras_intraspeech.cli.loading import (
    computing,
    find_preset,
    importing_keras,
    objects_of,
    start_keras,
)
from keras_intraspeech.cli.options import (
    Devices,
    ImageColumn,
    Json,
    MaxMinutes,
    Objects,
    Overwrite,
    Precision,
    Preset,
    Rooms,
    Seed,
    TextColumn,
    Xla,
    argument,
    option,
)
from keras_intraspeech.cli.output import (
    keras_verbosity,
    plural,
    print_json,
    print_result,
    print_table,
    say,
    stage,
    tell,
)
from keras_intraspeech.files import check_folder

_OWN = "captioner"


def train(
    recipe: Annotated[
        str | None, argument("RECIPE", "The preset to rebuild, or 'captioner' for your own images.")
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
    names = (_OWN, *kis.recipes.RECIPES)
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
    with ExitStack() as stack:
        start = partial(stack.enter_context, computing(devices, precision, xla))
        if recipe != _OWN:
            result = kis.recipes.train(recipe, out, **options, speed=start())
        elif captions is None:
            raise ValueError("Say where the captions are, with --captions FILE.")
        else:
            own["preset"] = None if preset is None else find_preset(preset, "Captioner")[0]
            options["warn"] = lambda message: tell(f"Warning: {message}")
            tell("Reading the captions and the images...")
            result = kis.train_captioner(out=out, **own, **options, speed=start)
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
    from keras_intraspeech.recipes.photo_settings import FINE_TUNING, PhotoSettings

    if recipe == _OWN:
        settings = asdict(PhotoSettings() if preset is None else FINE_TUNING)
    else:
        start_keras()
        settings = kis.recipes.default_settings(recipe)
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
    with stage("Rendering", frames.total) as advance:
        frames.write(advance)
    metadata = None if no_captions else str(out / METADATA)
    files = plural(frames.total, "frame") + ("" if no_captions else f" and {METADATA}")
    document = {"folder": str(out), "frames": frames.total, "metadata": metadata}
    print_result(as_json, document, f"Wrote {files} to {out}")


def teach(
    lesson: Annotated[Path, argument("DIR", "A folder of captioned frames.")],
    out: Annotated[Path, option("DIR", "A new folder for the taught preset.")],
    preset: Preset = "agent_toyhouse",
    unlabeled: Annotated[Path | None, option("DIR", "More frames of the agent's world.")] = None,
    objects: Annotated[
        Path | None, option("FILE", "Definitions to keep; by default those that `render` left.")
    ] = None,
    words: Annotated[
        list[str] | None, option("W", "A name to learn; by default every new noun.", "--word")
    ] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    seed: Seed = 0,
    steps: Annotated[int | None, option("N", "Steps of learning to say it.", min=1)] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Teach an agent the new words in a folder of captioned frames.

    To add a second lesson, give the first one's folder as --preset, and a new one as --out.
    """
    from keras_intraspeech.workflows.lessons import check_taught_folder, definitions_for

    # Keras takes seconds to load, so bad input is refused first.
    check_taught_folder(out, overwrite)
    with stage("Reading the lesson"):
        captioned = kis.data.read_lesson(lesson, image_column, text_column)
    definitions = definitions_for(lesson, objects)
    if unlabeled is not None:
        kis.data.images_in(unlabeled)
    find_preset(preset, "Agent")
    with importing_keras():
        from keras_intraspeech.workflows import teaching
    options: dict[str, Any] = dict(words=words or None, seed=seed, steps=steps, overwrite=overwrite)
    with redirect_stdout(sys.stderr):
        taught = teaching.teach(
            captioned,
            preset,
            out,
            unlabeled,
            objects=definitions,
            **options,
            verbose=keras_verbosity(),
        )
    print_result(
        as_json,
        {"words": taught.words, "preset": str(taught.preset)},
        f"New word{'s' * (len(taught.words) > 1)}: {', '.join(taught.words)}",
        f"Saved the preset to {taught.preset}",
        *_suggestion(out, taught.words[0], taught.agent),
    )


def _suggestion(out: Path, word: str, agent: Any) -> tuple[str, ...]:
    from keras_intraspeech.worlds.toyhouse import FURNITURE, KINDS

    # A bare name could be taken for a built-in preset, a baseline or an option.
    folder = str(out) if out.is_absolute() else f"./{out}"
    command = shlex.join(["intraspeech", "evaluate", folder, "--task", "lift", "--target", word])
    if (
        kis.worlds.world_of(agent.backbone.config["num_moves"], agent.preprocessor.image_size)
        != "toyhouse"
    ):
        return ()
    if word in (*KINDS, *FURNITURE, *(entry["name"] for entry in objects_of(out))):
        return "Try it:", f"  {command}"
    advice = "Try it, with the file of objects that the lesson was rendered from:"
    return advice, f"  {command} --objects toys.json"


def study(
    name: Annotated[str | None, argument("NAME", "The study.")] = None,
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
    changes: Annotated[
        list[str] | None,
        option("[ARM.]KEY=VALUE", "Change a setting of every arm, or of one. Repeatable.", "--set"),
    ] = None,
    max_minutes: MaxMinutes = None,
    devices: Devices = "one",
    precision: Precision = "auto",
    xla: Xla = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a grid of trainings, and write its figures and plot. Run again, it resumes."""
    from keras_intraspeech.studies.design import CAVEAT

    if name is None:
        raise ValueError(f"Name a study. Choose from: {', '.join(kis.studies.STUDIES)}.")
    design = kis.studies.find_study(name, quick, dict(map(_parse_change, changes or ())))
    out = out or Path("study-quick" if quick else "study")
    asked: dict[str, Any] = dict(arms=arm or (), seeds=seed or (), merge=merge or ())
    run = partial(kis.studies.run_study, design, out, **asked, overwrite=overwrite)
    # A first pass refuses bad input, and finds finished work, before Keras is loaded.
    results, left = run(max_minutes=0)
    if left and max_minutes != 0:
        with computing(devices, precision, xla) as speed:
            results, left = run(max_minutes=max_minutes, verbose=keras_verbosity(), speed=speed)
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
        say("", f"The results are in {out / design.name}.json, and the plot beside them.")
        if quick:
            say(CAVEAT)
    if left:
        tell(f"Runs left: {len(left)}. Run the same command again, and it resumes.")


def _conclusions(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields a row for each number or range. One whose arms have not run is left out."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _conclusions(value, f"{prefix}{name}: ")
        elif None not in (ends := value if isinstance(value, list) else [value]):
            yield prefix + name, " to ".join(f"{end:.3f}" for end in ends)
