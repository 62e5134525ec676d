"""Objects as data: a few coloured solids or a mesh in a unit box, read from JSON.

The box spans -0.5 to 0.5 in x and z and 0 to 1 in y. Its +z side is the front.

    [{"name": "mushroom", "parts": [
      {"shape": "cylinder", "center": [0, 0.3, 0], "size": [0.3, 0.6, 0.3], "color": "white"},
      {"shape": "sphere", "center": [0, 0.7, 0], "size": [1, 0.5, 1], "color": "main"}]},
     {"name": "burger", "mesh": "food_burger.gltf"}]
"""

import difflib
import json
import os
import reprlib
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike

from keras_intraspeech.worlds.toyhouse.meshes.files import DEFAULT_UP, UNREAD, read_mesh, word_in
from keras_intraspeech.worlds.toyhouse.meshes.fitting import array_piece, fit
from keras_intraspeech.worlds.toyhouse.meshes.hues import NEAREST
from keras_intraspeech.worlds.toyhouse.meshes.mesh import STORED_KEYS, Mesh, stored_mesh

ROOM_NAMES = ("bedroom", "kitchen", "playroom", "bathroom", "lounge")
RGB: dict[str, tuple[int, int, int]] = {
    "red": (225, 30, 35),
    "orange": (255, 135, 15),
    "yellow": (250, 230, 30),
    "green": (35, 175, 50),
    "cyan": (30, 220, 230),
    "blue": (35, 75, 235),
    "purple": (145, 45, 205),
    "pink": (255, 135, 195),
    "white": (248, 248, 248),
    "black": (28, 28, 32),
}
SHAPES = ("sphere", "box", "cylinder", "cone")
AXES = ("x", "y", "z", "-x", "-y", "-z")

MAX_FILE_BYTES = 16_000_000
MAX_OBJECTS = 1000
MAX_PARTS = 256
MAX_NAME_LENGTH = 40
MIN_SIZE = 0.001
MAX_OVERHANG = 0.5  # How far a part may reach past the unit box.


@dataclass(frozen=True)
class Part:
    """One solid of an object.

    Attributes:
        shape: One of `SHAPES`.
        center: Its middle, in the unit box.
        size: Its full extent along x, y and z, whatever its `axis`.
        color: An RGB triple, or `"main"` for the colour drawn for the object.
        axis: The direction of a cylinder's length or of a cone's tip: one of `AXES`.
    """

    shape: str
    center: tuple[float, float, float]
    size: tuple[float, float, float]
    color: tuple[int, int, int] | Literal["main"] = "main"
    axis: str = "y"


@dataclass(frozen=True)
class ObjectSpec:
    """A kind of object: the word for it, and either its parts or its mesh."""

    name: str
    parts: tuple[Part, ...] = ()
    mesh: Mesh | None = None

    @property
    def has_main_color(self) -> bool:
        """Whether the colour drawn for the object shows on it."""
        if self.mesh:
            return self.mesh.color == "main"
        return any(part.color == "main" for part in self.parts)

    @property
    def own_color(self) -> str | None:
        """For a mesh that keeps its own colours, the nearest of `COLORS` to what shows most."""
        if self.mesh is None or self.has_main_color:
            return None
        return NEAREST.get(self.mesh.color, self.mesh.color)

    @property
    def has_color(self) -> bool:
        """Whether one of `COLORS` describes it, which none does for a grey or a brown mesh."""
        return self.mesh.color not in NEAREST if self.mesh else self.has_main_color

    @property
    def height(self) -> float:
        """How far up the unit box it reaches."""
        if self.mesh:
            return self.mesh.height
        return max(part.center[1] + part.size[1] / 2 for part in self.parts)


ObjectSource = (
    str
    | os.PathLike[str]
    | Mapping[str, Any]
    | Sequence[Mapping[str, Any] | ObjectSpec]
    | ObjectSpec
)


