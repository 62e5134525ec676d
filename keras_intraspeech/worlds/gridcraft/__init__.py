"""Gridcraft: the Program Guided Agent's world of wood, iron, gold, a river and a merchant."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from keras_intraspeech.checks import resolve
from keras_intraspeech.worlds.gridcraft import rules
from keras_intraspeech.worlds.gridcraft.rules import ACTIONS, ITEMS, LANDMARKS, SIDE, SUBTASKS
from keras_intraspeech.worlds.gridcraft.worlds import STEPS_PER_SUBTASK, Worlds, picture

__all__ = ["ACTIONS", "ITEMS", "LANDMARKS", "SUBTASKS", "GridcraftEnv", "Worlds"]

Observation = dict[str, Any]
Info = dict[str, Any]

_CHOICES: dict[str, Sequence[Any]] = dict(item=ITEMS, x=range(1, SIDE + 1), y=range(1, SIDE + 1))


class GridcraftEnv(gymnasium.Env[Observation, Any]):
    """One world and one subtask at a time. `Worlds` steps many worlds at once.

    An observation holds a row of `Worlds`'s three arrays, and the `"goal"`. An action indexes
    `ACTIONS`. The first subtask that is achieved ends the task, with a reward of 1 if it is the
    goal. A task is truncated after 40 steps.

    `reset` takes the options `subtask` and `arguments`, and draws a world where that can be done.

    Args:
        render_mode: `"rgb_array"` makes `render` return a picture of the map.

    Example:
        >>> env = GridcraftEnv()
        >>> observation, info = env.reset(seed=7, options={"subtask": "mine", "arguments": "Iron"})
        >>> observation, reward, terminated, truncated, info = env.step(env.expert_action())
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}

    def __init__(self, render_mode: str | None = None) -> None:
        if render_mode is not None:
            render_mode = resolve(render_mode, self.metadata["render_modes"], "render_mode")
        self.render_mode = render_mode
        self._worlds: Worlds | None = None
        self.observation_space = spaces.Dict(
            cells=spaces.Box(0, 255, (SIDE, SIDE, len(rules.CHANNELS)), np.uint8),
            position=spaces.Box(0, SIDE - 1, (2,), np.int32),
            inventory=spaces.Box(0, 255, (len(ITEMS),), np.int32),
            goal=spaces.MultiDiscrete(np.array(rules.GOAL_SIZES), np.int32),
        )
        self.action_space = spaces.Discrete(len(ACTIONS))

    @property
    def worlds(self) -> Worlds:
        """Holds this one world."""
        if self._worlds is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._worlds

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Starts a subtask in a new world. What the options leave open is drawn."""
        super().reset(seed=seed)
        rng, known = self.np_random, ("subtask", "arguments")
        given = {resolve(key, known, "option"): value for key, value in (options or {}).items()}
        if "arguments" in given and "subtask" not in given:
            raise ValueError("The option 'arguments' needs a 'subtask'.")
        name = resolve(given.get("subtask", rng.choice(list(SUBTASKS))), SUBTASKS, "subtask")
        choices = list(product(*(_CHOICES[slot] for slot in SUBTASKS[name])))
        arguments = given.get("arguments", choices[rng.integers(len(choices))])
        arguments = [arguments] if isinstance(arguments, str) else arguments
        goal = rules.encode_goal(name, arguments)
        while not (worlds := Worlds.draw(rng, 1)).plan([goal])[0].item():
            pass
        self._worlds = worlds
        return self.instruct(name, *arguments)

    def instruct(self, subtask: str, *arguments: str | int) -> tuple[Observation, Info]:
        """Starts another subtask in the same world, or raises if it is out of reach."""
        goal = np.array(rules.encode_goal(subtask, arguments), np.int32)
        if not self.worlds.plan([goal])[0].item():
            raise ValueError(f"{_worded(goal)} cannot be done in this world as it is.")
        self._goal, self._steps, self._achieved = goal, 0, ""
        return self._observation(), self._info()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, Info]:
        """Acts. Once a task has ended, actions still work but its verdict stands."""
        (deed,), reward = self.worlds.step([action]), 0.0
        self._steps += 1
        if deed.any() and not self._achieved and self._steps <= STEPS_PER_SUBTASK:
            self._achieved, reward = _worded(deed), float((deed == self._goal).all())
        truncated = not self._achieved and self._steps >= STEPS_PER_SUBTASK
        return self._observation(), reward, bool(self._achieved), truncated, self._info()

    def expert_action(self) -> int:
        """The first action of a shortest way to the goal."""
        return int(self.worlds.plan([self._goal])[1].item())

    def render(self) -> Any:
        """A picture, if `render_mode` is `"rgb_array"`."""
        return picture(self.worlds) if self.render_mode else None

    def _observation(self) -> Observation:
        seen = {name: rows[0] for name, rows in self.worlds.observe().items()}
        return {**seen, "goal": self._goal.copy()}

    def _info(self) -> Info:
        subtask = _worded(self._goal)
        return {
            "subtask": subtask,
            "achieved": self._achieved,
            "success": self._achieved == subtask,
        }


def _worded(goal: Any) -> str:
    name, arguments = rules.decode_goal(goal)
    return f"{name}({', '.join(map(str, arguments))})"
