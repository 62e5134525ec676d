"""The generated Gridcraft programs: 4,000 for training, 500 for test and 500 twice as long."""

import zlib
from collections.abc import Iterator
from itertools import islice
from random import Random

import numpy as np

from keras_intraspeech.experience.gridcraft import Mission, solved
from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.programs import Call, Phrases, Program, Query, draw_program, show
from keras_intraspeech.programs.syntax import COMPARISONS
from keras_intraspeech.worlds.gridcraft import ITEMS

LINES = range(6, 12)
SIZES = {"train": 4000, "validation": 500, "test": 500}

_SPLIT_OF_DIGEST = ("test", "validation", "train", "train")
"""A program's text decides its split, so no two splits can share one."""
_TRIES = 24
_SUBTASK_WEIGHTS = {"mine": 36, "goto": 20, "place": 20, "sell": 14, "build_bridge": 10}
_COORDINATE_WEIGHTS = (4, 4, 4, 4, 4, 3, 2, 1)
"""Few maps reach the last ones."""


def _call(rng: Random) -> Call:
    (name,) = rng.choices(list(_SUBTASK_WEIGHTS), list(_SUBTASK_WEIGHTS.values()))
    item = rng.choice(ITEMS)
    arguments = {"goto": _cell(rng), "place": (item, *_cell(rng)), "build_bridge": ()}
    return Call(name, arguments.get(name, (item,)))


def _cell(rng: Random) -> tuple[str | int, ...]:
    return tuple(rng.choices(range(1, len(_COORDINATE_WEIGHTS) + 1), _COORDINATE_WEIGHTS, k=2))


def _query(rng: Random) -> Query:
    if rng.random() < 0.25:
        return Query("is_there", rng.choice(("River", "Merchant")))
    source, comparison = rng.choice(("env", "agent")), rng.choice(list(COMPARISONS))
    return Query(source, rng.choice(ITEMS), comparison, rng.randint(1, 4))


def _pursuit(rng: Random) -> tuple[Query, Call]:
    item, kind = rng.choice(ITEMS), rng.randrange(4)
    plenty, lack = rng.choice((">", ">=")), rng.choice(("<", "<="))
    if kind == 0:
        return Query("agent", item, lack, rng.randint(2, 5)), Call("mine", (item,))
    least = rng.randint(0, 2) + (plenty == ">=")
    if kind == 1:
        return Query("env", item, plenty, least), Call("mine", (item,))
    riddance = Call("sell", (item,)) if kind == 2 else Call("place", (item, *_cell(rng)))
    return Query("agent", item, plenty, least), riddance


PHRASES = Phrases(_call, _query, _pursuit)


def missions(split: str, long: bool = False, seed: int = 0, worlds: int = 1) -> Iterator[Mission]:
    """Yields a split's programs without end and without a repeat, each with a world that solves it.

    Args:
        split: "train", "validation" or "test". The first `SIZES[split]` programs are its set.
        long: Gives them twice as many `LINES`.
        seed: Decides the worlds. The programs are always the same.
        worlds: How many missions in a row have each program.
    """
    rng = np.random.default_rng(world_seeds(split, seed=seed).start)
    for program in _programs(split, long):
        yield from islice(_with_work(program, rng, 1_000_000), worlds)


def _programs(split: str, long: bool) -> Iterator[Program]:
    rng, seen = Random(f"{split} {long}"), set[str]()
    probes = np.random.default_rng(rng.getrandbits(64))
    while True:
        lines = LINES[len(seen) % len(LINES)] * (1 + long)
        text = show(program := draw_program(rng, lines, PHRASES))
        is_ours = _SPLIT_OF_DIGEST[zlib.crc32(text.encode()) % len(_SPLIT_OF_DIGEST)] == split
        if is_ours and text not in seen and any(_with_work(program, probes, _TRIES)):
            seen.add(text)
            yield program


def _with_work(program: Program, rng: np.random.Generator, tries: int) -> Iterator[Mission]:
    """Doing nothing must not complete a program."""
    return (mission for mission in solved(program, rng, tries) if mission.reading.achieved)
