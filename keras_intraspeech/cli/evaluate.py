"""`intraspeech evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import MAX_EPISODES, Json, Objects, Rooms, Seed
from keras_intraspeech.cli.output import CAVEAT, Stages, counted, print_json, print_table, say
from keras_intraspeech.names import unknown_name
from keras_intraspeech.presets.zoo import builtin_folders

_EPISODES, _FRAMES = 200, 1000


def evaluate(
    preset: Annotated[
        str,
        typer.Argument(
            metavar="PRESET", help="An agent, a captioner, or the baseline 'expert' or 'random'."
        ),
    ],
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="T", help="Repeatable; by default go, lift and ask_color."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="K", help="The kind of toy; by default the known ones.")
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
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score an agent or a captioner, with 95% intervals."""
    from keras_intraspeech.experience import world_seeds
    from keras_intraspeech.recipes.scoring import BASELINES, DEFAULT_TASKS, check_tasks
    from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
    from keras_intraspeech.worlds.toyhouse.names import resolve

    env = ToyhouseEnv(rooms, objects)
    world_seeds("test", seed=seed)  # Refuses a bad seed before Keras is loaded.
    if target is not None:
        target = resolve(target, env.setting.toys, "target")
    folder, kind = _find(preset, BASELINES)
    if folder is not None and kind == "Captioner":
        if task or episodes:
            raise ValueError(
                f"{preset} is a captioner: it takes --frames, not --task or --episodes."
            )
        report = _caption(folder, env, target, frames or _FRAMES, seed, as_json)
    else:
        if frames:
            raise ValueError(f"{preset} plays episodes: it takes --episodes, not --frames.")
        tasks = list(dict.fromkeys(env.setting.task_class(t).name for t in task or DEFAULT_TASKS))
        check_tasks(env, [(name, target) for name in tasks])
        agent = preset if folder is None else _load_agent(folder)
        report = _play(agent, env, tasks, target, episodes or _EPISODES, seed, as_json)
    if as_json:
        print_json({"preset": preset, "target": target, **report})
    else:
        say()
        say(CAVEAT)


def _find(preset: str, baselines: tuple[str, ...]) -> tuple[Path | None, str]:
    if preset in baselines:
        return None, "Agent"
    names = [*builtin_folders(), *baselines]
    if preset.isidentifier() and preset not in names and not Path(preset).exists():
        raise unknown_name("preset", preset, names)
    return find_preset(preset, "Agent", "Captioner")


def _load_agent(folder: Path) -> Any:
    start_keras()
    from keras_intraspeech.models import Agent
    from keras_intraspeech.recipes.scoring import check_plays_toyhouse

    agent = Agent.from_preset(folder)
    check_plays_toyhouse(agent)
    return agent


def _play(
    agent: Any,
    env: Any,
    tasks: list[str],
    target: str | None,
    episodes: int,
    seed: int,
    quiet: bool,
) -> dict[str, Any]:
    from keras_intraspeech.recipes.scoring import score_agent

    with Stages() as stages:
        stages.start("Playing", episodes * len(tasks))
        scores = score_agent(
            agent, env, tasks, [target], episodes, seed=seed, on_episode=lambda _: stages.advance()
        )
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
        print_table(headings, rows)
    return {"tasks": {name: score.as_dict() for (name, _), score in scores.items()}}


def _caption(
    folder: Path, env: Any, target: str | None, frames: int, seed: int, quiet: bool
) -> dict[str, Any]:
    start_keras()
    from keras_intraspeech.models import Captioner
    from keras_intraspeech.recipes.scoring import score_captioner

    captioner = Captioner.from_preset(folder)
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
