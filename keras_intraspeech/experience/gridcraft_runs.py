"""Agents running programs in Gridcraft, many at once."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from keras_intraspeech.experience.gridcraft import (
    Mission,
    as_call,
    attempts,
    goal_numbers,
    query_numbers,
    truth,
)
from keras_intraspeech.experience.instructions import instruction_arrays
from keras_intraspeech.experience.practice import History
from keras_intraspeech.experience.program_runs import Frame, ProgramRun, first_solvable
from keras_intraspeech.programs import Call, Execution, Program, Query, is_completed
from keras_intraspeech.worlds.gridcraft import Worlds
from keras_intraspeech.worlds.gridcraft.picture import picture
from keras_intraspeech.worlds.gridcraft.worlds import STEPS_PER_SUBTASK

_MOST_LINES_TRIED = 200_000


def draw_mission(program: Program, seed: int, passed_over: Counter[str] | None = None) -> Mission:
    """Returns a world in which the program can be completed, or raises and says why none is."""
    tried = attempts(program, np.random.default_rng(seed))
    return first_solvable(((m, m.reading) for m in tried), _MOST_LINES_TRIED, passed_over)


def run_missions(agent: Any, missions: Sequence[Mission], filmed: int = 0) -> list[ProgramRun]:
    """Lets a `kis.ProgramAgent` answer every condition and carry out every subtask.

    Args:
        agent: Anything with that class's `perceive` and `act`.
        missions: Only the program and the world of each are read.
        filmed: How many of the first runs keep their frames.
    """
    worlds = Worlds.joined([mission.world for mission in missions])
    runs = [ProgramRun(Execution(m.program), worlds.describe(i)) for i, m in enumerate(missions)]
    truths = [[partial(truth, mission.world)] for mission in missions]
    steps = np.zeros(len(runs), int)

    def waiting(kind: type) -> dict[int, Any]:
        return {i: r for i, run in enumerate(runs) if isinstance(r := run.execution.request, kind)}

    def film(rows: Sequence[int]) -> None:
        for row in rows:
            if row < filmed:
                runs[row].frames.append(Frame(picture(worlds, row), len(runs[row].execution.trace)))

    while True:
        while queries := waiting(Query):
            film(rows := list(queries))
            asked = np.array(list(map(query_numbers, queries.values())), np.int32)
            answers = agent.perceive({**worlds[rows].observe(), "query": asked})
            for row, answer in zip(rows, answers, strict=True):
                runs[row].reply(answer)
        if not (calls := waiting(Call)):
            break
        film(rows := list(calls))
        active, goals = worlds[rows], np.array(list(map(goal_numbers, calls.values())))
        deeds = active.step(agent.act({**active.observe(), "goal": goals}))
        worlds[rows] = active
        steps[rows] += 1
        for row, deed in zip(rows, deeds, strict=True):
            if deed.any():
                runs[row].deeds.append(done := as_call(deed))
                truths[row].append(partial(truth, worlds[[row]]))
                runs[row].reply(done == calls[row], "" if done == calls[row] else f"it did {done}")
                steps[row] = 0
            elif steps[row] >= STEPS_PER_SUBTASK:
                runs[row].reply(False, f"not done in {STEPS_PER_SUBTASK} steps")
    film(range(len(runs)))
    for row, (run, mission) in enumerate(zip(runs, missions, strict=True)):
        run.end = worlds.describe(row)
        run.success = is_completed(mission.program, run.deeds, truths[row])
    return runs


def follow_missions(agent: Any, missions: Sequence[Mission]) -> np.ndarray:
    """Returns how many subtasks an `EndToEndAgent` achieves in order, up to its first mistake.

    It is stopped after the last that a true reading calls for, so it need not know the end.
    """
    worlds, history = Worlds.joined([mission.world for mission in missions]), History(len(missions))
    texts = instruction_arrays([m.program for m in missions], agent.backbone.config["language"])
    wanted = [mission.reading.achieved for mission in missions]
    policy, steps = agent.policy_for(texts), np.zeros(len(missions), int)
    playing = np.array(list(map(bool, wanted)))
    while playing.any():
        logits = policy({**worlds.observe(), **texts, "history": history.observe()})
        deeds = worlds.step(logits.argmax(axis=-1))
        steps += 1
        for row in np.flatnonzero(playing & deeds.any(axis=1)):
            if is_right := as_call(deeds[row]) == wanted[row][history.lengths[row]]:
                history.add(np.array([row]), deeds[[row]])
            steps[row], playing[row] = 0, is_right and history.lengths[row] < len(wanted[row])
        playing &= steps < STEPS_PER_SUBTASK
    return history.lengths
