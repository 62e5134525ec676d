"""Gridcraft missions as a Gymnasium vector environment, in which a policy learns from reward."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from keras_intraspeech.experience.gridcraft import Mission, goal_numbers
from keras_intraspeech.experience.instructions import instruction_arrays
from keras_intraspeech.worlds.gridcraft import ACTIONS, Worlds
from keras_intraspeech.worlds.gridcraft.names import GOAL_SIZES
from keras_intraspeech.worlds.gridcraft.worlds import STEPS_PER_SUBTASK

Observation = dict[str, np.ndarray]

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

    Achieving it earns 1. Another deed, or 40 steps without one, starts the program again in a new
    world, as its end does.

    Args:
        missions: `worlds` in a row for each program, as `gridcraft_sets.missions` yields them.
        worlds: See `missions`.
        num_envs: How many are played at once.
        language: None shows the subtask, as `"goal"`. One of `instructions.LANGUAGES` shows the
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
        self.single_action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self._starts = Worlds.joined([mission.world for mission in missions])
        goals = [list(map(goal_numbers, mission.reading.achieved)) for mission in missions]
        self._lengths = np.array(list(map(len, goals)))
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._goals = np.concatenate(goals)
        programs = [mission.program for mission in missions[::worlds]]
        self._texts = instruction_arrays(programs, language) if language else {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts a program in each world."""
        super().reset(seed=seed)
        self._mission, self._steps = np.zeros((2, self.num_envs), np.int64)
        self._worlds, self._history = self._starts[self._mission], History(self.num_envs)
        self._has_ended = np.ones(self.num_envs, bool)
        return self.next_rollout(), {}

    def next_rollout(self) -> Observation:
        """Gives a new program to each world that has ended one, and not yet got anywhere since.

        Programs change only here, so that a network reads each once in a rollout.
        """
        rows = np.flatnonzero(self._has_ended & (self._history.lengths == 0))
        self._mission[rows] = self.np_random.integers(len(self._starts), size=len(rows))
        self._restart(rows)
        self._has_ended[rows] = False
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
        self._history.add(np.flatnonzero(won), deeds[won])
        self._steps[won] = 0
        is_over = self._history.lengths == self._lengths[self._mission]
        ended = np.flatnonzero(is_over | truncated | (terminated & ~won))
        self._has_ended[ended] = True
        self._restart(ended)
        return self._observe(), rewards, terminated, truncated, {"success": won}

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
