"""Keeps a mesh file, and the files that it names, to its own folder and to a size."""

import os
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

MAX_BYTES = 200_000_000  # Of a mesh file and all that it names.


class Folder:
    """The folder of a mesh file, which hands out nothing from elsewhere."""

    def __init__(self, path: Path) -> None:
        self._path, self._left = path, MAX_BYTES
        self._stamps: dict[Path, tuple[int, ...]] = {}

    def read(self, path: Path) -> bytes:
        """Returns a file's content, as long as the total stays within `MAX_BYTES`."""
        self._stamps[path] = _stamp(path)
        try:
            self._left -= path.stat().st_size
            if self._left < 0:
                limit = MAX_BYTES // 10**6
                raise ValueError(
                    f"it is over the limit of {limit} MB, with the files that it names"
                )
            return path.read_bytes()
        except OSError as error:
            raise ValueError(f"{path.name} cannot be read ({error.strerror})") from None

    def find(self, name: str) -> Path | None:
        """Returns the file that a mesh file names, or `None` if it is missing."""
        for spelling in (name, unquote(name)):
            written = PureWindowsPath(spelling)
            if written.anchor and os.path.isfile(self._path / written.name):
                written = PureWindowsPath(written.name)  # Exporters write their own machine's path.
            path = self._path.joinpath(*written.parts)
            if (
                written.anchor
                or "://" in spelling
                or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self._path))
            ):
                raise ValueError(
                    f"it names '{name}', which is outside its folder. Put that file beside it, "
                    "and name it by a relative path"
                )
            if os.path.isfile(path):
                return path
            self._stamps[path] = _stamp(path)
        return None

    def has_changed(self) -> bool:
        """Whether any file that was asked for has since been written, added or removed."""
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
