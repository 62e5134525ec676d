"""From lark's tree to ours, with each name and number checked against a world's vocabulary."""

from typing import Any

from lark import Token, Transformer, Tree
from lark.exceptions import VisitError

from keras_intraspeech.names import resolve
from keras_intraspeech.programs.syntax import Body, Branch, Call, If, Loop, Program, Query, While
from keras_intraspeech.programs.vocabulary import Names, Vocabulary

REPEATS = range(1001)
_LONGEST_NUMBER = 9


class ProgramError(ValueError):
    """A mistake in a program. Its `line` and `column` count from 1."""

    def __init__(self, line: int, column: int, message: str) -> None:
        super().__init__(f"line {line}, column {column}: {message}")
        self.line, self.column = line, column


def build(tree: Tree[Token], vocabulary: Vocabulary) -> Program:
    """Returns the program of a tree that fits the grammar, or raises a `ProgramError`."""
    try:
        return _Builder(vocabulary).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None


class _Builder(Transformer[Token, Program]):
    """Has a method for each rule of the grammar."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary

    def start(self, parts: list[Body]) -> Program:
        return Program(parts[0])

    def header(self, parts: list[Any]) -> Body:
        _value(parts[0], Names("function", ("run",)))
        return parts[1]

    def body(self, parts: list[Any]) -> Body:
        return tuple(parts)

    inline = body

    def call(self, parts: list[Token]) -> Call:
        word, *given = parts
        name = _name(word, Names("subtask", tuple(self.vocabulary.subtasks)))
        slots = self.vocabulary.subtasks[name]
        if len(given) != len(slots):
            form = Call(name, tuple(s.what if isinstance(s, Names) else "number" for s in slots))
            raise _error(word, f"This has {len(given)} argument(s), but must be {form}.")
        return Call(name, tuple(map(_value, given, slots)), line=word.line or 0)

    def query(self, parts: list[Token]) -> Query:
        word, about, *compared = parts
        tests, counts = self.vocabulary.tests, self.vocabulary.counts
        source = _name(word, Names("query", (*tests, *counts)))
        subject, line = _name(about, {**tests, **counts}[source]), word.line or 0
        if source in tests:
            if compared:
                raise _error(compared[0], f"{source}[...] takes no comparison.")
            return Query(source, subject, line=line)
        if not compared:
            raise _error(word, f"Compare this count with a number: {source}[{subject}] > 0.")
        number = _number(compared[1], self.vocabulary.numbers)
        return Query(source, subject, str(compared[0]), number, line=line)

    def choice(self, parts: list[Branch]) -> If:
        return If(tuple(parts), line=parts[0].line)

    def first(self, parts: list[Any]) -> Branch:
        return Branch(parts[0].lower(), parts[1], parts[2], line=parts[0].line)

    other = first

    def last(self, parts: list[Any]) -> Branch:
        return Branch("else", None, parts[1], line=parts[0].line)

    def repeat(self, parts: list[Any]) -> While:
        return While(parts[1], parts[2], line=parts[0].line)

    def loop(self, parts: list[Any]) -> Loop:
        return Loop(_number(parts[1], REPEATS), parts[2], line=parts[0].line)


def _value(word: Token, slot: Names | range) -> str | int:
    return _name(word, slot) if isinstance(slot, Names) else _number(word, slot)


def _name(word: Token, names: Names) -> str:
    try:
        return resolve(str(word), names.choices, names.what)
    except ValueError as error:
        raise _error(word, str(error)) from None


def _number(word: Token, allowed: range) -> int:
    if word.isdecimal() and len(word) <= _LONGEST_NUMBER and int(word) in allowed:
        return int(word)
    ends = f"from {allowed[0]:,} to {allowed[-1]:,}"
    raise _error(word, f"Expected a whole number {ends}, but found {word[:20]!r}.")


def _error(word: Token, message: str) -> ProgramError:
    return ProgramError(word.line or 0, word.column or 0, message)
