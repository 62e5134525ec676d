"""`intraspeech evaluate`."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer

from keras_intraspeech.checks import resolve, unknown_name
from keras_intraspeech.cli.caption import Faults, report_metrics
from keras_intraspeech.cli.evaluate_worlds import (
    EPISODES,
    FRAMES,
    evaluate_in_babyai,
    evaluate_in_toyhouse,
)
from keras_intraspeech.cli.loading import find_preset, fits_babyai, load_captioner, start_keras
from keras_intraspeech.cli.options import (
    MAX_EPISODES,
    ImageColumn,
    Json,
    Objects,
    Rooms,
    Sampler,
    Seed,
    Split,
    TextColumn,
    given_flags,
    path,
)
from keras_intraspeech.cli.output import Stages, print_json, print_table, printable, say, tell
from keras_intraspeech.presets.zoo import builtin_folders


def evaluate_on_captions(
    preset: str,
    captions: Path,
    images: Path | None,
    split: str | None,
    image_column: str | None,
    text_column: str | None,
    sampler: str | None,
    seed: int,
    as_json: bool,
) -> None:
    """Prints the caption metrics of one split. `images` is by default the captions' folder."""
    from keras_intraspeech.data import read_captions, resolve_images
    from keras_intraspeech.evaluation.pairing import held_out_split, references_in
    from keras_intraspeech.recipes.captioning import caption_files

    records = read_captions(captions, image_column, text_column)
    split = held_out_split(records, captions) if split is None else split
    records = references_in(records, split, captions)
    if split is not None:
        split = records[0].split
        tell(printable(f"Scoring the split {split!r} of {captions}."))
    folder = images or (captions if captions.is_dir() else captions.parent)
    references = defaultdict(list)
    for file, record in zip(resolve_images(records, folder), records, strict=True):
        references[str(folder.resolve() / file.relative_to(folder))].append(record.text)
    captioner, faults = load_captioner(preset), Faults(len(references))
    captioner.compile(sampler=sampler)
    with Stages() as stages:
        rows = caption_files(captioner, sorted(references), on_unreadable=faults.add, seed=seed)
        said = {row["image"]: row["caption"] for row in faults.counted(rows, stages)}
    details = {"preset": preset, "split": split, "unreadable": len(faults.messages)}
    report_metrics(list(said.values()), [references[image] for image in said], details, as_json)
    faults.report("Scored")


CLASSES = ("ProgramAgent", "EndToEndAgent")


def evaluate_on_programs(
    preset: str, folder: Path, episodes: int | None, seed: int, as_json: bool
) -> None:
    """Prints the share of the test programs, and of the long ones, that an agent completes."""
    start_keras()
    from keras_intraspeech.evaluation.episodes import success_report
    from keras_intraspeech.experience.gridcraft_programs import SIZES
    from keras_intraspeech.models.program_agent import GridModel
    from keras_intraspeech.recipes.program_agent import METHOD, SETS, mission_sets, score_programs

    agent = GridModel.from_preset(folder)
    with Stages() as stages:
        stages.start("Running programs")
        sets = mission_sets("test", episodes or SIZES["test"], seed)
        scores = {name: score_programs(agent, given) for name, given in sets.items()}
    if as_json:
        tasks = {
            name: success_report(
                [dict(seed=seed, program=i, success=x) for i, x in enumerate(score.completed)]
            )
            for name, score in scores.items()
        }
        print_json(
            {
                "preset": preset,
                "mean": fmean(s.success.value for s in scores.values()),
                "tasks": tasks,
            }
        )
    else:
        rows = ([SETS[name], s.success, len(s.completed)] for name, s in scores.items())
        print_table(["Set", "Completed (95% interval)", "Programs"], rows)
        say()
        say(METHOD)


_WORLDS = ("toyhouse", "babyai")


