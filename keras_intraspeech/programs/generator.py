"""Random programs. Whether a world can solve one is for the caller to check."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from keras_intraspeech.programs.syntax import (
    Body,
    Branch,
    Call,
    If,
    Loop,
    Program,
    Query,
    Statement,
    While,
)

_DEEPEST = 2
_LONGEST_BLOCK = 7
_WEIGHTS = {"call": 0.56, "if": 0.22, "while": 0.11, "loop": 0.11}


@dataclass(frozen=True)
class Phrases:
    """What a world lends the generator.

    Attributes:
        call, query: Each draws one.
        pursuit: Draws the condition of a `while`, and a subtask that works to make it false.
            Without it, a program has no loop of either kind.
    """

    call: Callable[[Random], Call]
    query: Callable[[Random], Query]
    pursuit: Callable[[Random], tuple[Query, Call]] | None = None


def draw_program(rng: Random, lines: int, phrases: Phrases) -> Program:
    """Draws a program of that many lines after `def run():`, with at least one condition."""
    if lines < 2:
        raise ValueError(f"A program with a condition has at least 2 lines, not {lines}.")
    while not (program := Program(_body(rng, lines, 0, phrases))).queries():
        pass
    return program


def _body(rng: Random, lines: int, depth: int, phrases: Phrases) -> Body:
    kinds = list(_WEIGHTS)[: 4 if phrases.pursuit else 2]
    body: list[Statement] = []
    while lines:
        (kind,) = rng.choices(kinds, [_WEIGHTS[kind] for kind in kinds])
        size = 1
        if kind == "call" or lines < 2 or depth == _DEEPEST:
            body.append(phrases.call(rng))
        elif kind == "if":
            size = rng.randint(2, min(lines, _LONGEST_BLOCK))
            body.append(_choice(rng, size, depth, phrases))
        elif kind == "while" and phrases.pursuit:
            size, (condition, call) = rng.randint(2, min(lines, 4)), phrases.pursuit(rng)
            body.append(While(condition, (call, *_body(rng, size - 2, depth + 1, phrases))))
        else:
            size = rng.randint(2, min(lines, 4))
            body.append(Loop(rng.randint(2, 3), _body(rng, size - 1, depth + 1, phrases)))
        lines -= size
    return tuple(body)


def _choice(rng: Random, lines: int, depth: int, phrases: Phrases) -> If:
    sizes = [1] * rng.randint(min(2, lines // 2), lines // 2)
    for _ in range(lines - 2 * len(sizes)):
        sizes[rng.randrange(len(sizes))] += 1
    conditions: list[Query | None] = [phrases.query(rng) for _ in sizes]
    keywords = ["if"] + ["elif"] * (len(sizes) - 1)
    if len(sizes) > 1 and rng.random() < 0.8:
        keywords[-1], conditions[-1] = "else", None
    bodies = [_body(rng, size, depth + 1, phrases) for size in sizes]
    return If(tuple(map(Branch, keywords, conditions, bodies)))
