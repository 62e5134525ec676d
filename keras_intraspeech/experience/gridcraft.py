"""Gridcraft as programs see it: its vocabulary, the true answers, and worlds that suit one."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from keras_intraspeech.programs import (
    Call,
    Execution,
    Names,
    Program,
    Query,
    Vocabulary,
    run_program,
)
from keras_intraspeech.programs.syntax import COMPARISONS
from keras_intraspeech.worlds.gridcraft import ITEMS, LANDMARKS, SUBTASKS, Worlds, rules
from keras_intraspeech.worlds.gridcraft.names import CHANNELS, SIDE, decode_goal, encode_goal

_ITEM, _PLACE = Names("item", ITEMS), range(1, SIDE + 1)
SUBJECTS = CHANNELS[1:]
VOCABULARY = Vocabulary(
    {name: [_ITEM if s == "item" else _PLACE for s in slots] for name, slots in SUBTASKS.items()},
    {"is_there": Names("thing", (*LANDMARKS, *ITEMS))},
    {"env": _ITEM, "agent": _ITEM},
    range(21),
)
SOURCES = (*VOCABULARY.tests, *VOCABULARY.counts)
SIGNS = (None, *COMPARISONS)
QUERY_SIZES = (len(SOURCES), len(SUBJECTS), len(SIGNS), len(VOCABULARY.numbers))
"""A network reads a query as four numbers: its places in those lists."""

_DRAWN_AT_ONCE = 32


class Mission(NamedTuple):
    """One world in which a program can be completed, and the run that a true reading gives.

    That run is the same for any policy: items do not block, and one bridge joins all the land.
    """

    program: Program
    world: Worlds
    reading: Execution


def query_numbers(query: Query) -> tuple[int, int, int, int]:
    """Returns a query as a network reads it."""
    source, subject = SOURCES.index(query.source), SUBJECTS.index(query.subject)
    return source, subject, SIGNS.index(query.comparison), query.number


@lru_cache(maxsize=1024)
def goal_numbers(call: Call) -> np.ndarray:
    """Returns a subtask as a network reads it. The array is shared."""
    return np.array(encode_goal(call.name, call.arguments), np.int32)


def as_call(goal: np.ndarray) -> Call:
    """Undoes `goal_numbers`."""
    return Call(*decode_goal(goal.tolist()))


def truth(world: Worlds, query: Query) -> bool:
    """Answers from the state of one world."""
    if query.source == "agent":
        return query.holds(int(world.inventory[0, ITEMS.index(query.subject)]))
    return query.holds(int(world.cells[0, :, :, CHANNELS.index(query.subject)].sum()))


def attempts(program: Program, rng: np.random.Generator) -> Iterator[Mission]:
    """Lets the expert try a program in one random world after another, solvable or not."""
    while True:
        worlds = Worlds.draw(rng, _DRAWN_AT_ONCE)
        changed = worlds.copy()
        for row in range(len(worlds)):
            world = changed[row : row + 1]
            reading = run_program(program, partial(truth, world), partial(_achieved, world))
            yield Mission(program, worlds[row : row + 1], reading)


def solved(program: Program, rng: np.random.Generator, tries: int) -> Iterator[Mission]:
    """Yields those of that many `attempts` that succeed."""
    return (m for m in islice(attempts(program, rng), tries) if m.reading.status == "ended")


def _achieved(world: Worlds, call: Call) -> bool:
    return rules.achieve(world.cells[0], world.position[0], world.inventory[0], goal_numbers(call))
