"""A visitor's toy, typed or uploaded: reading it, checking its name, and drawing it."""

import re
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.data.text import words_of
from keras_intraspeech.workflows.lessons import checked_names
from keras_intraspeech.worlds.toyhouse import KINDS, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.captions import PLAIN_WORDS
from keras_intraspeech.worlds.toyhouse.meshes.files import DEFAULT_UP, read_mesh, word_in
from keras_intraspeech.worlds.toyhouse.meshes.mesh import Mesh
from keras_intraspeech.worlds.toyhouse.objects import (
    TOY_SIZE,
    ObjectSpec,
    decode_objects,
    load_objects,
)
from keras_intraspeech.worlds.toyhouse.orders.wordings import LANDMARKS
from keras_intraspeech.worlds.toyhouse.scene import House, Pose, Room, Thing

# A browser sends files without their folders, so "textures/a.png" must become "a.png".
_FOLDERS = {
    ".gltf": re.compile(rb'("uri"\s*:\s*")(?!data:)[^"]*[/\\]'),
    ".mtl": re.compile(rb"(?im)^([ \t]*map_Kd[ \t]).*[/\\]"),
}


def typed_toy(text: str) -> ObjectSpec:
    """Returns the one toy that some JSON defines."""
    entries = decode_objects(text.encode(), "The toy")
    # A string would be taken for a path.
    entries = entries if isinstance(entries, list) else [entries]
    if len(entries) != 1:
        raise ValueError("Define one toy at a time. A second lesson adds to the first.")
    return _checked(entries[0])


def uploaded_toy(files: list[str], name: str, up: str | None, is_painted: bool) -> ObjectSpec:
    """Returns the toy in a mesh file and the files that it needs.

    Args:
        files: Their paths. No path may come to hold other content.
        name: If blank, the toy is named after its file.
        up: By default, the usual axis for the format.
        is_painted: It takes the colour that is drawn for it, in place of its own.
    """
    if name := name.strip().lower():
        _check_name(name)
    meshes = [path for path in map(Path, files) if path.suffix.lower() in DEFAULT_UP]
    if len(meshes) != 1:
        raise ValueError("Upload one glTF, GLB, OBJ or STL file, with any files that it needs.")
    if not (name := name or word_in(meshes[0])):
        raise ValueError("Give the toy a name.")
    mesh = _read(meshes[0].name, tuple(files), up, is_painted)
    return _checked(ObjectSpec(name, mesh=mesh))


def portraits(toy: ObjectSpec) -> np.ndarray:
    """Returns a toy from three sides, in three colours if it takes them."""
    renderer = ToyhouseEnv(extra_objects=toy).setting.renderer
    room, views = Room("playroom", -3, -3, 3, 3, (220, 220, 215), 0), []
    for heading, color in ((180, "red"), (135, "blue"), (90, "yellow")):
        thing = Thing(0, toy.name, color, 0, 0, 1.7, heading, (TOY_SIZE,) * 3)
        view = renderer.draw(House([room], [], [thing], Pose(0, 0, 0)), 576, 432)
        views.append(view.image[140:350, 183:393])
    return np.concatenate(views, axis=1)


@lru_cache(8)
def _read(main: str, files: tuple[str, ...], up: str | None, is_painted: bool) -> Mesh:
    """Gathers the files in a folder of their own, which is all that the mesh can reach."""
    with tempfile.TemporaryDirectory() as folder:
        for path in map(Path, files):
            content, folders = path.read_bytes(), _FOLDERS.get(path.suffix.lower())
            Path(folder, path.name).write_bytes(
                folders.sub(rb"\1", content) if folders else content
            )
        try:
            mesh = read_mesh(Path(folder, main), up, with_colors=not is_painted)
        except ValueError as error:
            cause = str(error).replace("is not in its folder", "was not uploaded")
            raise ValueError(f"{main}: {cause}.") from None
    return mesh.painted(None) if is_painted else mesh


def _checked(entry: Any) -> ObjectSpec:
    try:
        (toy,) = load_objects([entry])
    except ValueError as error:
        raise ValueError(str(error).replace("objects, object 1", "The toy", 1)) from None
    _check_name(toy.name)
    return toy


def _check_name(name: str) -> None:
    if words_of(name) != [name] or any(map(str.isdigit, name)):
        raise ValueError(f"A name is one word of plain letters, and {name[:50]!r} is not.")
    checked_names(name, (*KINDS, *LANDMARKS), PLAIN_WORDS)
