"""Rows written one at a time as CSV, JSON Lines or JSON."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

from keras_intraspeech.data.files import check_file, replacing

Row = Mapping[str, Any]

_STARTS_A_FORMULA = ("=", "+", "-", "@")


def check_table(path: Path) -> None:
    """Raises unless `write_table` can write here."""
    if path.suffix.lower() not in _WRITERS:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(_WRITERS)}.")
    check_file(path)


def write_table(path: Path, rows: Iterable[Row]) -> None:
    """Writes rows atomically, in the format that the file's extension names."""
    check_table(path)
    # A file name need not be valid Unicode.
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        _WRITERS[path.suffix.lower()](file, rows)


def json_array(rows: Iterable[Row]) -> Iterator[str]:
    """Yields the pieces of one JSON array, a row at a time."""
    opening = "["
    for row in rows:
        yield f"{opening}\n  {json.dumps(row)}"
        opening = ","
    yield "[]\n" if opening == "[" else "\n]\n"


def _write_csv(file: TextIO, rows: Iterable[Row]) -> None:
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    for index, row in enumerate(rows):
        if index == 0:
            csv.writer(file).writerow(row)
        writer.writerow(map(_inert, row.values()))


def _inert(cell: Any) -> Any:
    """An apostrophe stops a spreadsheet from running text as a formula; quotes do not."""
    return f"'{cell}" if isinstance(cell, str) and _risky(cell) else cell


def as_written(cell: str) -> str:
    """Takes off the apostrophe that `write_table` puts before a formula in CSV."""
    return cell[1:] if cell.startswith("'") and _risky(cell) else cell


def _risky(cell: str) -> bool:
    # Text that only looks guarded is guarded too, so that it reads back as it was.
    cell = cell.lstrip("'")
    return cell.lstrip().startswith(_STARTS_A_FORMULA) or cell.startswith(("\t", "\r", "\n"))


_WRITERS: dict[str, Callable[[TextIO, Iterable[Row]], None]] = {
    ".csv": _write_csv,
    ".jsonl": lambda file, rows: file.writelines(f"{json.dumps(row)}\n" for row in rows),
    ".json": lambda file, rows: file.writelines(json_array(rows)),
}
