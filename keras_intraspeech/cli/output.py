"""Printing. Results go to standard output, and everything else to standard error."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Self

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


def say(text: str = "") -> None:
    """Prints one line of a result."""
    typer.echo(printable(text))


def tell(text: str) -> None:
    """Prints to standard error."""
    typer.echo(text, err=True)


def warn(text: object) -> None:
    """Prints to standard error what may hold a user's text or file name."""
    tell(printable(text))


def plural(count: int, noun: str) -> str:
    """Words a count, such as "1 image" or "2,000 images"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_json(document: Any) -> None:
    """Prints one JSON document."""
    typer.echo(json.dumps(document, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table whose cells are plain text, never markup, and never cut short."""
    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else _NO_WRAPPING).print(table)


class Stages:
    """Progress on standard error: a bar in a terminal, and elsewhere a line for each stage.

    Args:
        description, total: The first stage and its number of steps, if those are known.
        bar: False where results are printed meanwhile, which a bar would draw over.
    """

    def __init__(self, description: str = "", total: int | None = None, bar: bool = True) -> None:
        self._first = description, total
        console = Console(stderr=True)
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not (bar and console.is_interactive),
        )

    def __enter__(self) -> Self:
        self._progress.start()
        if self._first[0]:
            self.start(*self._first)
        return self

    def __exit__(self, *exception: object) -> None:
        self._progress.stop()

    def start(self, description: str, total: int | None = None) -> None:
        """Ends the last stage, and begins one of `total` steps."""
        for task in self._progress.task_ids:
            self._progress.remove_task(task)
        self._task = self._progress.add_task(printable(description), total=total)
        if self._progress.disable:
            warn(f"{description}...")

    def advance(self) -> None:
        """Counts one step."""
        self._progress.advance(self._task)
