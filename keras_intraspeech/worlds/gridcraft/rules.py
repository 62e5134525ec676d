"""Gridcraft's rules, its random maps and its expert, as Numba kernels over many worlds.

They share a file since Numba's cache does not notice a change in another. Their indices follow
`CHANNELS`, `ACTIONS` and `SUBTASKS`. A position is (x, y), and in a kernel it counts from 0.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numba import njit

from keras_intraspeech.checks import resolve

SIDE = 8
"""Of the largest map. A smaller one lies at the top left, and its other cells are empty."""
ITEMS = ("Wood", "Iron", "Gold")
LANDMARKS = ("River", "Bridge", "Merchant")
CHANNELS = ("Land", *LANDMARKS, *ITEMS)
ACTIONS = (
    "up",
    "down",
    "left",
    "right",
    "stop",
    "build_bridge",
    *(f"{verb}_{item.lower()}" for verb in ("mine", "place", "sell") for item in ITEMS),
)
SUBTASKS = {
    "goto": ("x", "y"),
    "build_bridge": (),
    "mine": ("item",),
    "place": ("item", "x", "y"),
    "sell": ("item",),
}
GOAL_SIZES = (len(SUBTASKS) + 1, len(ITEMS) + 1, SIDE + 1, SIDE + 1)
"""A goal is four numbers: its subtask, item, x and y. Each counts from 1, and 0 is none."""

Array = Any

LAND, RIVER, BRIDGE, MERCHANT, WOOD = range(5)
STOP, BUILD, MINE, PLACE, SELL = 4, 5, 6, 9, 12
GOTO_GOAL, BUILD_GOAL, MINE_GOAL, PLACE_GOAL, SELL_GOAL = range(1, 6)
_MOVES = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])
_SMALLEST = 5

kernel = njit(cache=True, nogil=True)


def encode_goal(name: str, arguments: Sequence[str | int] = ()) -> tuple[int, ...]:
    """Returns the four numbers of a subtask."""
    slots = SUBTASKS[name := resolve(name, SUBTASKS, "subtask")]
    if len(arguments) != len(slots):
        raise ValueError(f"The subtask is {name}({', '.join(slots)}), not {name}{(*arguments,)}.")
    numbers = dict(item=0, x=0, y=0)
    for slot, value in zip(slots, arguments, strict=True):
        if slot == "item":
            numbers[slot] = ITEMS.index(resolve(value, ITEMS, "item")) + 1
        elif isinstance(value, Integral) and 1 <= int(value) <= SIDE:
            numbers[slot] = int(value)
        else:
            raise ValueError(f"{slot} must be a whole number from 1 to {SIDE}, not {value!r}.")
    return (list(SUBTASKS).index(name) + 1, *numbers.values())


def decode_goal(goal: Sequence[int]) -> tuple[str, tuple[str | int, ...]]:
    """Returns a goal's name and arguments."""
    kind, item, x, y = map(int, goal)
    name = list(SUBTASKS)[kind - 1]
    values: dict[str, str | int] = dict(item=ITEMS[item - 1], x=x, y=y)
    return name, tuple(values[slot] for slot in SUBTASKS[name])


@kernel
def _has(cells: Array, x: int, y: int, channel: int) -> bool:
    return 0 <= x < len(cells) and 0 <= y < len(cells) and cells[y, x, channel] > 0


@kernel
def _is_open(cells: Array, x: int, y: int) -> bool:
    return _has(cells, x, y, LAND) or _has(cells, x, y, BRIDGE)


@kernel
def _toward_river(cells: Array, x: int, y: int) -> int:
    """Returns the first move that would lead into the river, or -1."""
    for move in range(4):
        if _has(cells, x + _MOVES[move, 0], y + _MOVES[move, 1], RIVER):
            return move
    return -1


@kernel
def _act(cells: Array, position: Array, inventory: Array, action: int, deed: Array) -> None:
    x, y, item = position[0], position[1], (action - MINE) % 3
    here = cells[y, x]
    if action < STOP:
        if _is_open(cells, x + _MOVES[action, 0], y + _MOVES[action, 1]):
            position += _MOVES[action]
    elif action == STOP:
        deed[0], deed[2], deed[3] = GOTO_GOAL, x + 1, y + 1
    elif action == BUILD:
        move = _toward_river(cells, x, y)
        if inventory[0] > 0 and move >= 0:
            there = cells[y + _MOVES[move, 1], x + _MOVES[move, 0]]
            there[RIVER], there[BRIDGE], deed[0] = 0, 1, BUILD_GOAL
            inventory[0] -= 1
    elif action < PLACE:
        if here[WOOD + item] > 0:
            here[WOOD + item] -= 1
            inventory[item] += 1
            deed[0], deed[1] = MINE_GOAL, item + 1
    elif inventory[item] > 0 and here[LAND if action < SELL else MERCHANT] > 0:
        inventory[item] -= 1
        deed[0], deed[1] = SELL_GOAL, item + 1
        if action < SELL:
            here[WOOD + item] += 1
            deed[0], deed[2], deed[3] = PLACE_GOAL, x + 1, y + 1


