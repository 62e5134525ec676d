"""Gridcraft's names, and the numbers that stand for a subtask."""

from collections.abc import Sequence
from numbers import Integral

from keras_intraspeech.names import resolve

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
