"""Agents practising and running programs in Gridcraft, many at once."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from keras_intraspeech.experience.gridcraft_programs import (
    WORDS,
    Mission,
    as_call,
    attempts,
    goal_numbers,
    instruction_arrays,
    query_numbers,
    truth,
)
from keras_intraspeech.programs import Call, Execution, Program, Query, is_completed
from keras_intraspeech.programs.interpreter import ProgramRun, first_solvable
from keras_intraspeech.worlds.gridcraft import STEPS_PER_SUBTASK, GridcraftEnv, Worlds, picture
from keras_intraspeech.worlds.gridcraft.rules import GOAL_SIZES

Observation = dict[str, np.ndarray]

_MOST_LINES_TRIED = 200_000
_RECALLED = 2
_MOST_COUNTED = 15
DEED_DIM = sum(GOAL_SIZES)
HISTORY_DIM = (_RECALLED + 1) * DEED_DIM + _MOST_COUNTED + 1


class History:
    """What each of N agents has done in its program, which an end-to-end agent is told."""

    def __init__(self, count: int) -> None:
        self.lengths = np.zeros(count, np.int64)
        self._deeds = np.zeros((count, _RECALLED + 1, DEED_DIM), np.float32)

    def add(self, rows: np.ndarray, deeds: np.ndarray) -> None:
        """Records a deed for each of `rows`."""
        marks = np.eye(DEED_DIM)[deeds + np.cumsum((0, *GOAL_SIZES[:-1]))].sum(axis=1)
        self._deeds[rows, 2:] = self._deeds[rows, 1:-1]
        self._deeds[rows, 1] = marks
        self._deeds[rows, 0] += marks / 2
        self.lengths[rows] += 1

    def clear(self, rows: np.ndarray) -> None:
        """Starts a new program in each of `rows`."""
        self.lengths[rows], self._deeds[rows] = 0, 0

    def observe(self) -> np.ndarray:
        """Returns `[N, HISTORY_DIM]`: the sum of its deeds, the last two, and their number."""
        counted = np.eye(_MOST_COUNTED + 1, dtype=np.float32)[
            np.minimum(self.lengths, _MOST_COUNTED)
        ]
        return np.concatenate([self._deeds.reshape(len(counted), -1), counted], axis=1)


class Practice(gymnasium.vector.VectorEnv[Observation, np.ndarray, np.ndarray]):
    """Each episode is the next subtask that a true reading of a program calls for.

    Any deed terminates the episode, and the right one earns 1. It is truncated after 40 steps
    without a deed. The next episode begins in the same step: in the same world if the program goes
    on, and otherwise in a new one. `info["final_obs"]` then holds the last observation of each
    episode that ended, and `info["final_info"]["success"]` says whether it was won.

    Args:
        missions: The programs and their worlds, as `gridcraft_programs.missions` yields them.
        worlds: How many missions in a row have the same program.
        num_envs: How many are played at once.
        language: None shows the subtask, as `"goal"`. "program" or "english" shows the
            whole program instead, as `"tokens"` and `"parents"`, and the `"history"`.
        shaping: The reward for each step by which the shortest way to the subtask shrinks.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(
        self,
        missions: Sequence[Mission],
        worlds: int,
        num_envs: int,
        language: str | None = None,
        shaping: float = 0.0,
    ) -> None:
        self.num_envs, self.shaping, self._each = num_envs, shaping, worlds
        self._starts = Worlds.joined([mission.world for mission in missions])
        goals = [list(map(goal_numbers, mission.reading.achieved)) for mission in missions]
        self._lengths = np.array(list(map(len, goals)))
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._goals = np.concatenate(goals)
        programs = [mission.program for mission in missions[::worlds]]
        self._texts = instruction_arrays(programs, language) if language else {}

        single = GridcraftEnv()
        shown = dict(single.observation_space.spaces)  # type: ignore[attr-defined]
        if language:
            length = self._texts["tokens"].shape[1]
            del shown["goal"]
            shown["tokens"] = Box(0, len(WORDS[language]) - 1, (length,), np.int32)
            shown["parents"] = Box(-1, length - 1, (length,), np.int32)
            shown["history"] = Box(0, np.inf, (HISTORY_DIM,), np.float32)
        self.single_observation_space = gymnasium.spaces.Dict(shown)
        self.single_action_space = single.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts a program in each world."""
        super().reset(seed=seed)
        self._mission, self._steps = np.zeros((2, self.num_envs), np.int64)
        self._worlds, self._history = self._starts[self._mission], History(self.num_envs)
        self._has_ended = np.ones(self.num_envs, bool)
        self._holds_programs = False
        self._change_programs()
        return self._observe(), {}

    def next_rollout(self) -> Observation:
        """Changes the programs that have ended, and returns the observations.

        From then until `reset`, programs change only here, so that a network need read each only
        once in a rollout. In between, one that ends starts again in a new world.
        """
        self._holds_programs = True
        self._change_programs()
        return self._observe()

    def step(self, actions: np.ndarray) -> tuple[Observation, Any, Any, Any, dict[str, Any]]:
        """Acts in every world."""
        worlds, goals = self._worlds, self._goal()
        before = worlds.plan(goals)[0] if self.shaping else 0
        deeds = worlds.step(actions)
        self._steps += 1
        terminated, won = deeds.any(axis=1), (deeds == goals).all(axis=1)
        truncated = ~terminated & (self._steps >= STEPS_PER_SUBTASK)
        rewards = won.astype(np.float32)
        if self.shaping:
            rewards += self.shaping * (before - worlds.plan(goals)[0]) * ~terminated
        info = self._final_info(terminated | truncated, won)
        self._history.add(np.flatnonzero(won), deeds[won])
        self._steps[won] = 0
        is_over = self._history.lengths == self._lengths[self._mission]
        ended = np.flatnonzero(is_over | truncated | (terminated & ~won))
        self._has_ended[ended] = True
        self._restart(ended)
        if not self._holds_programs:
            self._change_programs()
        return self._observe(), rewards, terminated, truncated, info

    def _final_info(self, ends: np.ndarray, won: np.ndarray) -> dict[str, Any]:
        if not ends.any():
            return {}
        seen, final = self._observe(), np.full(self.num_envs, None)
        final[ends] = [{key: seen[key][row] for key in seen} for row in np.flatnonzero(ends)]
        verdicts = {"success": won, "_success": ends}
        return {"final_obs": final, "_final_obs": ends, "final_info": verdicts, "_final_info": ends}

    def _change_programs(self) -> None:
        """Gives a new program to each world that has ended one, and not yet got anywhere since."""
        rows = np.flatnonzero(self._has_ended & (self._history.lengths == 0))
        self._mission[rows] = self.np_random.integers(len(self._starts), size=len(rows))
        self._restart(rows)
        self._has_ended[rows] = False

    def _restart(self, rows: np.ndarray) -> None:
        first = self._mission[rows] // self._each * self._each
        self._mission[rows] = first + self.np_random.integers(self._each, size=len(rows))
        self._worlds[rows], self._steps[rows] = self._starts[self._mission[rows]], 0
        self._history.clear(rows)

    def _goal(self) -> np.ndarray:
        return self._goals[self._firsts[self._mission] + self._history.lengths]

    def _observe(self) -> Observation:
        if not self._texts:
            return {**self._worlds.observe(), "goal": self._goal()}
        texts = {name: rows[self._mission // self._each] for name, rows in self._texts.items()}
        return {**self._worlds.observe(), **texts, "history": self._history.observe()}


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
                runs[row].film(picture(worlds, row))

    while True:
        while queries := waiting(Query):
            film(rows := list(queries))
            asked = np.array(list(map(query_numbers, queries.values())), np.int32)
            answers = agent.perceive({**worlds[rows].observe(), "query": asked})
            for row, answer in zip(rows, answers, strict=True):
                runs[row].answer(answer, truths[row][-1](queries[row]))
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
