"""The syntax tree. A node's `line` is no part of its value, and is 0 unless it was parsed."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}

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
        >>> Vocabulary({"eat": (fruit,)}, {"is_ripe": fruit}, {"basket": fruit}, range(10))
    """

    subtasks: Mapping[str, Sequence[Names | range]]
    tests: Mapping[str, Names]
    counts: Mapping[str, Names]
    numbers: range


_INDENT = "    "


def show(program: Program) -> str:
    """Returns the text that `parse` reads back as the same program."""
    lines = [f"{_INDENT * (depth + 1)}{node}" for depth, node in program.lines()]
    return "\n".join(["def run():", *lines, ""])
