"""`intraspeech evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.babyai import evaluate_in_babyai, fits_babyai
from keras_intraspeech.cli.evaluate_captions import evaluate_on_captions
from keras_intraspeech.cli.evaluate_programs import CLASSES, evaluate_on_programs
from keras_intraspeech.cli.loading import find_preset, load_agent, load_captioner, tell_of_untaught
from keras_intraspeech.cli.options import (
    MAX_EPISODES,
    ImageColumn,
    Json,
    Objects,
    Rooms,
    Seed,
    Split,
    TextColumn,
    path,
)
from keras_intraspeech.cli.output import (
    CAVEAT,
    Stages,
    counted,
    print_json,
    print_table,
    say,
    tell,
)
from keras_intraspeech.names import resolve, unknown_name
from keras_intraspeech.presets.zoo import builtin_folders

_EPISODES, _FRAMES = 200, 1000
_ALL = "all"
_WORLDS = ("toyhouse", "babyai")
_WORDINGS = ("train", "held_out")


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
            min=1, max=MAX_EPISODES, metavar="N", help=f"For each task; by default {_EPISODES}."
        ),
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(
            min=1, max=1_000_000, metavar="N", help=f"For a captioner; by default {_FRAMES}."
        ),
    ] = None,
    rooms: Rooms = None,
    world: Annotated[
        str | None,
        typer.Option(metavar="W", help="'toyhouse' or 'babyai'; by default the agent's own."),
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
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score an agent or a captioner, with 95% intervals.

    With --captions, a captioner is scored on that file's test split, or else its validation split.
    """
    in_houses = dict(destination=destination, present=present, wordings=wordings)
    if captions is not None:
        in_worlds = dict(task=task, target=target, objects=objects, rooms=rooms, world=world)
        if unwanted := _flags(**in_worlds, **in_houses, episodes=episodes, frames=frames):
            raise ValueError(f"With --captions there is no world, so leave out {unwanted}.")
        columns = image_column, text_column
        evaluate_on_captions(preset, captions, images, split, *columns, seed, as_json)
        return
    if stray := _flags(
        images=images, split=split, image_column=image_column, text_column=text_column
    ):
        raise ValueError(f"Give --captions too, or leave out {stray}.")
    from keras_intraspeech.experience import world_seeds
    from keras_intraspeech.recipes.held_out import held_out_of
    from keras_intraspeech.recipes.playing import BASELINES
    from keras_intraspeech.recipes.scoring import (
        DEFAULT_TASKS,
        check_tasks,
        trained_tasks,
    )
    from keras_intraspeech.worlds.toyhouse import (
        FURNITURE,
        GOALS,
        HELD_OUT,
        ROOM_NAMES,
        ToyhouseEnv,
    )

    world_seeds("test", seed=seed)  # Refuses a bad seed before Keras is loaded.
    folder, kind = _find(preset, BASELINES)
    if folder is not None and kind in CLASSES:
        in_others = dict(task=task, target=target, objects=objects, rooms=rooms, frames=frames)
        if unwanted := _flags(**in_others, **in_houses):
            raise ValueError(f"{preset} runs Gridcraft's programs, so leave out {unwanted}.")
        resolve(world or "gridcraft", ["gridcraft"], f"world for {preset}")
        evaluate_on_programs(preset, folder, episodes, seed, as_json)
        return
    own_world = "babyai" if folder and kind == "Agent" and fits_babyai(folder) else "toyhouse"
    if resolve(own_world if world is None else world, _WORLDS, "world") == "babyai":
        if unwanted := _flags(**in_houses, objects=objects, frames=frames, rooms=rooms):
            raise ValueError(f"BabyAI takes no {unwanted}.")
        if folder is not None and own_world != "babyai":
            raise ValueError(f"{preset} is no agent with BabyAI's 7 moves and 56x56 frames.")
        evaluate_in_babyai(preset, folder, task, target, episodes or _EPISODES, seed, as_json)
        return
    env = ToyhouseEnv(rooms, objects, held_out_of(folder, HELD_OUT))
    if target is not None:
        target = resolve(target, env.setting.toys, "target")
    if folder is not None and kind == "Captioner":
        if unwanted := _flags(task=task, episodes=episodes, **in_houses):
            raise ValueError(f"{preset} is a captioner: it takes --frames, not {unwanted}.")
        report = _caption(folder, env, target, frames or _FRAMES, seed, as_json)
    else:
        if frames:
            raise ValueError(f"{preset} plays episodes: it takes --episodes, not --frames.")
        things = (*env.setting.toys, *FURNITURE)
        if destination is not None:
            destination = resolve(destination, (*things, *ROOM_NAMES), "destination")
        options = {
            "destination": destination,
            "wordings": resolve("train" if wordings is None else wordings, _WORDINGS, "wordings"),
            "present": [resolve(name, things, "--present kind") for name in present or ()],
        }
        asked = [resolve(name, (*env.setting.tasks, _ALL), "task") for name in task or ()]
        named = [name for name in dict.fromkeys(asked) if name != _ALL]
        check_tasks(env, [(name, target) for name in named], **options)
        agent = preset if folder is None else _load_agent(folder)
        if _ALL in asked:
            tasks = _playable(env, GOALS, target, options)
        else:
            own = DEFAULT_TASKS if folder is None else trained_tasks(agent)
            tasks = named or _playable(env, own, target, options)
        if folder is not None:
            tell_of_untaught(agent, preset, [target, destination])
        report = _play(agent, env, tasks, target, options, episodes or _EPISODES, seed, as_json)
    if as_json:
        print_json({"preset": preset, "target": target, **report})
    else:
        say()
        say(CAVEAT)


