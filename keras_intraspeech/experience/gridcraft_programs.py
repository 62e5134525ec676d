"""Gridcraft as programs see it: its vocabulary, the generated programs, and their wording."""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.programs import (
    Call,
    Execution,
    Names,
    Phrases,
    Program,
    Query,
    Vocabulary,
    draw_program,
    run_program,
    show,
)
from keras_intraspeech.programs.syntax import COMPARISONS, Line, Loop
from keras_intraspeech.worlds.gridcraft import ITEMS, LANDMARKS, SUBTASKS, Worlds, rules
from keras_intraspeech.worlds.gridcraft.rules import CHANNELS, SIDE, decode_goal, encode_goal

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
LINES = range(6, 12)
SIZES = {"train": 4000, "validation": 500, "test": 500}

_SPLIT_OF_DIGEST = ("test", "validation", "train", "train")
"""A program's text decides its split, so no two splits can share one."""
_TRIES = 24
_SUBTASK_WEIGHTS = {"mine": 36, "goto": 20, "place": 20, "sell": 14, "build_bridge": 10}
_COORDINATE_WEIGHTS = (4, 4, 4, 4, 4, 3, 2, 1)
"""Few maps reach the last ones."""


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


LANGUAGES = ("program", "english")

_KEYWORDS = ("if", "elif", "else", "while", "loop", "end")
_TEMPLATES = {
    "goto": ("go to {0} {1}", "walk to cell {0} {1}"),
    "build_bridge": ("build a bridge", "bridge the river"),
    "mine": ("mine {0}", "collect some {0}"),
    "place": ("place {0} at {1} {2}", "leave {0} on cell {1} {2}"),
    "sell": ("sell {0}", "take {0} to the merchant"),
    "is_there": ("there is a {0}", "you see a {0}"),
    "env": ("the map has {1} {2} {0}", "{1} {2} {0} is left"),
    "agent": ("you have {1} {2} {0}", "you carry {1} {2} {0}"),
    "<": ("fewer than", "under"),
    "<=": ("at most", "up to"),
    "==": ("exactly", "just"),
    ">=": ("at least", "no fewer than"),
    ">": ("more than", "over"),
    "if": ("if {0}", "in case {0}"),
    "elif": ("otherwise if {0}", "or else if {0}"),
    "else": ("otherwise", "if not"),
    "while": ("while {0}", "as long as {0}"),
    "loop": ("{0} times", "repeat {0} times"),
    "end": ("afterwards", "then"),
}
_SHARED = ("", ".", *map(str.lower, SUBJECTS), *map(str, VOCABULARY.numbers))
_ENGLISH = re.findall(r"[a-z]+", " ".join(text for texts in _TEMPLATES.values() for text in texts))
WORDS = {
    "program": (*_SHARED, *_KEYWORDS, *VOCABULARY.subtasks, *SOURCES, *COMPARISONS),
    "english": tuple(dict.fromkeys((*_SHARED, *_ENGLISH))),
}
"""Each language's tokens. The first is padding."""


def worded(program: Program, language: str, rng: Random) -> tuple[list[str], list[int]]:
    """Returns a program's words, and the place of each one's parent in the syntax tree.

    A line's first word is the parent of its others, and of the first words of its block. A word at
    the top has the parent -1. English ends each line with a full stop.
    """
    words, parents, heads = list[str](), list[int](), list[int]()

    def add(said: str, parent: int) -> None:
        line = said.lower().split()
        parents.extend([parent] + [len(words)] * (len(line) - 1))
        words.extend(line)

    is_english = language == "english"
    for depth, node in program.lines():
        keyword = "" if isinstance(node, Call) else node.keyword
        while len(heads) > depth:
            head = heads.pop()
            if len(heads) > depth or keyword not in ("elif", "else"):
                add(_filled("end", rng) if is_english else "end", head)
        start = len(words)
        said = f"{_english(node, rng)} ." if is_english else re.sub(r"[()\[\],:]", " ", str(node))
        add(said, heads[-1] if heads else -1)
        heads += [start] * bool(keyword)
    return words, parents


def instruction_arrays(
    programs: Sequence[Program], language: str, seed: int = 0
) -> dict[str, np.ndarray]:
    """Returns `"tokens"` and `"parents"`, each `[N, L]` and padded to the longest."""
    rng, numbers = Random(seed), {word: index for index, word in enumerate(WORDS[language])}
    texts = [worded(program, language, rng) for program in programs]
    tokens = np.zeros((len(texts), max(len(words) for words, _ in texts)), np.int32)
    parents = np.full_like(tokens, -1)
    for row, (words, above) in enumerate(texts):
        tokens[row, : len(words)], parents[row, : len(words)] = [numbers[w] for w in words], above
    return {"tokens": tokens, "parents": parents}


def _english(node: Line, rng: Random) -> str:
    if isinstance(node, Call):
        return _filled(node.name, rng, *node.arguments)
    if isinstance(node, Loop):
        return _filled(node.keyword, rng, node.count)
    return _filled(node.keyword, rng, node.condition and _asked(node.condition, rng))


def _asked(query: Query, rng: Random) -> str:
    comparison = query.comparison and _filled(query.comparison, rng)
    return _filled(query.source, rng, query.subject, comparison, query.number)


def _filled(name: str, rng: Random, *values: object) -> str:
    return rng.choice(_TEMPLATES[name]).format(*values)