@kernel
def step(cells: Array, position: Array, inventory: Array, actions: Array) -> Array:
    """Changes each world in place, and returns the goal that its action achieved, or zeros."""
    deeds = np.zeros((len(cells), 4), np.int32)
    for i in range(len(cells)):
        _act(cells[i], position[i], inventory[i], actions[i], deeds[i])
    return deeds


@kernel
def _last_action(cells: Array, inventory: Array, goal: Array, x: int, y: int) -> int:
    """Returns the action that achieves a goal from a cell, or -1."""
    kind, item = goal[0], goal[1] - 1
    if kind == BUILD_GOAL:
        return BUILD if inventory[0] > 0 and _toward_river(cells, x, y) >= 0 else -1
    if kind == MINE_GOAL:
        return MINE + item if cells[y, x, WOOD + item] > 0 else -1
    if kind == SELL_GOAL:
        return SELL + item if inventory[item] > 0 and cells[y, x, MERCHANT] > 0 else -1
    # A bridge is never a destination, since where it stands is the builder's choice.
    if x + 1 != goal[2] or y + 1 != goal[3] or cells[y, x, LAND] == 0:
        return -1
    return STOP if kind == GOTO_GOAL else PLACE + item if inventory[item] > 0 else -1


@kernel
def _search(cells: Array, position: Array, inventory: Array, goal: Array) -> tuple[int, int]:
    side = len(cells)
    queue, seen = np.empty((side * side, 4), np.int64), np.zeros((side, side), np.bool_)
    queue[0, 0], queue[0, 1], queue[0, 2], queue[0, 3] = position[0], position[1], 1, -1
    seen[position[1], position[0]] = True
    head, tail = 0, 1
    while head < tail:
        x, y, steps, first = queue[head, 0], queue[head, 1], queue[head, 2], queue[head, 3]
        head += 1
        last = _last_action(cells, inventory, goal, x, y)
        if last >= 0:
            return steps, last if first < 0 else first
        for move in range(4):
            u, v = x + _MOVES[move, 0], y + _MOVES[move, 1]
            if _is_open(cells, u, v) and not seen[v, u]:
                seen[v, u] = True
                queue[tail, 0], queue[tail, 1], queue[tail, 2] = u, v, steps + 1
                queue[tail, 3] = move if first < 0 else first
                tail += 1
    return 0, 0


@kernel
def plan(cells: Array, position: Array, inventory: Array, goals: Array) -> tuple[Array, Array]:
    """Returns the fewest steps to each goal, 0 where it is out of reach, and the first action."""
    steps, actions = np.empty(len(cells), np.int32), np.empty(len(cells), np.int32)
    for i in range(len(cells)):
        steps[i], actions[i] = _search(cells[i], position[i], inventory[i], goals[i])
    return steps, actions


@kernel
def achieve(cells: Array, position: Array, inventory: Array, goal: Array) -> bool:
    """Lets the expert reach a goal in one world, and says whether it could."""
    deed = np.zeros(4, np.int32)
    while deed[0] == 0:
        steps, action = _search(cells, position, inventory, goal)
        if steps == 0:
            return False
        _act(cells, position, inventory, action, deed)
    return True


@kernel
def _land_cell(rng: Any, cells: Array) -> tuple[int, int]:
    while True:
        x, y = int(rng.random() * len(cells)), int(rng.random() * len(cells))
        if cells[y, x, LAND] > 0:
            return x, y


@kernel
def _between(rng: Any, low: int, high: int) -> int:
    return low + int(rng.random() * (high - low + 1))


@kernel
def fill(rng: Any, cells: Array, position: Array, inventory: Array) -> None:
    """Draws a world into each row of zeros."""
    for i in range(len(cells)):
        grid = cells[i]
        width, height = _between(rng, _SMALLEST, len(grid)), _between(rng, _SMALLEST, len(grid))
        grid[:height, :width, LAND] = 1
        if rng.random() < 0.5:
            if rng.random() < 0.5:
                river = grid[_between(rng, 1, height - 2), :width]
            else:
                river = grid[:height, _between(rng, 1, width - 2)]
            river[:, LAND], river[:, RIVER] = 0, 1
            while rng.random() < 0.35:
                crossing = river[_between(rng, 0, len(river) - 1)]
                crossing[RIVER], crossing[BRIDGE] = 0, 1
        if rng.random() < 0.6:
            x, y = _land_cell(rng, grid)
            grid[y, x, MERCHANT] = 1
        # A few worlds are rich, so that long programs and large numbers have a place too.
        most = 12 if rng.random() < 0.1 else 5
        for item in range(len(inventory[i])):
            inventory[i, item] = _between(rng, 0, most - 1)
            for _ in range(_between(rng, 0, most)):
                x, y = _land_cell(rng, grid)
                grid[y, x, WOOD + item] += 1
        position[i, 0], position[i, 1] = _land_cell(rng, grid)
