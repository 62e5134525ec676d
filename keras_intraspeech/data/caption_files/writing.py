"""Writing tables: all at once, or a row at a time so as to go on where a kill stopped."""

import codecs
import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import regex

from keras_intraspeech.files import check_file, replacing, writing

Row = dict[str, Any]

MAX_ROW_BYTES = 1_000_000
_NUMBER = r"[-+.\w]++"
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
    check_file(path, _FORMATS)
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


class ForeignLine(ValueError):
    """A `GrowingTable`'s file holds something that is not one of its rows, on line `number`."""

    def __init__(self, path: Path, number: int) -> None:
        super().__init__(f"Will not write to {path}: its line {number} is not from an earlier run.")
        self.number = number


class GrowingTable:
    """A CSV, JSON Lines or JSON file of rows with fixed columns.

    Nothing in the file is ever dropped, but for a last row that was cut short. A file with any
    other content than such rows is refused. Rows that were edited since are kept as they are.

    Args:
        path: The file, which need not exist.
        columns: Each column's name and type, `str` or `float`. The last holds text that has no
            quotation mark, so that its closing one tells a whole row from a cut one.
    """

    def __init__(self, path: Path, columns: Mapping[str, type]) -> None:
        self.path, self.columns = path, dict(columns)
        self._format = table_format(path)
        self._header = encoded(self._format.header(columns))
        text = r'"(?:[^"]|"")*+"' if self._format is CSV else r'"(?:[^"\\]|\\.)*+"'
        cells = {name: text if kind is str else _NUMBER for name, kind in columns.items()}
        pairs = ", ".join(f'"{regex.escape(name)}": {cell}' for name, cell in cells.items())
        whole = ",".join(cells.values()) if self._format is CSV else rf" *\{{{pairs}\}}"
        self._whole_row = regex.compile(whole.encode())

    def rows(self) -> Iterator[Row]:
        """Yields the whole rows in the file. Any other content raises `ForeignLine`."""
        return (row for row, _ in self._scan())

    def count(self) -> int:
        """Returns how many whole rows the file holds."""
        return sum(1 for _ in self._scan())

    def extend(self, rows: Iterable[Row], anew: bool = False) -> Iterator[Row]:
        """Adds rows, and yields each once it is in the file. With no row, no file is made.

        With `anew`, the first row takes the place of whatever the file holds.
        """
        form, end = self._format, 0 if anew else max((end for _, end in self._scan()), default=0)
        if end:
            self._write(end, "")
        for row in rows:
            before = form.between if end else form.header(self.columns) + form.first
            end = self._write(end, before + form.row(row))
            yield row

    def _write(self, end: int, text: str) -> int:
        """Puts text after the last whole row, closes the table again, and returns the new end."""
        content = encoded(text + self._format.last)
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file:
                # Only what differs is replaced, so a file of lines simply grows.
                file.seek(end)
                same = len(os.path.commonprefix([file.read(len(content)), content]))
                file.truncate(end + same)
                file.write(content[same:])
        return end + len(encoded(text))

    def _scan(self) -> Iterator[tuple[Row, int]]:
        """Yields each whole row, and the place in the file at which its text ends."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            header = self._header
            for number, start, record in self._records(file):
                text = record.rstrip()
                is_last = start + len(record) == os.fstat(file.fileno()).st_size
                if header:
                    if text != header and not (is_last and header.startswith(record)):
                        raise ForeignLine(self.path, number)
                    header = b""
                elif self._format is JSON and text == b"]":
                    continue
                elif is_last and self._is_cut(record):
                    return
                else:
                    text = text.removesuffix(b",") if self._format is JSON else text
                    yield self._parsed(text, number), start + len(text)

    def _records(self, file: BinaryIO) -> Iterator[tuple[int, int, bytes]]:
        """Yields the line number, place and bytes of each line, or CSV row, that is not blank."""
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        number = 1
        while record := file.readline(MAX_ROW_BYTES):
            while self._format is CSV and record.count(b'"') % 2 and len(record) < MAX_ROW_BYTES:
                if not (more := file.readline(MAX_ROW_BYTES)):
                    break
                record += more
            if len(record) >= MAX_ROW_BYTES:
                raise ForeignLine(self.path, number)
            if record.strip():
                yield number, file.tell() - len(record), record
            number += record.count(b"\n")

    def _is_cut(self, record: bytes) -> bool:
        match = self._whole_row.fullmatch(record, partial=True)
        return bool(match and match.partial)

    def _parsed(self, text: bytes, number: int) -> Row:
        try:
            if self._format is CSV:
                (cells,) = csv.reader([text.decode()], strict=True)
                row = dict(zip(self.columns, map(as_written, cells), strict=True))
            else:
                row = json.loads(text)
            if list(row) == list(self.columns):
                filled = {name: "" if cell is None else cell for name, cell in row.items()}
                return {name: kind(filled[name]) for name, kind in self.columns.items()}
        except (ValueError, TypeError, AttributeError, RecursionError, csv.Error) as error:
            raise ForeignLine(self.path, number) from error
        raise ForeignLine(self.path, number)
