"""Many Gridcraft worlds, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from keras_intraspeech.worlds.gridcraft import rules
from keras_intraspeech.worlds.gridcraft.names import ACTIONS, CHANNELS, GOAL_SIZES, ITEMS, SIDE

STEPS_PER_SUBTASK = 40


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
