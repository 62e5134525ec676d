"""Captions in rows of text: CSV, TSV, and the Flickr8k and Flickr30k files."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from keras_intraspeech.data.caption_files.records import (
    MAX_CAPTION_LENGTH,
    Caption,
    Columns,
    Layout,
)
from keras_intraspeech.data.caption_files.writing import as_written
from keras_intraspeech.data.images import is_image_name

MAX_TITLE_LINES = 50

_SEPARATORS = "\t|;,"
_FLICKR30K_NUMBER = re.compile("comment.?number", re.IGNORECASE)
_FLICKR30K_JOINED = re.compile(r"\d+\s+(.*)")
_A_LIST = re.compile(r"""\[\s*["'].*["']\s*\]""", re.DOTALL)

Row = tuple[int, list[str]]


class _Line(NamedTuple):
    """One of the first lines, as one separator divides it."""

    number: int
    separator: str
    cells: list[str]
    quoted: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def table_captions(text: str, path: Path, columns: Columns) -> Iterator[Caption]:
    """Yields the captions in a table, whichever its separator, with or without a header."""
    first, is_header = _first_row(text, path, columns)
    if is_header:
        layout = columns.layout(first.cells, f"{path}, line {first.number}")
    else:
        layout = _unnamed_layout(first, path, columns)
    counter = next((i for i, c in enumerate(first.cells) if _FLICKR30K_NUMBER.fullmatch(c)), None)
    flickr = counter is not None or _without_number(first.cells[0]) != first.cells[0]
    width = max(i for i, cell in enumerate(first.cells) if cell) + 1
    for number, cells in _rows(text, first, path, seldom_quoted=flickr and not first.quoted):
        where = f"{path}, line {number}"
        if is_header and cells[:width] == first.cells[:width]:
            continue
        if not is_header and not any(map(_names_image, cells)) and columns.count_in(cells) == 2:
            raise ValueError(
                f"{where} is a header, but line {first.number} above it names an image. "
                "Remove that line if it is a title, or else move it below the header."
            )
        padded = cells + [""] * (width - len(cells))
        # One row of the published Flickr30k file lacks the separator after its number.
        if counter is not None and not padded[layout.texts[0]]:
            if joined := _FLICKR30K_JOINED.fullmatch(padded[counter]):
                cells, padded[layout.texts[0]] = padded, joined[1]
        _check_width(cells, width, layout, first.separator, where)
        values: list[str | list[str]] = [*padded]
        values[layout.image] = _without_number(padded[layout.image])
        for position in layout.texts:
            values[position] = _one_or_several(padded[position])
        yield from layout.read(values, where)


def _first_row(text: str, path: Path, columns: Columns) -> tuple[_Line, bool]:
    """Returns the header and True, or else the first row of a table without one and False."""
    above: list[_Line] = []
    header = None
    for number, line in islice(_filled_lines(text), MAX_TITLE_LINES + 1):
        ways = [_Line(number, mark, _split(line, mark), line[0] == '"') for mark in _SEPARATORS]
        ways = [way for way in ways if way.filled > 1]
        headers = [way for way in ways if columns.count_in(way.cells) == 2]
        # A title can read like a header, so the last in a run of them is taken.
        if headers and not any(map(_names_image, headers[0].cells)):
            header = headers[0]
            continue
        if header:
            break
        if rows := [way for way in ways if any(map(_names_image, way.cells))]:
            # A caption may hold a separator, but the one that follows the name comes first.
            row = min(rows, key=lambda way: len(next(filter(_names_image, way.cells))))
            headers = [way for way in above if way.separator == row.separator]
            if headers and (
                headers[-1].filled >= row.filled or columns.count_in(headers[-1].cells)
            ):
                return headers[-1], True
            return row, False
        above += ways
    if header:
        return header, True
    if not above:
        raise ValueError(
            f"{path} is not a caption file: no line near its start has an image's name and a "
            "caption, with a tab, a comma, a semicolon or | between them."
        )
    return max(above, key=lambda way: (columns.count_in(way.cells), -way.number, way.filled)), True


def _filled_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.StringIO(text), 1):
        if line.strip().strip(_SEPARATORS):
            yield number, line


def _split(line: str, separator: str) -> list[str]:
    # Cut short, so that an over-long cell is reported by the reader of the whole table.
    reader = csv.reader([line[:MAX_CAPTION_LENGTH]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _names_image(cell: str) -> bool:
    return is_image_name(cell) or _without_number(cell) != cell


def _without_number(cell: str) -> str:
    """Flickr8k's file calls the captions of a.jpg `a.jpg#0`, `a.jpg#1` and so on."""
    name, _, number = cell.rpartition("#")
    # One of its names ends in ".jpg.1".
    return name if number.isdigit() and is_image_name(name.removesuffix(".1")) else cell


def _unnamed_layout(first: _Line, path: Path, columns: Columns) -> Layout:
    image = next(i for i, cell in enumerate(first.cells) if _names_image(cell))
    texts = [i for i, cell in enumerate(first.cells) if i != image and cell and not cell.isdigit()]
    if len(texts) != 1 or columns != Columns():
        raise ValueError(
            f"{path}, line {first.number}: there is no header above this row, so it is not clear "
            "which column is which. Add one, such as image,caption."
        )
    return Layout(image, (texts[0],))


def _rows(text: str, first: _Line, path: Path, seldom_quoted: bool) -> list[Row]:
    if first.separator in ",;":
        return list(_parsed(text, first, path, quoted=True))
    # Between tabs or bars, quotation marks are often just part of the caption, as in Flickr's own
    # files. They are CSV's quoting only if the whole file follows its rules.
    with suppress(ValueError):
        rows = list(_parsed(text, first, path, quoted=True))
        needed = (first.separator in cell or "\n" in cell for _, cells in rows for cell in cells)
        if not seldom_quoted or '""' in text or any(needed):
            return rows
    return list(_parsed(text, first, path, quoted=False))


def _parsed(text: str, first: _Line, path: Path, quoted: bool) -> Iterator[Row]:
    lines = islice(io.StringIO(text), first.number - 1, None)
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in lines),
        delimiter=first.separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = first.number
    try:
        for cells in reader:
            if any(_swallows_a_row(cell, first.separator) for cell in cells if "\n" in cell):
                raise csv.Error
            if any(cells := [as_written(cell).strip().lstrip("\ufeff") for cell in cells]):
                yield number, cells
            number = first.number + reader.line_num
    except csv.Error as error:
        fault = "a quotation mark is not closed, or one inside a quoted cell is not doubled"
        if "field limit" in str(error):
            fault = f"a cell is over the limit of {MAX_CAPTION_LENGTH:,} characters, or {fault}"
        raise ValueError(f"{path}, line {number}: {fault}.") from error


def _swallows_a_row(cell: str, separator: str) -> bool:
    """Two stray quotation marks make one valid cell of all the rows between them."""
    parts = (line.partition(separator) for line in cell.split("\n")[1:])
    return any(mark and _names_image(name.strip()) for name, mark, _ in parts)


def _check_width(cells: list[str], width: int, layout: Layout, separator: str, where: str) -> None:
    if any(cells[width:]):
        raise ValueError(
            f"{where} has {len(cells)} cells, but the table has {width} columns. "
            f"Put a caption that holds {separator!r} in double quotes."
        )
    if len(cells) <= layout.texts[0] and not _names_image(cells[-1]):
        raise ValueError(f"{where} has no {separator!r} before a caption: {cells[-1]!r:.80}.")


def _one_or_several(cell: str) -> str | list[str]:
    """A data frame saves a list of captions in one cell, as JSON or as Python writes it."""
    if _A_LIST.fullmatch(cell):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                if isinstance(texts := parse(cell), list):
                    return texts
    return cell
