"""The names that a world gives to programs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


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
