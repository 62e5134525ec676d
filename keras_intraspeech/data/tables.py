"""Rows written one at a time as CSV, JSON Lines or JSON."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from keras_intraspeech.data.files import check_file, replacing

Row = Mapping[str, Any]

_STARTS_A_FORMULA = ("=", "+", "-", "@")


class Format(NamedTuple):
    """A file is its `header` and `first`, its rows with `between` them, and `last`."""

    header: Callable[[Iterable[str]], str]
    row: Callable[[Row], str]
    first: str
    between: str
    last: str


def table_format(path: Path) -> Format:
    """Returns the format that a file's extension names, if such a file can be written there."""
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(_FORMATS)}.")
    check_file(path)
    return _FORMATS[path.suffix.lower()]


def write_table(path: Path, rows: Iterable[Row]) -> None:
    """Writes rows atomically, in the format that the file's extension names."""
    form = table_format(path)
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines(map(encoded, _pieces(form, rows)))


def json_array(rows: Iterable[Row]) -> Iterator[str]:
    """Yields the pieces of one JSON array in ASCII, which any terminal can print."""
    return _pieces(JSON._replace(row=json.dumps), rows)


def encoded(text: str) -> bytes:
    """Returns UTF-8. A file name need not be valid Unicode, and is then spelled out."""
    return text.encode(errors="backslashreplace")


def as_written(cell: str) -> str:
    """Takes off the apostrophe that is put before a formula in CSV."""
    return cell[1:] if cell.startswith("'") and _risky(cell) else cell


def _pieces(form: Format, rows: Iterable[Row]) -> Iterator[str]:
    begun = False
    for row in rows:
        yield (form.between if begun else form.header(row) + form.first) + form.row(row)
        begun = True
    if begun:
        yield form.last
    elif opening := form.header(()):
        yield opening + form.last


def _csv_line(cells: Iterable[Any], quoting: Any = csv.QUOTE_MINIMAL) -> str:
    csv.writer(line := io.StringIO(), quoting=quoting).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def _csv_row(row: Row) -> str:
    # A zero byte would make the file pass for UTF-16, or for no text at all.
    return _csv_line(map(_inert, row.values()), csv.QUOTE_NONNUMERIC).replace("\0", "\ufffd")


def _json_row(row: Row) -> str:
    return json.dumps(row, ensure_ascii=False)


def _inert(cell: Any) -> Any:
    """An apostrophe stops a spreadsheet from running text as a formula; quotes do not."""
    return f"'{cell}" if isinstance(cell, str) and _risky(cell) else cell


def _risky(cell: str) -> bool:
    # Text that only looks guarded is guarded too, so that it reads back as it was.
    cell = cell.lstrip("'")
    return cell.lstrip().startswith(_STARTS_A_FORMULA) or cell.startswith(("\t", "\r", "\n"))


CSV = Format(_csv_line, _csv_row, "\r\n", "\r\n", "\r\n")
JSON = Format(lambda _: "[", _json_row, "\n  ", ",\n  ", "\n]\n")
_FORMATS = {".csv": CSV, ".jsonl": Format(lambda _: "", _json_row, "", "\n", "\n"), ".json": JSON}
