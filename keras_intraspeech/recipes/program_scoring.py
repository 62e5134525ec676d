"""Scoring an agent on the generated Gridcraft programs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.evaluation.intervals import Share
from keras_intraspeech.experience.gridcraft import Mission
from keras_intraspeech.experience.gridcraft_runs import follow_missions, run_missions
from keras_intraspeech.experience.gridcraft_sets import missions
from keras_intraspeech.models import ProgramAgent

SETS = {"test": "Test programs", "long": "Programs of twice the length"}
METHOD = (
    "Each program has one world in which it can be completed. It counts only if the subtasks "
    "achieved are those that a true reading of that world calls for, in order."
)


class ProgramScore(NamedTuple):
    """Whether each mission was completed, and how many of its subtasks came right in a row."""

    missions: Sequence[Mission]
    completed: list[bool]
    reached: list[int]

    @property
    def success(self) -> Share:
        """The programs completed."""
        return Share(sum(self.completed), len(self.completed))

    @property
    def subtasks(self) -> Share:
        """The subtasks that came right, of those up to each program's first mistake."""
        return Share(sum(self.reached), sum(self.reached) + self.completed.count(False))

    def by_length(self) -> dict[int, Share]:
        """The programs completed, by their number of lines."""
        groups = defaultdict(list)
        for mission, completed in zip(self.missions, self.completed, strict=True):
            groups[len(mission.program.lines())].append(completed)
        return {lines: Share(sum(each), len(each)) for lines, each in sorted(groups.items())}


class Coin:
    """An agent whose perception is replaced by a coin."""

    def __init__(self, agent: ProgramAgent, seed: int) -> None:
        self.act, self._rng = agent.act, np.random.default_rng(seed)

    def perceive(self, observations: dict[str, np.ndarray]) -> np.ndarray:
        """Tosses it for each query."""
        return self._rng.random(len(observations["query"])) < 0.5


def mission_sets(split: str, count: int, seed: int = 0) -> dict[str, list[Mission]]:
    """Returns the first `count` programs of each of `SETS`. The seed decides their worlds."""
    return {name: list(islice(missions(split, name == "long", seed), count)) for name in SETS}


def score_programs(agent: Any, given: Sequence[Mission]) -> ProgramScore:
    """Scores an `EndToEndAgent`, or anything that perceives and acts as a `ProgramAgent` does."""
    wanted = [mission.reading.achieved for mission in given]
    if not hasattr(agent, "perceive"):
        reached = follow_missions(agent, given).tolist()
        completed = [count == len(calls) for count, calls in zip(reached, wanted, strict=True)]
        return ProgramScore(given, completed, reached)
    runs, reached = run_missions(agent, given), []
    for run, calls in zip(runs, wanted, strict=True):
        matches = [deed == call for deed, call in zip(run.deeds, calls, strict=False)]
        reached.append([*matches, False].index(False))
    return ProgramScore(given, [run.success for run in runs], reached)