def evaluate(
    preset: Annotated[
        str,
        typer.Argument(
            metavar="PRESET", help="An agent, a captioner, or the baseline 'expert' or 'random'."
        ),
    ],
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="T", help="Repeatable, or 'all'; by default the agent's own."),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="K", help="A toy, or in BabyAI a colour; by default known ones."),
    ] = None,
    destination: Annotated[
        str | None,
        typer.Option(metavar="K", help="The second thing named: a toy, furniture or a room."),
    ] = None,
    present: Annotated[
        list[str] | None,
        typer.Option(metavar="K", help="Repeatable; another kind that each house must hold."),
    ] = None,
    wordings: Annotated[
        str | None,
        typer.Option(metavar="W", help="'train' (the default), or 'held_out' for unseen ones."),
    ] = None,
    objects: Objects = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            min=1, max=MAX_EPISODES, metavar="N", help=f"For each task; by default {EPISODES}."
        ),
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(
            min=1, max=1_000_000, metavar="N", help=f"For a captioner; by default {FRAMES}."
        ),
    ] = None,
    rooms: Rooms = None,
    world: Annotated[
        str | None,
        typer.Option(metavar="W", help="toyhouse, babyai or gridcraft; by default the agent's."),
    ] = None,
    captions: Annotated[
        Path | None,
        typer.Option(parser=path, metavar="FILE", help="Your own test set, for a captioner."),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(parser=path, metavar="DIR", help="Its images; by default beside that file."),
    ] = None,
    split: Split = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    sampler: Sampler = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score an agent or a captioner, with 95% intervals.

    With --captions, a captioner is scored on that file's test split, or else its validation split.
    """
    in_houses: dict[str, Any] = dict(destination=destination, present=present, wordings=wordings)
    if captions is not None:
        in_worlds = dict(task=task, target=target, objects=objects, rooms=rooms, world=world)
        if unwanted := given_flags(**in_worlds, **in_houses, episodes=episodes, frames=frames):
            raise ValueError(f"With --captions there is no world, so leave out {unwanted}.")
        columns = image_column, text_column
        evaluate_on_captions(preset, captions, images, split, *columns, sampler, seed, as_json)
        return
    if stray := given_flags(
        images=images,
        split=split,
        image_column=image_column,
        text_column=text_column,
        sampler=sampler,
    ):
        raise ValueError(f"Give --captions too, or leave out {stray}.")
    from keras_intraspeech.experience import world_seeds
    from keras_intraspeech.recipes.scoring import BASELINES

    world_seeds("test", seed=seed)  # Refuses a bad seed before Keras is loaded.
    folder, kind = _find(preset, BASELINES)
    if folder is not None and kind in CLASSES:
        in_others = dict(task=task, target=target, objects=objects, rooms=rooms, frames=frames)
        if unwanted := given_flags(**in_others, **in_houses):
            raise ValueError(f"{preset} runs Gridcraft's programs, so leave out {unwanted}.")
        resolve(world or "gridcraft", ["gridcraft"], f"world for {preset}")
        evaluate_on_programs(preset, folder, episodes, seed, as_json)
        return
    own_world = "babyai" if folder and kind == "Agent" and fits_babyai(folder) else "toyhouse"
    if resolve(own_world if world is None else world, _WORLDS, "world") == "babyai":
        if unwanted := given_flags(**in_houses, objects=objects, frames=frames, rooms=rooms):
            raise ValueError(f"BabyAI takes no {unwanted}.")
        if folder is not None and own_world != "babyai":
            raise ValueError(f"{preset} is no agent with BabyAI's 7 moves and 56x56 frames.")
        evaluate_in_babyai(preset, folder, task, target, episodes or EPISODES, seed, as_json)
        return
    asked: dict[str, Any] = dict(
        task=task, target=target, objects=objects, rooms=rooms, episodes=episodes, frames=frames
    )
    evaluate_in_toyhouse(preset, folder, kind, seed, as_json, **asked, **in_houses)


def _find(preset: str, baselines: tuple[str, ...]) -> tuple[Path | None, str]:
    if preset in baselines:
        return None, "Agent"
    names = [*builtin_folders(), *baselines]
    if preset.isidentifier() and preset not in names and not Path(preset).exists():
        raise unknown_name("preset", preset, names)
    return find_preset(preset, "Agent", "Captioner", *CLASSES)