def load_objects(source: ObjectSource, reserved: Collection[str] = ()) -> tuple[ObjectSpec, ...]:
    """Reads and checks objects.

    Args:
        source: The path of a JSON file, or what such a file holds: a list of objects, or one.
            An `ObjectSpec` may stand for an object. The path of a mesh file gives one object,
            which is named after the file.
        reserved: Words that no object may be called.

    Raises:
        ValueError: If anything is wrong. The message names the file, the object and the part.
        FileNotFoundError: If there is no such file.
    """
    entries: Any = source
    origin, folder = "objects", Path()
    if isinstance(source, str | os.PathLike):
        origin, path = os.fspath(source), Path(source).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"{path}: no such file of objects.")
        if path.suffix.lower() in (*DEFAULT_UP, *UNREAD):
            return (_named_after(path, reserved),)
        entries, folder = _read(path), path.parent
    if isinstance(entries, Mapping | ObjectSpec):
        entries = [entries]
    if not isinstance(entries, list | tuple):
        raise ValueError(f"{origin}: expected a list of objects, got {reprlib.repr(entries)}.")
    if len(entries) > MAX_OBJECTS:
        raise ValueError(f"{origin}: {len(entries)} objects, and the limit is {MAX_OBJECTS}.")

    specs: dict[str, ObjectSpec] = {}
    for number, entry in enumerate(entries, 1):
        where = f"{origin}, object {number}"
        spec = _object(entry, where, folder)
        if spec.name in specs:
            first = list(specs).index(spec.name) + 1
            raise ValueError(f"{where}: object {first} is also called {spec.name!r}.")
        if spec.name in reserved:
            raise ValueError(f"{where}: {spec.name!r} is a built-in name. Choose another.")
        specs[spec.name] = spec
    return tuple(specs.values())


def dump_objects(specs: Iterable[ObjectSpec]) -> list[dict[str, Any]]:
    """Returns objects as JSON-able data that `load_objects` takes, and that names no other file."""
    entries = [
        {"name": spec.name, "mesh": spec.mesh.stored()}
        if spec.mesh
        else {"name": spec.name, "parts": [asdict(part) for part in spec.parts]}
        for spec in specs
    ]
    return json.loads(json.dumps(entries, default=float))  # Tuples become lists.


def mesh_toy(
    name: str,
    vertices: ArrayLike,
    faces: ArrayLike,
    *,
    vertex_colors: ArrayLike | None = None,
    face_colors: ArrayLike | None = None,
    up: str = "y",
) -> ObjectSpec:
    """Makes a toy for `extra_objects` from triangles of any size, as if a file held them.

    Args:
        name: One word.
        vertices: `[V, 3]`, in right-handed axes.
        faces: `[F, 3]`: the indices of each triangle's vertices.
        vertex_colors, face_colors: Whole RGB numbers from 0 to 255, as `[V, 3]` or `[F, 3]`. With
            neither, the toy takes the colour that is drawn for it.
        up: The upward axis: one of `AXES`.
    """
    name, up = _name(name, "mesh_toy"), _choice(up, AXES, "axis", "mesh_toy")
    with _about(f"The mesh of {name!r}"):
        piece = array_piece(vertices, faces, vertex_colors, face_colors)
        return ObjectSpec(name, mesh=fit([piece], up))


def decode_objects(data: bytes, origin: str) -> Any:
    """Returns the JSON of objects that came from someone else, who may name no file of ours.

    `origin` starts any error.
    """
    entries = _decode(data, origin)
    for entry in entries if isinstance(entries, list) else [entries]:
        if isinstance(_mesh_in(entry), str):
            raise ValueError(f"{origin}: a mesh file cannot be named here. Use --objects for that.")
    return entries


