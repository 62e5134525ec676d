"""`intraspeech evaluate`, in Toyhouse and in BabyAI. Without a folder, the preset is a baseline."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any

from keras_intraspeech.checks import resolve
from keras_intraspeech.cli.loading import load_model, tell_of_untaught
from keras_intraspeech.cli.output import Stages, counted, print_json, print_table, say, tell

EPISODES, FRAMES = 200, 1000
_ALL = "all"


class Asked(SimpleNamespace):
    """The arguments of `intraspeech evaluate`. An option that was not given is None."""


def in_toyhouse(asked: Asked, folder: Path | None) -> None:
    """Prints an agent's scores in test houses."""
    from keras_intraspeech.recipes import scoring
    from keras_intraspeech.worlds import SYNTHETIC
    from keras_intraspeech.worlds.toyhouse import FURNITURE, GOALS, ROOM_NAMES
    from keras_intraspeech.worlds.toyhouse.env import WORDINGS
    from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS

    env, target = _house(asked, folder)
    things = (*env.setting.toys, *FURNITURE)
    options: dict[str, Any] = {
        "destination": _resolved(asked.destination, (*things, *ROOM_NAMES), "destination"),
        "wordings": _resolved(asked.wordings, WORDINGS, "wordings") or "train",
        "present": [resolve(name, things, "--present kind") for name in asked.present or ()],
    }
    wanted = [resolve(name, (*env.setting.tasks, _ALL), "task") for name in asked.task or ()]
    tasks = [name for name in dict.fromkeys(wanted) if name != _ALL]
    scoring.check_tasks(env, [(name, target) for name in tasks], **options)
    agent, own = asked.preset, tuple(DEFAULT_TASKS)
    if folder is not None:
        scoring.check_plays_toyhouse(agent := load_model(folder, "Agent"))
        tell_of_untaught(agent, asked.preset, [target, options["destination"]])
        own = tuple(scoring.trained_tasks(agent))
    if _ALL in wanted or not tasks:
        tasks = _playable(env, GOALS if wanted else own, target, options)
    _play(asked, scoring.score_agent, agent, env, tasks, target, options, SYNTHETIC)


def in_babyai(asked: Asked, folder: Path | None) -> None:
    """Prints an agent's scores in BabyAI's levels."""
    from keras_intraspeech.recipes.scoring import METHOD, score_babyai
    from keras_intraspeech.recipes.settings import held_out_of
    from keras_intraspeech.worlds.babyai import COLORS, HELD_OUT, TASKS, BabyAIEnv

    wanted = [resolve(name, (*TASKS, _ALL), "task") for name in asked.task or [_ALL]]
    levels = [name for name in TASKS if name in wanted or _ALL in wanted]
    target = _resolved(asked.target, COLORS, "target")
    agent = asked.preset if folder is None else load_model(folder, "Agent")
    env = BabyAIEnv(held_out_of(folder, HELD_OUT))
    _play(asked, score_babyai, agent, env, levels, target, {}, METHOD.replace("`", ""))


def of_frames(asked: Asked, folder: Path) -> None:
    """Prints how true a captioner is to frames of test houses."""
    from keras_intraspeech.recipes.photo_settings import FEWEST_TO_JUDGE
    from keras_intraspeech.recipes.scoring import score_captioner
    from keras_intraspeech.worlds import SYNTHETIC

    (env, target), frames = _house(asked, folder), asked.frames or FRAMES
    captioner, words = load_model(folder, "Captioner"), None if target is None else [target]
    with Stages("Captioning"):
        scores = score_captioner(captioner, env, "test", frames, words, seed=asked.seed)
    is_few = frames < FEWEST_TO_JUDGE
    if asked.as_json:
        unknown = {"low": None, "high": None} if is_few else {}
        figures = {name: share.as_dict() | unknown for name, share in scores.items()}
        print_json(dict(preset=asked.preset, target=target, frames=frames, captions=figures))
        return
    print_table(
        ["Figure", "Share" if is_few else "Share (95% interval)", "Out of"],
        (
            [name, "-" if not s.total else f"{s.value:.2f}" if is_few else s, s.total]
            for name, s in scores.items()
        ),
    )
    say()
    say(SYNTHETIC)


def _house(asked: Asked, folder: Path | None) -> tuple[Any, str | None]:
    """Returns the environment, and the target as it spells it."""
    from keras_intraspeech.recipes.settings import held_out_of
    from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv

    env = ToyhouseEnv(asked.rooms, asked.objects, held_out_of(folder, HELD_OUT))
    return env, _resolved(asked.target, env.setting.toys, "target")


def _resolved(name: str | None, valid: Sequence[str], what: str) -> str | None:
    return None if name is None else resolve(name, valid, what)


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
    asked: Asked,
    score: Callable[..., dict[Any, Any]],
    agent: Any,
    env: Any,
    tasks: list[str],
    target: str | None,
    options: dict[str, Any],
    note: str,
) -> None:
    episodes = asked.episodes or EPISODES
    with Stages("Playing", episodes * len(tasks)) as stages:
        watched = dict(options, seed=asked.seed, on_episode=lambda _: stages.advance())
        played = score(agent, env, tasks, [target], episodes, **watched)
    scores = {task: each for (task, _), each in played.items()}
    mean = fmean(each.success_rate for each in scores.values())
    if asked.as_json:
        by_task = {task: each.as_dict() for task, each in scores.items()}
        print_json(dict(preset=asked.preset, target=target, **options, mean=mean, tasks=by_task))
        return
    # Each column has a cell for each task, and one for their mean. Only Toyhouse has the last two.
    columns: dict[str, list[Any]] = {
        "Task": [*scores, f"Mean of {len(tasks)}"],
        "Success (95% interval)": [*(each.success for each in scores.values()), f"{mean:.2f}"],
        "Episodes": [*[episodes] * len(tasks), ""],
    }
    if floors := [each.chance_floor for each in scores.values() if hasattr(each, "chance_floor")]:
        columns["Chance"] = [f"{floor:.2f}" for floor in (*floors, fmean(floors))]
        if any(choices := [each.right_of_two for each in scores.values()]):
            columns["Right one of the two"] = [*map(counted, choices), ""]
    rows = list(zip(*columns.values(), strict=True))
    print_table(list(columns), rows if len(tasks) > 1 else rows[:1])
    say()
    say(note)
