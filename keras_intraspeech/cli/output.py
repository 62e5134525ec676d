"""Printing. Results go to standard output, and everything else to standard error."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

_NO_WRAPPING = 10_000


def printable(text: object) -> str:
    """Spells out control characters, with which a file name could steer a terminal."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in str(text)
    )


def counted(share: Any) -> str:
    """Words a `Share` whose total varies, and may be nothing."""
    return f"{share} of {share.total}" if share and share.total else "-"


def keras_verbosity() -> int:
    """Returns `fit`'s `verbose`. In a log file, its bar would be a line for every step."""
    return 1 if sys.stderr.isatty() else 2


def say(*lines: str) -> None:
    """Prints lines of a result."""
    typer.echo("\n".join(map(printable, lines)))


def tell(*lines: object) -> None:
    """Prints lines to standard error."""
    typer.echo("\n".join(map(printable, lines)), err=True)


def plural(count: int, noun: str) -> str:
    """Words a count, such as "1 image" or "2,000 images"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_json(document: Any) -> None:
    """Prints one JSON document."""
    typer.echo(json.dumps(document, indent=2))


def print_result(as_json: bool, document: Any, *lines: str) -> None:
    """Prints the document if `--json` was given, and otherwise the lines."""
    if as_json:
        print_json(document)
    else:
        say(*lines)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table whose cells are plain text, never markup, and never cut short."""
    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else _NO_WRAPPING).print(table)


@contextmanager
def stage(title: str, total: int | None = None, bar: bool = True) -> Iterator[Callable[[], None]]:
    """Shows progress on standard error: a bar in a terminal, and elsewhere one line.

    It yields a function that counts one of `total` steps. Pass `bar=False` where results are
    printed meanwhile, which a bar would draw over.
    """
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    if not (has_bar := bar and console.is_interactive):
        tell(f"{title}...")
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not has_bar,
    ) as progress:
        yield partial(progress.advance, progress.add_task(printable(title), total=total))
