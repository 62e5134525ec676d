"""Listing and writing files, and the one rule for what a command may replace."""

import hashlib
import math
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PARTIAL = ".partial-"
"""Starts the name of a file that is still being written, or that a kill left unfinished."""
_MEGABYTE = 1_000_000


class WriteError(OSError):
    """A failure to write, such as a full disk. Its message names the file."""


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
    nearest = _nearest(folder)
    if not nearest.is_dir():
        raise ValueError(f"Cannot write in {folder}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ValueError(f"Cannot write in {folder}: you may not write to {nearest}.")


def check_file(path: Path, suffixes: Collection[str] = ()) -> None:
    """Raises unless a file can be written here, and its name ends in one of any `suffixes`."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(suffixes)}.")
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it exists, and is not a plain file.")
    check_folder(path.parent)


def check_output(
    path: Path,
    is_own: Callable[[Path], bool],
    overwrite: bool,
    inputs: Iterable[Path | None] = (),
    what: str = "is not an earlier result of this command",
    advice: str = "Choose another name",
) -> None:
    """Applies the rule for every output: a command replaces only its own earlier result.

    Call it before slow work. An empty file or folder holds nothing to lose, and always passes.

    Args:
        path: The file or folder that the command will write.
        is_own: Says whether what is there came from the same command, and is unchanged since.
        overwrite: The user has said to replace whatever is there.
        inputs: What the command reads. It may be neither `path` nor inside it.
        what: What the message says of something that is not the command's own.
        advice: What the message suggests before it mentions `--overwrite`.
    """
    if overwrite or not path.exists():
        return
    is_empty = not (any(path.iterdir()) if path.is_dir() else path.stat().st_size)
    sources = [source for source in inputs if source and source.exists()]
    if any(map(path.samefile, sources)):
        what = "is one of the inputs"
    elif inside := [s for s in sources if any(map(path.samefile, s.resolve().parents))]:
        what = f"holds the input {inside[0]}"
    elif is_empty or is_own(path):
        return
    raise refusal(path, what, advice)


def refusal(path: Path, what: str, advice: str) -> ValueError:
    """Returns the error of `check_output`, for a command that judges a file as it reads it."""
    return ValueError(
        f"Will not replace {path}, which {what}. {advice}. "
        "To replace it anyway, add --overwrite (overwrite=True in Python)."
    )


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns an `OSError` in the block into a `WriteError` that names `path`."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        named = WriteError(f"Cannot write {path}: {error.strerror or str(error).rstrip('.')}.")
        named.errno = error.errno
        raise named from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a place to write, which takes the place of `path` if the block ends without error."""
    check_file(path)
    real = Path(os.path.realpath(path))
    partial = real.with_name(PARTIAL + uuid.uuid4().hex)
    try:
        with writing(path):
            real.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            if real.exists():
                shutil.copymode(real, partial)
            partial.replace(real)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def reserving(path: Path, size: int) -> Iterator[None]:
    """Holds `size` bytes of the disk for `path` during slow work. Write it just after the block.

    A disk that is full already is found at once. The space is held by a file without a name, so a
    kill leaves nothing behind.
    """
    with ExitStack() as held:
        with writing(f"{path}, which needs {math.ceil(size / _MEGABYTE):,} MB"):
            file = held.enter_context(tempfile.TemporaryFile(dir=_nearest(path), buffering=0))
            # Zeros would take no room on a disk that compresses.
            while file.tell() < size:
                file.write(os.urandom(min(size - file.tell(), _MEGABYTE)))
            os.fsync(file.fileno())
        yield


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other runs from a file or folder. A kill releases it."""
    from filelock import FileLock, Timeout

    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:32]
    try:
        held = FileLock(Path(tempfile.gettempdir(), f"intraspeech-{name}.lock")).acquire(0)
    except Timeout:
        raise ValueError(f"Another run is writing {path}. Wait until it ends.") from None
    with held:
        yield


def _nearest(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if os.path.lexists(place))
