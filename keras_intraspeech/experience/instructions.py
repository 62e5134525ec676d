"""Gridcraft programs as an end-to-end agent reads them: as tokens, or as English from templates."""

import re
from collections.abc import Sequence
from random import Random

import numpy as np

from keras_intraspeech.experience.gridcraft import SOURCES, SUBJECTS, VOCABULARY
from keras_intraspeech.programs import Call, Program, Query
from keras_intraspeech.programs.syntax import COMPARISONS, Line, Loop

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