def _flags(**options: Any) -> str:
    """Names the options that were given, as "--this or --that"."""
    given = (name for name, value in options.items() if value is not None)
    return " or ".join(f"--{name.replace('_', '-')}" for name in given)


def _find(preset: str, baselines: tuple[str, ...]) -> tuple[Path | None, str]:
    if preset in baselines:
        return None, "Agent"
    names = [*builtin_folders(), *baselines]
    if preset.isidentifier() and preset not in names and not Path(preset).exists():
        raise unknown_name("preset", preset, names)
    return find_preset(preset, "Agent", "Captioner", *CLASSES)


def _load_agent(folder: Path) -> Any:
    from keras_intraspeech.recipes.scoring import check_plays_toyhouse

    agent = load_agent(folder)
    check_plays_toyhouse(agent)
    return agent


def _playable(
    env: Any, tasks: Sequence[str], target: str | None, options: dict[str, Any]
) -> list[str]:
    """Leaves out, aloud, the tasks that the options rule out, unless that is all of them."""
    from keras_intraspeech.recipes.scoring import check_tasks

    refusals = {}
    for task in tasks:
        try:
            check_tasks(env, [(task, target)], **options)
        except ValueError as refusal:
            refusals[task] = str(refusal)
    if len(refusals) == len(tasks):
        reasons = " ".join(dict.fromkeys(refusals.values()))
        raise ValueError(f"No task can be played with these options. {reasons}")
    for task, reason in refusals.items():
        tell(f"Leaving out {task}. {reason}")
    return [task for task in tasks if task not in refusals]


def _play(
    agent: Any,
    env: Any,
    tasks: list[str],
    target: str | None,
    options: dict[str, Any],
    episodes: int,
    seed: int,
    quiet: bool,
) -> dict[str, Any]:
    from keras_intraspeech.recipes.scoring import score_agent

    with Stages() as stages:
        stages.start("Playing", episodes * len(tasks))
        scores = score_agent(
            agent,
            env,
            tasks,
            [target],
            episodes,
            seed=seed,
            on_episode=lambda _: stages.advance(),
            **options,
        )
    mean = fmean(score.success_rate for score in scores.values())
    if not quiet:
        headings = ["Task", "Success (95% interval)", "Episodes", "Chance"]
        rows = [
            [name, score.success, episodes, f"{score.chance_floor:.2f}"]
            for (name, _), score in scores.items()
        ]
        if any(score.right_of_two for score in scores.values()):
            headings.append("Right one of the two")
            for row, score in zip(rows, scores.values(), strict=True):
                row.append(counted(score.right_of_two))
        if len(tasks) > 1:
            floor = fmean(score.chance_floor for score in scores.values())
            rows.append([f"Mean of {len(tasks)}", f"{mean:.2f}", "", f"{floor:.2f}"])
        print_table(headings, rows)
    by_task = {name: score.as_dict() for (name, _), score in scores.items()}
    return {**options, "mean": mean, "tasks": by_task}


def _caption(
    folder: Path, env: Any, target: str | None, frames: int, seed: int, quiet: bool
) -> dict[str, Any]:
    from keras_intraspeech.recipes.scoring import score_captioner

    captioner = load_captioner(str(folder.absolute()))
    with Stages() as stages:
        stages.start("Captioning")
        words = None if target is None else [target]
        scores = score_captioner(captioner, env, "test", frames, words, seed=seed)
    if not quiet:
        print_table(
            ["Figure", "Share (95% interval)", "Out of"],
            ([name, share if share.total else "-", share.total] for name, share in scores.items()),
        )
    return {"frames": frames, "captions": {name: share.as_dict() for name, share in scores.items()}}
