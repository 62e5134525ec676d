"""Reads a mesh file once, and finds a toy's name in the file's."""

import os
import re
from pathlib import Path

from keras_intraspeech.worlds.toyhouse.meshes.fitting import fit
from keras_intraspeech.worlds.toyhouse.meshes.folder import Folder
from keras_intraspeech.worlds.toyhouse.meshes.mesh import Mesh

DEFAULT_UP = {".gltf": "y", ".glb": "y", ".obj": "y", ".stl": "z"}
UNREAD = (".3ds", ".3mf", ".blend", ".dae", ".fbx", ".ply", ".usdz")
"""Endings of meshes in other formats."""
_FILLERS = frozenset(
    "binary ascii copy export final high hi low lo lod mesh model new poly lowpoly scan scene "
    "big large medium small tall short".split()
)
_REMEMBERED = 128

_recent: dict[tuple[Path, str, bool], tuple[Folder, Mesh]] = {}


def read_mesh(path: Path, up: str | None = None, with_colors: bool = True) -> Mesh:
    """Reads a mesh, or returns the one read before if none of its files has changed.

    Args:
        path: A file with one of the endings in `DEFAULT_UP`.
        up: The file's upward axis. By default, the usual one for its format.
        with_colors: If false, no material or texture is read.

    Raises:
        ValueError: With a message that can follow the file's name.
    """
    if path.suffix.lower() not in DEFAULT_UP:
        raise ValueError(f"the name of a mesh file must end in one of {', '.join(DEFAULT_UP)}")
    if not os.path.isfile(path):
        raise ValueError("there is no such file")
    path, up = path.absolute(), up or DEFAULT_UP[path.suffix.lower()]
    key = path, up, with_colors
    known = _recent.pop(key, None)
    if known is None or known[0].has_changed():
        # trimesh takes most of a second to import.
        from keras_intraspeech.worlds.toyhouse.meshes.formats import read_pieces

        folder = Folder(path.parent)
        known = folder, fit(read_pieces(path, folder, with_colors), up)
    _recent[key] = known
    for oldest in list(_recent)[:-_REMEMBERED]:
        _recent.pop(oldest, None)
    return known[1]


def word_in(path: Path) -> str:
    """Returns the last word of a file's name that says what it shows, or `""` if it has none."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.stem).lower()
    words = re.split(r"[\x00-`{-\x7f]+", spaced)  # Every ASCII character but a small letter.
    words = [word for word in words if len(word) > 1 or not word.isascii()]
    return ([word for word in words if word not in _FILLERS] or words or [""])[-1]
