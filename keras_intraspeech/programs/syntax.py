"""Programs as syntax trees: their nodes, the names that they may use, their text, and random ones.

A node's `line` is no part of its value, and is 0 unless it was parsed.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import ClassVar, NamedTuple, TypeAlias

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}

_INDENT = "    "
_DEEPEST = 2
_LONGEST_BLOCK = 7
_WEIGHTS = {"call": 0.56, "if": 0.22, "while": 0.11, "loop": 0.11}

Body: TypeAlias = "tuple[Statement, ...]"


@dataclass(frozen=True)
class _Node:
    line: int = field(default=0, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Call(_Node):
    """A subtask, such as `place(Iron, 2, 3)`."""

    name: str
    arguments: tuple[str | int, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.arguments))})"


@dataclass(frozen=True)
class Query(_Node):
    """A condition: `is_there[River]`, or with a comparison, `env[Iron] > 0`."""

    source: str
    subject: str
    comparison: str | None = None
    number: int = 0

    def holds(self, count: int) -> bool:
        """Whether it is true where there are `count` of its subject."""
        return COMPARISONS[self.comparison or ">"](count, self.number)

    def __str__(self) -> str:
        ending = f" {self.comparison} {self.number}" if self.comparison else ""
        return f"{self.source}[{self.subject}]{ending}"


@dataclass(frozen=True)
class Branch(_Node):
    """An `if` or an `elif`, or an `else`, which has no condition."""

    keyword: str
    condition: Query | None
    body: Body

    def __str__(self) -> str:
        return f"{self.keyword} {self.condition}:" if self.condition else f"{self.keyword}:"


@dataclass(frozen=True)
class If(_Node):
    """Runs the first branch whose condition is true."""

    branches: tuple[Branch, ...]


@dataclass(frozen=True)
class While(_Node):
    """Runs its body for as long as its condition is true."""

    keyword: ClassVar[str] = "while"
    condition: Query
    body: Body

    def __str__(self) -> str:
        return f"while {self.condition}:"


@dataclass(frozen=True)
class Loop(_Node):
    """Runs its body `count` times."""

    keyword: ClassVar[str] = "loop"
    count: int
    body: Body

    def __str__(self) -> str:
        return f"loop({self.count}):"


Statement = Call | If | While | Loop
Line = Call | Branch | While | Loop


@dataclass(frozen=True)
class Program:
    """A whole program."""

    body: Body

    def lines(self) -> list[tuple[int, Line]]:
        """Returns each line's depth and its node, whose `str` is that line's text."""
        return list(_lines(self.body, 0))

    def calls(self) -> list[Call]:
        """Returns every subtask that is written in it."""
        return [node for _, node in self.lines() if isinstance(node, Call)]

    def queries(self) -> list[Query]:
        """Returns every condition that is written in it."""
        tested = [node for _, node in self.lines() if isinstance(node, Branch | While)]
        return [node.condition for node in tested if node.condition]


def _lines(body: Body, depth: int) -> Iterator[tuple[int, Line]]:
    for statement in body:
        for node in statement.branches if isinstance(statement, If) else [statement]:
            yield depth, node
            if not isinstance(node, Call):
                yield from _lines(node.body, depth + 1)


class Names(NamedTuple):
    """What may fill a place: `what` words an error, as in "Unknown item"."""

    what: str
    choices: Sequence[str]


@dataclass(frozen=True)
class Vocabulary:
    """Everything that a program may name.

    Attributes:
        subtasks: What each one's arguments may be: names, or a range of whole numbers.
        tests: The subjects of each query that stands alone, such as `is_there`.
        counts: The subjects of each query that is compared with a number, such as `env`.
        numbers: Those that a count may be compared with.

    Example:
        >>> fruit = Names("fruit", ("apple", "pear"))
        >>> words = Vocabulary({"eat": (fruit,)}, {"is_ripe": fruit}, {"bag": fruit}, range(10))
    """

    subtasks: Mapping[str, Sequence[Names | range]]
    tests: Mapping[str, Names]
    counts: Mapping[str, Names]
    numbers: range


def show(program: Program) -> str:
    """Returns the text that `parse` reads back as the same program."""
    lines = [f"{_INDENT * (depth + 1)}{node}" for depth, node in program.lines()]
    return "\n".join(["def run():", *lines, ""])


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
    """Draws a program of that many lines after `def run():`, with at least one condition.

    Whether a world can solve it is for the caller to check.
    """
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
