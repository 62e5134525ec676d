"""`intraspeech evaluate`, in BabyAI."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from keras_intraspeech.cli.loading import load_agent
from keras_intraspeech.cli.output import Stages, print_json, print_table, say
from keras_intraspeech.names import resolve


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
    from keras_intraspeech.recipes.babyai_scoring import METHOD, score_babyai
    from keras_intraspeech.recipes.held_out import held_out_of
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
