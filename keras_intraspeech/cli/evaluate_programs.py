"""`intraspeech evaluate`, on the generated Gridcraft programs."""

from pathlib import Path
from statistics import fmean

from keras_intraspeech.cli.loading import start_keras
from keras_intraspeech.cli.output import Stages, print_json, print_table, say

CLASSES = ("ProgramAgent", "EndToEndAgent")


def evaluate_on_programs(
    preset: str, folder: Path, episodes: int | None, seed: int, as_json: bool
) -> None:
    """Prints the share of the test programs, and of the long ones, that an agent completes."""
    start_keras()
    from keras_intraspeech.evaluation.episodes import success_report
    from keras_intraspeech.experience.gridcraft_sets import SIZES
    from keras_intraspeech.models.program_agent import GridModel
    from keras_intraspeech.recipes.program_scoring import METHOD, SETS, mission_sets, score_programs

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
