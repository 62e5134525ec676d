"""From the names in a caption file to the files in a folder."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath

from keras_intraspeech.data.caption_files.records import Caption
from keras_intraspeech.data.images import images_in

_SHOWN = 5


class AmbiguousNameError(ValueError):
    """A name fits several images."""


def resolve_images(captions: Iterable[Caption], folder: str | os.PathLike[str]) -> list[Path]:
    """Returns each caption's image file. Missing images are a `ValueError` that names them."""
    names = [caption.image for caption in captions]
    images = ImageFolder(folder)
    found = {name: images.find(name) for name in dict.fromkeys(names)}
    if missing := [name for name, path in found.items() if path is None]:
        raise ValueError(
            f"{len(missing):,} of {len(found):,} captioned images "
            f"{'is' if len(missing) == 1 else 'are'} missing from {folder}: {_some(missing)}."
        )
    return [path for name in names if (path := found[name])]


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
        name. One that fits several files or leads out of the folder is a `ValueError`.
        """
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
            for name in (path.name, path.stem):
                index[folded(name)].append((path, parent))
        return index


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(repr(name[:200]) for name in names[:_SHOWN]) + more
