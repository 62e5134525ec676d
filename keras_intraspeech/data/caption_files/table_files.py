"""Captions in rows of text: CSV, TSV, and the Flickr8k and Flickr30k files."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from keras_intraspeech.data.caption_files.image_names import names_image
from keras_intraspeech.data.caption_files.records import MAX_CAPTION_LENGTH, Caption, Columns
from keras_intraspeech.data.caption_files.writing import as_written

MAX_TITLE_LINES = 50

_SEPARATORS = "\t|;,"
_FLICKR30K_NUMBER = re.compile("comment.?number", re.IGNORECASE)

Cells = tuple[int, list[str]]


class _Line(NamedTuple):
    """One of the first lines, as one separator divides it."""

    number: int
    separator: str
    cells: list[str]
    quoted: bool
    filled: int


def table_captions(text: str, path: Path, columns: Columns) -> Iterator[Caption]:
    """Yields the captions in a table, whichever its separator, with or without a header."""
    first, is_header = _first_row(text, path, columns)
    header = first.cells[: max(i for i, cell in enumerate(first.cells) if cell) + 1]
    if is_header:
        # Spaces keep two columns of one name apart, so that neither is lost.
        names = [name + " " * header[:i].count(name) for i, name in enumerate(header)]
    else:
        names = [f"column {i + 1}" for i in range(len(header))]
        columns = _unnamed(dict(zip(names, header, strict=True)), first, path, columns)
    text_at = min(map(names.index, columns.texts(names)), default=0)
    counter = next(filter(_FLICKR30K_NUMBER.fullmatch, names), None)
    flickr = counter is not None or _without_number(header[0]) != header[0]
    rows = []
    for number, cells in _rows(text, first, path, seldom_quoted=flickr and not first.quoted):
        where = f"{path}, line {number}"
        if is_header and cells[: len(header)] == header:
            continue
        if not is_header and not any(map(_names_image, cells)) and Columns().count_in(cells) == 2:
            raise ValueError(
                f"{where} is a header, but line {first.number} above it names an image. "
                "Remove that line if it is a title, or else move it below the header."
            )
        if any(cells[len(names) :]):
            raise ValueError(
                f"{where} has {len(cells)} cells, but the table has {len(names)} columns. "
                f"Put a caption that holds {first.separator!r} in double quotes."
            )
        row = dict.fromkeys(names, "") | dict(zip(names, map(_without_number, cells), strict=False))
        # One row of the published Flickr30k file lacks the separator after its number.
        if counter and (joined := re.fullmatch(r"\d+\s+(.*)", row[counter])):
            row[names[text_at]] = row[names[text_at]] or joined[1]
        elif len(cells) <= text_at and not _names_image(cells[-1]):
            raise ValueError(
                f"{where} has no {first.separator!r} before a caption: {cells[-1]!r:.80}."
            )
        rows.append((where, row))
    return columns.read(rows)


def _first_row(text: str, path: Path, columns: Columns) -> tuple[_Line, bool]:
    """Returns the header and True, or else the first row of a table without one and False."""
    above: list[_Line] = []
    header = None
    lines = (pair for pair in enumerate(io.StringIO(text), 1) if pair[1].strip().strip(_SEPARATORS))
    for number, line in islice(lines, MAX_TITLE_LINES + 1):
        ways = [_divided(number, line, separator) for separator in _SEPARATORS]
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


def _divided(number: int, line: str, separator: str) -> _Line:
    # Cut short, so that an over-long cell is reported by the reader of the whole table.
    reader = csv.reader([line[:MAX_CAPTION_LENGTH]], delimiter=separator, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader)]
    return _Line(number, separator, cells, line[0] == '"', sum(map(bool, cells)))


def _names_image(cell: str) -> bool:
    return names_image(_without_number(cell).removesuffix(".1"))


def _without_number(cell: str) -> str:
    """Flickr8k calls a.jpg's captions `a.jpg#0`, `a.jpg#1` and so on. One name ends in `.jpg.1`."""
    name, _, number = cell.rpartition("#")
    return name if number.isdigit() and names_image(name.removesuffix(".1")) else cell


def _unnamed(row: dict[str, str], first: _Line, path: Path, columns: Columns) -> Columns:
    """Chooses the columns of a table that has no header, by what its first row holds."""
    image = columns.image or next(name for name, cell in row.items() if _names_image(cell))
    texts = [name for name, cell in row.items() if name != image and cell and not cell.isdigit()]
    if image not in row or (columns.text not in row if columns.text else len(texts) != 1):
        raise ValueError(
            f"{path}, line {first.number}: there is no header above this row, so it is not clear "
            "which column is which. Add one, or choose as in --text-column 'column 2'."
        )
    return replace(columns, image=image, text=columns.text or texts[0])


def _rows(text: str, first: _Line, path: Path, seldom_quoted: bool) -> list[Cells]:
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


def _parsed(text: str, first: _Line, path: Path, quoted: bool) -> Iterator[Cells]:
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
