"""Scores an agent on generated Toyhouse programs: `python -m benchmarks.programs [PRESET]`.

Each program has a branch, and carries out two to four errands whichever way that goes. One set is
about known toys. The other is drawn alike, with the drum and the teddy as its subjects. With
`--objects`, the one set is about the first two toys of that file, which PRESET was taught.
"""

import argparse
import json
from collections import Counter
from functools import partial

import keras_intraspeech as kis
from benchmarks.program_sets import blind_floor, missions
from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.toyhouse_runs import IN_HAND, run_in_houses
from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv


def main() -> None:
    """Prints one JSON document."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", nargs="?", default="agent_toyhouse")
    parser.add_argument("--programs", type=int, default=300)
    parser.add_argument("--split", default="test", choices=("test", "validation"))
    parser.add_argument("--objects")
    args = parser.parse_args()
    agent, seeds = kis.Agent.from_preset(args.preset), world_seeds(args.split)[: args.programs]
    make_env, report = partial(ToyhouseEnv, extra_objects=args.objects), {}
    taught = (env := make_env()).setting.extra[:2]
    sets = {"taught": taught} if taught else {"known": (), "held_out": HELD_OUT}
    for name, subjects in sets.items():
        drawn = list(missions(env, subjects, seeds))
        runs = run_in_houses(agent, drawn, make_env)
        alone = [run.success for run in runs if len(run.start["rooms"]) == 1]
        both = [r.success for r in runs if {*subjects} <= {o["kind"] for o in r.start["objects"]}]
        strict = [run.success and IN_HAND not in run.remarks.values() for run in runs]
        failed = [run.execution for run in runs if not run.success]
        last = [
            str(e.trace[-1].request) if e.status == "failed" else "wrong answer" for e in failed
        ]
        report[name] = {
            "completed": Share(len(runs) - len(failed), len(runs)).as_dict(),
            "completed_with_no_errand_in_hand": Share(sum(strict), len(runs)).as_dict(),
            "right_errands_without_looking": blind_floor(drawn),
            "in_one_room": Share(sum(alone), len(alone)).as_dict(),
            "failed_at": Counter(text.split("(")[0].split("[")[0] for text in last),
        }
        if subjects:
            report[name]["with_both_subjects_there"] = Share(sum(both), len(both)).as_dict()
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
