"""The built-in toys, furniture and colours. To add a toy, add it to `toys.json`."""

from pathlib import Path

from keras_intraspeech.worlds.toyhouse.objects import RGB as RGB
from keras_intraspeech.worlds.toyhouse.objects import ObjectSource, ObjectSpec, load_objects
from keras_intraspeech.worlds.toyhouse.scene import ROOM_NAMES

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
