"""From the names in a caption file to the files in a folder."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING
from urllib.parse import unquote

from keras_intraspeech.data.images import images_in, is_image_name

if TYPE_CHECKING:
    from keras_intraspeech.data.caption_files.records import Caption

_ADDRESS = re.compile(
    r"(?:\w+://[^/]*|(?=/data/(?:upload|local-files)/))/(?:data/local-files/?\?d=)?([^?]*).*"
)
# Label Studio puts eight random digits before the name of an uploaded file.
_UPLOAD = re.compile(r"data/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?")
_SHOWN = 5


class AmbiguousNameError(ValueError):
    """A name fits several images."""


def resolve_images(captions: Iterable["Caption"], folder: str | os.PathLike[str]) -> list[Path]:
    """Returns each caption's image file. Missing images are a `ValueError` that names them."""
    names = [caption.image for caption in captions]
    found = ImageFolder(folder).find_all(names)
    if fault := missing_among(found, folder):
        raise ValueError(fault)
    return [path for name in names if (path := found[name])]


def missing_among(found: dict[str, Path | None], folder: str | os.PathLike[str]) -> str | None:
    """Says which names have no file, if any."""
    if not (missing := [name for name, path in found.items() if path is None]):
        return None
    return (
        f"{len(missing):,} of {len(found):,} captioned images "
        f"{'is' if len(missing) == 1 else 'are'} missing from {folder}: {_some(missing)}."
    )


def local_name(name: str) -> str:
    """Returns the path that a URL or a Label Studio address had as a file. Others are unchanged."""
    return _UPLOAD.sub("", unquote(found[1])) if (found := _ADDRESS.fullmatch(name)) else name


def names_image(text: str) -> bool:
    """Whether a text is the name or the address of an image."""
    return is_image_name(local_name(text))


def folded(name: str) -> str:
    """A name without what copying or typing it may change: case, accents' form, kind of space."""
    return unicodedata.normalize("NFKC", name.casefold())


class ImageFolder:
    """Finds images by name, in a folder and its subfolders.

    Attributes:
        images: Every image in the folder, sorted. There is at least one.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.images = images_in(folder)
        self._root = Path(os.path.abspath(folder))

    def find(self, name: str) -> Path | None:
        """Returns the file that `name` stands for, or None.

        A name may leave out the extension and the subfolders, and may start with the folder's own
        name. An address stands for the file that its path ends in, and is never fetched. A name
        that fits several files or leads out of the folder is a `ValueError`.
        """
        if not (address := _ADDRESS.fullmatch(name)):
            return self._find(name)
        parts = [part for part in unquote(address[1]).split("/") if part]
        if _UPLOAD.match(address[1]):
            return self._find(parts[-1]) or self._find(local_name(name))
        endings = (self._inside("/".join(parts[start:])) for start in range(len(parts))[-20:])
        paths = (self.folder / ending for ending in endings)
        return next(filter(os.path.isfile, paths), None) or self._find("/".join(parts))

    def find_all(self, names: Iterable[str]) -> dict[str, Path | None]:
        """Returns what `find` does for each different name."""
        return {name: self.find(name) for name in dict.fromkeys(names)}

    def _find(self, name: str) -> Path | None:
        inner = self._inside(name)
        if os.path.isfile(exact := self.folder / inner):
            return exact
        wanted = tuple(map(folded, inner.parts))
        if not wanted:
            return None
        fits = self._by_name.get(wanted[-1], [])
        if len(wanted) > 1:
            ending = "/" + "/".join(wanted[:-1])
            fits = [(path, parent) for path, parent in fits if parent.endswith(ending)]
        paths = [path for path, _ in fits]
        paths = [path for path in paths if path.parent == exact.parent] or paths
        paths = [path for path in paths if inner.name in (path.name, path.stem)] or paths
        if len(paths) > 1:
            choices = _some([path.relative_to(self.folder).as_posix() for path in paths])
            raise AmbiguousNameError(
                f"The name {name!r} fits several images in {self.folder}: {choices}. "
                "Give its subfolder and extension in the captions."
            )
        return paths[0] if paths else None

    def _inside(self, name: str) -> Path:
        inner = Path(os.path.normpath(name.replace("\\", "/")))
        for root in (self._root, self._root.resolve()) if inner.is_absolute() else ():
            if inner.is_relative_to(root):
                return inner.relative_to(root)
        if PureWindowsPath(str(inner)).root or inner.parts[:1] == ("..",):
            raise ValueError(
                f"The image {name!r} lies outside {self.folder}. "
                "Name images by their paths within that folder."
            )
        return inner

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Path, str]]]:
        index = defaultdict(list)
        for path in self.images:
            parent = folded((self._root / path.parent.relative_to(self.folder)).as_posix())
            # Uploading a file turns the spaces in its name into underscores.
            for name in {path.name, path.stem, path.name.replace(" ", "_")}:
                index[folded(name)].append((path, parent))
        return index


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(repr(name[:200]) for name in names[:_SHOWN]) + more
