"""Gridcraft: the Program Guided Agent's world of wood, iron, gold, a river and a merchant."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image, ImageDraw, ImageFont

from keras_intraspeech.checks import resolve
from keras_intraspeech.worlds.gridcraft import rules
from keras_intraspeech.worlds.gridcraft.rules import (
    ACTIONS,
    CHANNELS,
    GOAL_SIZES,
    ITEMS,
    LANDMARKS,
    SIDE,
    SUBTASKS,
)

__all__ = ["ACTIONS", "ITEMS", "LANDMARKS", "SUBTASKS", "GridcraftEnv", "Worlds"]

Observation = dict[str, Any]
Info = dict[str, Any]

STEPS_PER_SUBTASK = 40
_CHOICES: dict[str, Sequence[Any]] = dict(item=ITEMS, x=range(1, SIDE + 1), y=range(1, SIDE + 1))


@dataclass(frozen=True, eq=False)
class Worlds:
    """N worlds. Indexing with a slice or an array gives some of them, as NumPy would.

    Attributes:
        cells: uint8 `[N, 8, 8, 7]`, by row and column: how many of each of `CHANNELS` lie there.
        position: int32 `[N, 2]`: the agent's x and y, counted from 0.
        inventory: int32 `[N, 3]`: how many of each of `ITEMS` it holds.

    Example:
        >>> worlds = Worlds.draw(np.random.default_rng(0), 1000)
        >>> deeds = worlds.step(np.zeros(1000, int))
    """

    cells: np.ndarray
    position: np.ndarray
    inventory: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, count: int) -> Self:
        """Returns random worlds."""
        cells = np.zeros((count, SIDE, SIDE, len(CHANNELS)), np.uint8)
        worlds = cls(cells, np.zeros((count, 2), np.int32), np.zeros((count, len(ITEMS)), np.int32))
        rules.fill(rng, *worlds.arrays)
        return worlds

    @classmethod
    def joined(cls, parts: Sequence["Worlds"]) -> Self:
        """Returns a copy of all the worlds in `parts`."""
        return cls(*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The three attributes."""
        return self.cells, self.position, self.inventory

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.cells[rows], self.position[rows], self.inventory[rows])

    def __setitem__(self, rows: Any, other: "Worlds") -> None:
        self.cells[rows], self.position[rows], self.inventory[rows] = other.arrays

    def copy(self) -> Self:
        """Returns worlds that change apart from these."""
        return type(self)(self.cells.copy(), self.position.copy(), self.inventory.copy())

    def observe(self) -> dict[str, np.ndarray]:
        """Returns a copy of the three attributes, by name: all that a network is shown."""
        return vars(self.copy())

    def step(self, actions: Any) -> np.ndarray:
        """Takes one of `ACTIONS` in each world. Returns the goal that it achieved, or zeros."""
        return rules.step(*self.arrays, self._checked(actions, len(ACTIONS), "actions"))

    def plan(self, goals: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns the fewest steps to each goal (0 if it is out of reach), and the first action."""
        return rules.plan(*self.arrays, self._checked(goals, GOAL_SIZES, "goals"))

    def counts(self) -> np.ndarray:
        """Returns how many of each of `CHANNELS` each map holds."""
        return self.cells.sum(axis=(1, 2), dtype=np.int32)

    def describe(self, row: int) -> dict[str, Any]:
        """Returns a world as JSON-able data. The map is rows of cells, each a list of names."""
        cells = self.cells[row]
        height, width = np.argwhere(cells.any(axis=-1)).max(axis=0) + 1
        return {
            "inventory": dict(zip(ITEMS, self.inventory[row].tolist(), strict=True)),
            "position": (self.position[row] + 1).tolist(),
            "map": [
                [np.repeat(CHANNELS[1:], cell[1:]).tolist() for cell in line[:width]]
                for line in cells[:height]
            ],
        }

    def _checked(self, values: Any, limits: Any, what: str) -> np.ndarray:
        """The kernels check no bounds."""
        array, shape = np.asarray(values), (len(self), *np.shape(limits))
        if array.shape != shape or array.dtype.kind not in "iu":
            raise ValueError(f"{what} must be integers of the shape {shape}, not {values!r}.")
        if (array < 0).any() or (array >= limits).any():
            raise ValueError(f"{what} must be at least 0 and below {limits}, not {values!r}.")
        return np.ascontiguousarray(array, np.int32)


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
            cells=spaces.Box(0, 255, (SIDE, SIDE, len(CHANNELS)), np.uint8),
            position=spaces.Box(0, SIDE - 1, (2,), np.int32),
            inventory=spaces.Box(0, 255, (len(ITEMS),), np.int32),
            goal=spaces.MultiDiscrete(np.array(GOAL_SIZES), np.int32),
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


CELL = 44
_MARGIN = 22
SIZE = (SIDE * CELL + _MARGIN, (SIDE + 1) * CELL + _MARGIN + 8)

_Shape = tuple[str, str, tuple[float, ...]]
_WATER: list[_Shape] = [("rectangle", "#3d7fd1", (0, 0, 1, 1))]
_SPRITES: dict[str, list[_Shape]] = {
    "Land": [("rectangle", "#74a85a", (0, 0, 1, 1)), ("rectangle", "#82b866", (0.03, 0.03, 1, 1))],
    "River": _WATER
    + [
        ("polygon", "#9cc8f5", (x, y, x + 0.2, y - 0.09, x + 0.4, y, x + 0.2, y - 0.03))
        for x, y in ((0.1, 0.35), (0.5, 0.75))
    ],
    "Bridge": _WATER
    + [("rectangle", "#b9854a", (0.04, y, 0.96, y + 0.19)) for y in (0.05, 0.29, 0.53, 0.77)],
    "Merchant": [
        ("rectangle", "#6b4423", (0.14, 0.3, 0.86, 0.9)),
        ("rectangle", "#2e2014", (0.22, 0.4, 0.78, 0.66)),
        ("polygon", "#d8433b", (0.18, 0.1, 0.82, 0.1, 0.96, 0.42, 0.04, 0.42)),
        ("polygon", "#fff4e6", (0.4, 0.1, 0.6, 0.1, 0.65, 0.42, 0.35, 0.42)),
    ],
    "Wood": [
        ("rectangle", "#6b4423", (0.42, 0.6, 0.58, 0.92)),
        ("polygon", "#1d5c34", (0.5, 0.25, 0.86, 0.74, 0.14, 0.74)),
        ("polygon", "#27763f", (0.5, 0.05, 0.77, 0.5, 0.23, 0.5)),
    ],
    "Iron": [
        ("polygon", "#565e6b", (0.1, 0.82, 0.2, 0.4, 0.5, 0.2, 0.8, 0.38, 0.9, 0.82)),
        ("polygon", "#c4ccd8", (0.2, 0.4, 0.5, 0.2, 0.8, 0.38, 0.46, 0.56)),
    ],
    "Gold": [
        ("polygon", "#c98a0a", (0.08, 0.76, 0.2, 0.46, 0.8, 0.46, 0.92, 0.76)),
        ("polygon", "#ffdf4f", (0.2, 0.46, 0.3, 0.28, 0.7, 0.28, 0.8, 0.46)),
    ],
    "Agent": [
        ("polygon", "#6a2fb8", (0.26, 0.94, 0.34, 0.44, 0.66, 0.44, 0.74, 0.94)),
        ("ellipse", "#f7cfa6", (0.32, 0.16, 0.68, 0.52)),
        ("polygon", "#ffffff", (0.26, 0.28, 0.38, 0.06, 0.62, 0.06, 0.74, 0.28)),
    ],
}
_PAPER, _INK = (20, 24, 32), "#f4f4f4"
_SMOOTHING = 4


def picture(worlds: Worlds, row: int = 0) -> np.ndarray:
    """Returns one world with its inventory beneath it, as uint8 pixels of `SIZE`."""
    image = Image.new("RGB", SIZE, _PAPER)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(15)

    def put(name: str, left: int, top: int, side: int = CELL, count: int | None = None) -> None:
        image.paste(sprite := _sprite(name, side), (left, top), sprite)
        if count is not None:
            corner = left + side - 2, top + side
            draw.text(corner, str(count), _INK, font, "rd", stroke_width=2, stroke_fill=_PAPER)

    cells = worlds.cells[row]
    for y, x in np.argwhere(cells.any(axis=-1)).tolist():
        left, top = _MARGIN + x * CELL, _MARGIN + y * CELL
        if not y:
            draw.text((left + CELL // 2, _MARGIN // 2), str(x + 1), _INK, font, "mm")
        if not x:
            draw.text((_MARGIN // 2, top + CELL // 2), str(y + 1), _INK, font, "mm")
        ground, *things = np.flatnonzero(cells[y, x])
        put(CHANNELS[ground], left, top)
        side = CELL // min(len(things), 2) if things else CELL
        for index, channel in enumerate(things):
            count = int(cells[y, x, channel])
            place = left + index % 2 * side, top + index // 2 * side
            put(CHANNELS[channel], *place, side, count if count > 1 else None)
    put("Agent", *(_MARGIN + CELL * worlds.position[row]).tolist())
    for index, item in enumerate(ITEMS):
        left, top = _MARGIN + index * (CELL * SIDE // 3), SIZE[1] - CELL
        put(item, left, top)
        draw.text((left + CELL, top + 14), f"{item} {worlds.inventory[row, index]}", _INK, font)
    return np.array(image)


@cache
def _sprite(name: str, side: int) -> Image.Image:
    large = Image.new("RGBA", (side * _SMOOTHING,) * 2)
    draw = ImageDraw.Draw(large)
    for shape, color, points in _SPRITES[name]:
        getattr(draw, shape)([point * large.width for point in points], color)
    return large.reduce(_SMOOTHING)
