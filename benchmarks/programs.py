"""Scores an agent on generated Toyhouse programs: `python -m benchmarks.programs [PRESET]`.

Each program has a branch, and carries out two to four errands whichever way that goes. One set is
about known toys. The other is drawn alike, with the drum and the teddy as its subjects. With
`--objects`, the one set is about the first two toys of that file, which PRESET was taught.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from random import Random
from statistics import fmean
from typing import Any

import keras_intraspeech as kis
from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.program_runs import ProgramRun
from keras_intraspeech.experience.toyhouse_programs import draw_scene, phrases
from keras_intraspeech.experience.toyhouse_runs import run_in_houses
from keras_intraspeech.programs import Call, Program, draw_program, run_program
from keras_intraspeech.programs.syntax import Body, If
from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv


def span(body: Body) -> tuple[int, int]:
    """Returns the fewest and the most subtasks that a body without loops carries out."""
    fewest = most = sum(isinstance(statement, Call) for statement in body)
    for branches in (statement.branches for statement in body if isinstance(statement, If)):
        spans = [span(branch.body) for branch in branches] + [(0, 0)] * bool(branches[-1].condition)
        fewest, most = fewest + min(s[0] for s in spans), most + max(s[1] for s in spans)
    return fewest, most


def reading(program: Program, counts: Mapping[str, int]) -> tuple[Call, ...] | None:
    """Returns the errands where each kind has its count, or 1. None if one's toy is not single."""
    run = run_program(
        program,
        lambda query: query.holds(counts.get(query.subject, 1)),
        lambda call: all(counts.get(str(name), 1) == 1 for name in call.arguments),
    )
    return tuple(run.achieved) if run.status == "ended" else None


def counts_in(program: Program, scene: dict[str, Any]) -> dict[str, int]:
    """Returns the number of each kind that the program asks about."""
    kinds = [thing["kind"] for thing in scene["objects"]]
    return {query.subject: kinds.count(query.subject) for query in program.queries()}


def needs_a_look(program: Program) -> bool:
    """Says whether two houses that allow the program can call for different errands."""
    asked = [query.subject for query in program.queries()]
    houses = product(range(3), repeat=len(kinds := list(dict.fromkeys(asked))))
    return len({reading(program, dict(zip(kinds, h, strict=True))) for h in houses} - {None}) > 1


def programs(env: ToyhouseEnv, subjects: Sequence[str], seeds: Sequence[int]) -> Iterator[Program]:
    """Yields a program for each seed that has a house for it. No `subjects` means known toys.

    Most houses that allow a program hold one of each toy. So programs are drawn until that guess
    gives the right errands for every other seed, and the wrong ones for the rest.
    """
    for seed in seeds:
        rng = Random(seed)
        while True:
            first, second, *others = rng.sample(env.setting.known, 4)
            toys = subjects or (first, second)
            program = draw_program(rng, rng.randint(3, 7), phrases(toys, (*toys, *others)))
            fewest, most = span(program.body)
            if fewest < 2 or most > 4 or not needs_a_look(program):
                continue
            with suppress(ValueError):
                counts = counts_in(program, draw_scene(program, env, seed))
                if (reading(program, counts) == reading(program, {})) == seed % 2:
                    break
        yield program


def blind_floor(drawn: Sequence[Program], runs: Sequence[ProgramRun]) -> float:
    """Returns how often the best constant guess at a count calls for the right errands."""
    houses = [(p, counts_in(p, run.start)) for p, run in zip(drawn, runs, strict=True)]
    return max(
        fmean(
            reading(p, dict.fromkeys(counts, guess)) == reading(p, counts) for p, counts in houses
        )
        for guess in range(3)
    )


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
        drawn = list(programs(env, subjects, seeds))
        runs = run_in_houses(agent, drawn, seeds, make_env)
        alone = [run.success for run in runs if len(run.start["rooms"]) == 1]
        both = [r.success for r in runs if {*subjects} <= {o["kind"] for o in r.start["objects"]}]
        failed = [run.execution for run in runs if not run.success]
        last = [
            str(e.trace[-1].request) if e.status == "failed" else "wrong answer" for e in failed
        ]
        report[name] = {
            "completed": Share(len(runs) - len(failed), len(runs)).as_dict(),
            "right_errands_without_looking": blind_floor(drawn, runs),
            "in_one_room": Share(sum(alone), len(alone)).as_dict(),
            "failed_at": Counter(text.split("(")[0].split("[")[0] for text in last),
        }
        if subjects:
            report[name]["with_both_subjects_there"] = Share(sum(both), len(both)).as_dict()
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
