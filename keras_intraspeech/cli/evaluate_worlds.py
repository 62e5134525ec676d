"""`intraspeech evaluate`, in Toyhouse and in BabyAI."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from keras_intraspeech.checks import resolve
from keras_intraspeech.cli.loading import load_agent, load_captioner, tell_of_untaught
from keras_intraspeech.cli.options import given_flags
from keras_intraspeech.cli.output import Stages, counted, print_json, print_table, say, tell

EPISODES, FRAMES = 200, 1000
_ALL = "all"


def evaluate_in_toyhouse(
    preset: str,
    folder: Path | None,
    kind: str,
    seed: int,
    as_json: bool,
    *,
    task: list[str] | None,
    target: str | None,
    objects: Path | None,
    rooms: int | None,
    episodes: int | None,
    frames: int | None,
    destination: str | None,
    present: list[str] | None,
    wordings: str | None,
) -> None:
    """Prints the scores of the model in `folder`, or without one of the baseline `preset`."""
    from keras_intraspeech.recipes.scoring import check_tasks, trained_tasks
    from keras_intraspeech.recipes.settings import held_out_of
    from keras_intraspeech.worlds import SYNTHETIC
    from keras_intraspeech.worlds.toyhouse import (
        FURNITURE,
        GOALS,
        HELD_OUT,
        ROOM_NAMES,
        ToyhouseEnv,
    )
    from keras_intraspeech.worlds.toyhouse.env import WORDINGS
    from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS

    in_houses = dict(destination=destination, present=present, wordings=wordings)
    env = ToyhouseEnv(rooms, objects, held_out_of(folder, HELD_OUT))
    if target is not None:
        target = resolve(target, env.setting.toys, "target")
    if folder is not None and kind == "Captioner":
        if unwanted := given_flags(task=task, episodes=episodes, **in_houses):
            raise ValueError(f"{preset} is a captioner: it takes --frames, not {unwanted}.")
        report = _caption(folder, env, target, frames or FRAMES, seed, as_json)
    else:
        if frames:
            raise ValueError(f"{preset} plays episodes: it takes --episodes, not --frames.")
        things = (*env.setting.toys, *FURNITURE)
        if destination is not None:
            destination = resolve(destination, (*things, *ROOM_NAMES), "destination")
        options = {
            "destination": destination,
            "wordings": resolve("train" if wordings is None else wordings, WORDINGS, "wordings"),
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
        report = _play(agent, env, tasks, target, options, episodes or EPISODES, seed, as_json)
    if as_json:
        print_json({"preset": preset, "target": target, **report})
    else:
        say()
        say(SYNTHETIC)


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


def evaluate_in_babyai(
    preset: str,
    folder: Path | None,
    tasks: Sequence[str] | None,
    target: str | None,
    episodes: int,
    seed: int,
    as_json: bool,
) -> None:
    """Prints the scores of the agent in `folder`, or without one of the baseline `preset`."""
    from keras_intraspeech.recipes.scoring import METHOD, score_babyai
    from keras_intraspeech.recipes.settings import held_out_of
    from keras_intraspeech.worlds.babyai import COLORS, HELD_OUT, TASKS, BabyAIEnv

    asked = [resolve(name, (*TASKS, "all"), "task") for name in tasks or ["all"]]
    levels = [name for name in TASKS if name in asked or "all" in asked]
    target = None if target is None else resolve(target, COLORS, "target")
    agent = preset if folder is None else load_agent(folder)
    with Stages() as stages:
        stages.start("Playing", episodes * len(levels))
        played = score_babyai(
            agent,
            BabyAIEnv(held_out_of(folder, HELD_OUT)),
            levels,
            [target],
            episodes,
            seed=seed,
            on_episode=lambda _: stages.advance(),
        )
    scores = {level: score for (level, _), score in played.items()}
    if as_json:
        mean = fmean(score.success_rate for score in scores.values())
        by_level = {level: score.as_dict() for level, score in scores.items()}
        print_json({"preset": preset, "target": target, "mean": mean, "tasks": by_level})
    else:
        rows = ([level, score.success, episodes] for level, score in scores.items())
        print_table(["Task", "Success (95% interval)", "Episodes"], rows)
        say()
        say(METHOD.replace("`", ""))
