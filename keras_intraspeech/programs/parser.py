"""From text to a syntax tree, or to a message that says where the mistake is."""

import os
import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, Tree, UnexpectedInput, UnexpectedToken
from lark.exceptions import VisitError
from lark.indenter import DedentError, Indenter

from keras_intraspeech.checks import resolve, unknown_name
from keras_intraspeech.programs.syntax import (
    COMPARISONS,
    Body,
    Branch,
    Call,
    If,
    Loop,
    Names,
    Program,
    Query,
    Vocabulary,
    While,
)

REPEATS = range(1001)
_LONGEST_NUMBER = 9
MAX_BYTES = 100_000
MAX_DEPTH = 20

_LOCK = threading.Lock()
"""A parser keeps its indentation between calls, so it serves one thread at a time."""
_TAB_WIDTHS = (4, 8, 2)
_KEYWORDS = ("def", "if", "elif", "else", "while", "loop")
_EXPECTED = {
    "COLON": "':'",
    "COMMA": "','",
    "LPAR": "'('",
    "RPAR": "')'",
    "LSQB": "'['",
    "RSQB": "']'",
    "COMPARISON": f"a comparison ({' '.join(COMPARISONS)})",
    "WORD": "a name or a number",
    "_NEWLINE": "the end of the line",
}


class ProgramError(ValueError):
    """A mistake in a program. Its `line` and `column` count from 1."""

    def __init__(self, line: int, column: int, message: str) -> None:
        super().__init__(f"line {line}, column {column}: {message}")
        self.line, self.column = line, column


def read_program(path: str | os.PathLike[str], vocabulary: Vocabulary) -> Program:
    """Is `parse` for a UTF-8 file, whose name then starts any error."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no program at {path}.")
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        _check_size(len(content))
        return parse(content.decode(), vocabulary)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        error.args = (f"{path}: {error}",)
        raise


def parse(text: str, vocabulary: Vocabulary) -> Program:
    """Returns a program, with its names spelled as `vocabulary` spells them.

    Raises:
        ProgramError: For the first mistake that is found.
        ValueError: If the text is over `MAX_BYTES` long, or holds no statement.
    """
    _check_size(len(text))
    text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    # Web pages indent with spaces that do not break.
    text = re.sub(r"[^\S\n\t]", " ", text)
    indents = list(re.finditer(r"^[ \t]*(?=[^\s#])", text, re.MULTILINE))
    if not indents:
        raise ValueError("The program is empty: it needs a subtask.")
    tabbed = [indent for indent in indents if "\t" in indent[0]]
    is_mixed = tabbed and any(" " in indent[0] for indent in indents)
    trees, errors = [], []
    for width in _TAB_WIDTHS if is_mixed else _TAB_WIDTHS[:1]:
        try:
            with _LOCK:
                trees.append(_tree(text, width, vocabulary))
        except ProgramError as error:
            errors.append(error)
    if not trees:
        raise max(errors, key=lambda error: error.line)
    if any(tree != trees[0] for tree in trees):
        raise ProgramError(
            text.count("\n", 0, tabbed[0].start()) + 1,
            1,
            "Tabs and spaces are mixed, and the meaning depends on a tab's width. Use one kind.",
        )
    try:
        return _Builder(vocabulary).transform(trees[0])
    except VisitError as error:
        raise error.orig_exc from None


class _Blocks(Indenter):
    NL_type, INDENT_type, DEDENT_type = "_NEWLINE", "_INDENT", "_DEDENT"
    OPEN_PAREN_types, CLOSE_PAREN_types = [], []  # type: ignore[var-annotated]
    tab_len = 1

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def handle_NL(self, token: Token) -> Iterator[Token]:
        indent = token.rsplit("\n", 1)[1]
        place = token.end_line or 0, len(indent) + 1
        try:
            # Lark would count a tab as a fixed width, wherever it stands.
            for each in super().handle_NL(token.update(value="\n" + indent.expandtabs(self.width))):
                if each.type != self.NL_type:
                    each.line, each.column = place
                yield each
        except DedentError:
            raise ProgramError(*place, "This line is indented like no block above it.") from None
        if len(self.indent_level) > MAX_DEPTH + 2:
            raise ProgramError(*place, f"Blocks may be nested {MAX_DEPTH} deep at most.")


@cache
def _parser(tab_width: int) -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", postlex=_Blocks(tab_width))


def _tree(text: str, tab_width: int, vocabulary: Vocabulary) -> Tree[Token]:
    # The first line's indentation is read as any other's, after a line end that counts for none.
    parser = _parser(tab_width).parse_interactive(f"\n{text}\n")
    parser.lexer_thread.state.line_ctr.line = 0  # type: ignore[union-attr]
    try:
        return parser.resume_parse()
    except UnexpectedInput as error:
        raise _explained(error, text, parser.accepts(), vocabulary) from None


def _explained(
    error: UnexpectedInput, text: str, expected: set[str], vocabulary: Vocabulary
) -> ProgramError:
    lines, row, column = text.split("\n"), error.line, error.column
    kind = error.token.type if isinstance(error, UnexpectedToken) else None
    if "_INDENT" in expected and "WORD" not in expected:
        above = lines if kind == "$END" else lines[: row - 1]
        row = max(i for i, line in enumerate(above, 1) if line.split("#")[0].strip())
        column = len(lines[row - 1].split("#")[0].rstrip())
        return ProgramError(row, column, "An indented line must follow this ':'.")
    if kind == "_INDENT":
        return ProgramError(row, column, "This line is indented, but no ':' starts a block here.")
    line = lines[min(row, len(lines)) - 1]
    if start := re.match(r"\s*([^\s()\[\],:#]+)", line):
        word, at, starts = start[1].lower(), start.start(1) + 1, (*_KEYWORDS, *vocabulary.subtasks)
        if word not in map(str.lower, starts):
            return ProgramError(row, at, str(unknown_name("statement", start[1], starts)))
        if re.match(r"\s*else\s+if\b", line, re.IGNORECASE):
            return ProgramError(row, at, "Write 'elif' for 'else if'.")
        if word in ("elif", "else") and column == at:
            return ProgramError(row, at, f"{word!r} must follow an 'if', at the same indentation.")
    if "$END" in expected and "WORD" not in expected:
        return ProgramError(row, column, "This line must be indented, to be part of 'def run():'.")
    wanted = " or ".join(words for name, words in _EXPECTED.items() if name in expected)
    found = line[column - 1 :].split("#")[0].strip()[:20]
    return ProgramError(
        row, column, f"Expected {wanted}, but found {repr(found) if found else 'no more'}."
    )


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"A program may be {MAX_BYTES:,} bytes long at most.")


class _Builder(Transformer[Token, Program]):
    """Checks the names in a tree that fits the grammar. It has a method for each rule."""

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
