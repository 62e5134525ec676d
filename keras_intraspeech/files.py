"""Listing files, and writing one so that a failure leaves the old one as it was."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def files_under(folder: Path) -> Iterator[Path]:
    """Yields the files in a folder and its subfolders, without hidden ones."""
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        # Data sets are often put together from links, and a link may lead back up.
        if (real := os.path.realpath(parent)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in names:
            if not name.startswith("."):
                yield Path(parent, name)


def file_digest(path: str | os.PathLike[str]) -> str:
    """Returns the SHA-256 of a file's content."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"Cannot read {path}: it is not a plain file.")
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_folder(folder: Path) -> None:
    """Raises unless files can be written in a folder, once it has been made."""
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise ValueError(f"Cannot write in {folder}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ValueError(f"Cannot write in {folder}: you may not write to {nearest}.")


def check_file(path: Path) -> None:
    """Raises unless a file can be written here. Call it before slow work."""
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it exists, and is not a plain file.")
    check_folder(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a place to write, which takes the place of `path` if the block ends without error."""
    check_file(path)
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