def _decode(data: bytes, origin: str) -> Any:
    try:
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"the file is over the limit of {MAX_FILE_BYTES // 10**6} MB")
        return json.loads(data, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"{origin}, {place}: not valid JSON ({error.msg}).") from None
    except UnicodeDecodeError:
        raise ValueError(f"{origin}: not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ValueError(f"{origin}: nested too deeply to be a file of objects.") from None
    except ValueError as error:
        raise ValueError(f"{origin}: {error}.") from None


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _decode(file.read(MAX_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise ValueError(f"{path}: cannot be read ({error.strerror}).") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Left alone, json keeps the last of two equal keys and drops the other in silence.
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            both = f"{reprlib.repr(fields[key])} and {reprlib.repr(value)}"
            raise ValueError(f"the key {reprlib.repr(key)} is given twice, as {both}")
        fields[key] = value
    return fields


@contextmanager
def _about(subject: object) -> Iterator[None]:
    """Puts its subject before an error about a mesh."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{subject}: {error}.") from None


def _named_after(path: Path, reserved: Collection[str]) -> ObjectSpec:
    name = unicodedata.normalize("NFC", word_in(path))
    if not _is_name(name) or name in reserved:
        fault = f"{name!r} is a built-in name" if name in reserved else "it has no word for a name"
        entry = json.dumps({"name": "...", "mesh": path.name}, ensure_ascii=False)
        raise ValueError(
            f"{path}: {fault}. Rename the file, or write {entry} in a file of objects."
        )
    with _about(path):
        return ObjectSpec(name, mesh=read_mesh(path))


def _mesh_in(entry: Any) -> Any:
    pairs = entry.items() if isinstance(entry, Mapping) else ()
    return next((value for key, value in pairs if str(key).strip().lower() == "mesh"), None)


def _mesh_object(entry: Any, where: str, folder: Path) -> ObjectSpec:
    fields = checked_fields(entry, ("name", "mesh"), ("up", "color"), where)
    name, mesh = _name(fields["name"], where), fields["mesh"]
    where = f"{where} ({name})"
    up = _choice(fields["up"], AXES, "axis", where) if "up" in fields else None
    color = _color(fields["color"], where) if "color" in fields else None
    if isinstance(mesh, str | os.PathLike):
        path = folder / os.path.expanduser(os.fspath(mesh).replace("\\", "/"))
        with _about(f"{where}, {path}"):
            mesh = read_mesh(path, up, with_colors=color is None)
    elif up or not isinstance(mesh, Mapping | Mesh):
        raise ValueError(f"{where}: 'mesh' must be the path of a file; got {reprlib.repr(mesh)}.")
    elif isinstance(mesh, Mapping):
        stored = checked_fields(mesh, STORED_KEYS, (), f"{where}, stored mesh")
        with _about(f"{where}, stored mesh"):
            mesh = stored_mesh(**{key: str(value) for key, value in stored.items()})
    if color is not None:
        mesh = mesh.painted(None if color == "main" else color)
    return ObjectSpec(name, mesh=mesh)


def _object(entry: Any, where: str, folder: Path) -> ObjectSpec:
    if isinstance(entry, ObjectSpec):
        entry = {key: value for key, value in vars(entry).items() if value}
    if _mesh_in(entry) is not None:
        return _mesh_object(entry, where, folder)
    fields = checked_fields(entry, ("name", "parts"), ("mesh",), where)
    name = _name(fields["name"], where)
    where = f"{where} ({name})"
    parts = fields["parts"]
    if not isinstance(parts, list | tuple) or not parts:
        raise ValueError(f"{where}: 'parts' must be a list of at least one part.")
    if len(parts) > MAX_PARTS:
        raise ValueError(f"{where}: {len(parts)} parts, and the limit is {MAX_PARTS}.")
    return ObjectSpec(name, tuple(_part(p, f"{where}, part {n}") for n, p in enumerate(parts, 1)))


def _is_name(name: str) -> bool:
    # Many scripts write vowels as combining marks, which `isalpha` rejects.
    return (
        name[:1].isalpha()
        and len(name) <= MAX_NAME_LENGTH
        and all(unicodedata.category(letter)[0] in "LM" for letter in name)
    )


def _name(value: Any, where: str) -> str:
    name = unicodedata.normalize("NFC", value.strip().lower()) if isinstance(value, str) else ""
    if not _is_name(name):
        raise ValueError(
            f"{where}: a name is one word of at most {MAX_NAME_LENGTH} letters, with no spaces, "
            f"digits or signs; got {reprlib.repr(value)}."
        )
    return name


def _part(entry: Any, where: str) -> Part:
    fields = checked_fields(entry, ("shape", "center", "size"), ("color", "axis"), where)
    shape = _choice(fields["shape"], SHAPES, "shape", where)
    axis = _choice(fields.get("axis", "y"), AXES, "axis", where)
    center = _triple(fields["center"], "center", where)
    size = _triple(fields["size"], "size", where)
    if min(size) < MIN_SIZE:
        raise ValueError(f"{where}: every 'size' must be at least {MIN_SIZE}; got {list(size)}.")
    for letter, middle, extent, box_middle in zip("xyz", center, size, (0, 0.5, 0), strict=True):
        if abs(middle - box_middle) + extent / 2 > 0.5 + MAX_OVERHANG:
            raise ValueError(
                f"{where}: {letter} runs from {middle - extent / 2:g} to {middle + extent / 2:g}, "
                f"far outside the unit box ({box_middle - 0.5:g} to {box_middle + 0.5:g})."
            )
    return Part(shape, center, size, _color(fields.get("color", "main"), where), axis)


def _color(value: Any, where: str) -> tuple[int, int, int] | Literal["main"]:
    if isinstance(value, str):
        name = _choice(value, ("main", *RGB), "color", where, also=", or [red, green, blue]")
        return "main" if name == "main" else RGB[name]
    red, green, blue = channels = _triple(value, "color", where)
    if not all(channel.is_integer() and 0 <= channel <= 255 for channel in channels):
        raise ValueError(f"{where}: 'color' takes whole numbers from 0 to 255; got {list(value)}.")
    return int(red), int(green), int(blue)


def _triple(value: Any, key: str, where: str) -> tuple[float, float, float]:
    if not (
        isinstance(value, list | tuple)
        and len(value) == 3
        and all(isinstance(n, int | float) and not isinstance(n, bool) for n in value)
        # The comparison is false for NaN, and keeps a huge integer from overflowing a float.
        and all(abs(n) < 1e300 for n in value)
    ):
        raise ValueError(f"{where}: {key!r} must be 3 finite numbers; got {reprlib.repr(value)}.")
    return float(value[0]), float(value[1]), float(value[2])


def checked_fields(
    entry: Any, required: tuple[str, ...], optional: tuple[str, ...], where: str
) -> dict[str, Any]:
    """Returns a user's dict with its keys as they are spelled here. `where` starts any error."""
    if isinstance(entry, Part):
        entry = vars(entry)
    if not isinstance(entry, Mapping):
        keys = ", ".join(f'"{key}": ...' for key in required)
        raise ValueError(f"{where}: expected a dict like {{{keys}}}, got {reprlib.repr(entry)}.")
    fields: dict[str, Any] = {}
    for written, value in entry.items():
        key = _choice(written, required + optional, "key", where)
        if key in fields:
            raise ValueError(f"{where}: the key {key!r} is given twice.")
        fields[key] = value
    for key in required:
        if key not in fields:
            raise ValueError(f"{where}: {key!r} is missing.")
    return fields


def _choice(value: Any, valid: tuple[str, ...], what: str, where: str, also: str = "") -> str:
    word = value.strip().lower() if isinstance(value, str) else ""
    if word in valid:
        return word
    nearest = difflib.get_close_matches(word[:MAX_NAME_LENGTH], valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(
        f"{where}: unknown {what} {reprlib.repr(value)}.{hint} Use one of {', '.join(valid)}{also}."
    )


_TOYS = load_objects(Path(__file__).with_name("toys.json"))
_FIXTURES = load_objects(Path(__file__).with_name("furniture.json"))

KINDS = tuple(spec.name for spec in _TOYS)
FURNITURE = ("table", "bed", "shelf", "chair")
COLORS = tuple(RGB)
HELD_OUT = ("drum", "teddy")
AVATAR = "person"

# Metres that the unit box spans. The +z side is the front, so the back goes to the wall.
TOY_SIZE = 0.62
SIZES: dict[str, tuple[float, float, float]] = {
    "table": (1.4, 0.45, 0.75),
    "bed": (1.7, 0.6, 0.95),
    "shelf": (1.4, 0.55, 0.55),
    "chair": (0.75, 0.8, 0.75),
    AVATAR: (0.55, 1.35, 0.4),
}

# The height of each top, and the (x, z) metres from its middle at which a toy may stand.
SURFACES: dict[str, tuple[float, tuple[tuple[float, float], ...]]] = {
    "table": (0.45, ((-0.36, 0.0), (0.36, 0.0))),
    "bed": (0.35, ((-0.21, 0.1), (0.47, 0.1))),
    "shelf": (0.55, ((-0.36, 0.04), (0.36, 0.04))),
    "chair": (0.35, ((0.0, 0.06),)),
}


def catalogue(extra_objects: ObjectSource | None = None) -> dict[str, ObjectSpec]:
    """Returns every shape by name: the toys, the furniture, the avatar, then the user's own.

    Args:
        extra_objects: More toys, as `load_objects` takes them. None may share its name with a
            built-in kind, a colour or a room.
    """
    specs = {spec.name: spec for spec in _TOYS + _FIXTURES}
    if extra_objects is not None:
        extras = load_objects(extra_objects, reserved={*specs, *COLORS, *ROOM_NAMES})
        specs.update((spec.name, spec) for spec in extras)
    return specs
