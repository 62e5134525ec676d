import colorsys
import itertools
import json

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import objects
from keras_intraspeech.worlds.toyhouse.objects import (
    AVATAR,
    COLORS,
    FURNITURE,
    HELD_OUT,
    KINDS,
    RGB,
    ROOM_NAMES,
    SIZES,
    SURFACES,
    TOY_SIZE,
    ObjectSpec,
    Part,
    catalogue,
    load_objects,
)
from keras_intraspeech.worlds.toyhouse.renderer import Renderer
from keras_intraspeech.worlds.toyhouse.scene import House, Pose, Room, Thing

STALK = {
    "shape": "cylinder",
    "center": [0, 0.3, 0],
    "size": [0.3, 0.6, 0.3],
    "color": [235, 230, 215],
}
CAP = {"shape": "sphere", "center": [0, 0.7, 0], "size": [1.0, 0.5, 1.0], "color": "main"}
ENTRY = {"name": "mushroom", "parts": [STALK, CAP]}
MUSHROOM = ObjectSpec(
    "mushroom",
    (
        Part("cylinder", (0, 0.3, 0), (0.3, 0.6, 0.3), (235, 230, 215)),
        Part("sphere", (0, 0.7, 0), (1, 0.5, 1), "main"),
    ),
)
TEXT = json.dumps([ENTRY], indent=2)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "toys.json"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.upper().encode(),
        TEXT.replace('"mushroom"', '" Mushroom "').replace("235", "235.0").encode(),
        json.dumps(ENTRY).encode(),
    ],
    ids=["clean", "bom", "utf-16", "crlf", "capitals", "padded", "no-list"],
)
def test_a_file_reads_the_same_however_it_was_saved(path, data):
    path.write_bytes(data)
    assert load_objects(path) == load_objects(str(path)) == (MUSHROOM,)


@pytest.mark.parametrize("source", [[ENTRY], ENTRY, (MUSHROOM,), MUSHROOM])
def test_parsed_objects_need_no_file(source):
    assert load_objects(source) == (MUSHROOM,)


def test_a_part_may_name_its_color_and_its_axis():
    nose = CAP | {"shape": "cone", "axis": "-Z", "color": "Red"}
    (spec,) = load_objects({"name": "nose", "parts": [nose]})
    assert (spec.parts[0].axis, spec.parts[0].color) == ("-z", RGB["red"])
    assert not spec.has_main_color
    assert MUSHROOM.has_main_color


@pytest.mark.parametrize(
    ("written", "name"),
    [("Ba\u0308r", "bär"), ("蘑菇", "蘑菇"), ("हाथी", "हाथी"), ("null", "null")],
)
def test_a_name_may_use_any_letters(written, name):
    assert load_objects(ENTRY | {"name": written})[0].name == name


@pytest.mark.parametrize("name", ["", "fire engine", "r2d2", "yo-yo", "../x", 7, None, "a" * 41])
def test_a_name_is_one_word(name):
    with pytest.raises(ValueError, match="object 1: a name is one word"):
        load_objects(ENTRY | {"name": name})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": "shpere"}, "unknown shape 'shpere'. Did you mean 'sphere'?"),
        ({"shape": 3}, "unknown shape 3. Use one of sphere, box, cylinder, cone."),
        ({"colour": "red"}, "unknown key 'colour'. Did you mean 'color'?"),
        ({"Size": [1, 1, 1]}, "the key 'size' is given twice"),
        ({"axis": "up"}, "unknown axis 'up'"),
        ({"color": "purpel"}, "Did you mean 'purple'?"),
        ({"color": "#ff0000"}, "or [red, green, blue]"),
        ({"color": [0, 0, 256]}, "whole numbers from 0 to 255"),
        ({"color": [0.9, 0.1, 0.1]}, "whole numbers from 0 to 255"),
        ({"size": [1, 0, 1]}, "every 'size' must be at least"),
        ({"size": [1, -1, 1]}, "every 'size' must be at least"),
        ({"size": 0.5}, "'size' must be 3 finite numbers"),
        ({"size": [1, 1]}, "'size' must be 3 finite numbers"),
        ({"size": [1, True, 1]}, "'size' must be 3 finite numbers"),
        ({"center": [0, "0.5", 0]}, "'center' must be 3 finite numbers"),
        ({"center": [0, float("nan"), 0]}, "'center' must be 3 finite numbers"),
        ({"center": [0, 10**400, 0]}, "'center' must be 3 finite numbers"),
        ({"center": [0, 70, 0]}, "y runs from 69.75 to 70.25, far outside the unit box (0 to 1)"),
    ],
)
def test_a_bad_part_is_named_with_its_file_and_object(path, change, message):
    path.write_text(json.dumps([ENTRY, {"name": "lamp", "parts": [STALK, STALK, CAP | change]}]))
    with pytest.raises(ValueError) as error:
        load_objects(path)
    assert str(error.value).startswith(f"{path}, object 2 (lamp), part 3: ")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "line 1, column 1: not valid JSON"),
        (b'[\n{"name": "a",}]', "line 2, column .*: not valid JSON"),
        ('{"name": "bär"}'.encode("cp1252"), "not UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (b'{"name": "a", "name": "b"}', "'name' is given twice, as 'a' and 'b'"),
        (b"7", "expected a list of objects"),
        (b'["ball"]', "object 1: expected"),
        (b'{"name": "a"}', "'parts' is missing"),
        (b'{"name": "a", "parts": []}', "at least one part"),
        (json.dumps([ENTRY, ENTRY | {"name": "MUSHROOM"}]).encode(), "object 1 is also called"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused(path, data, message):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=f"toys.json.*{message}"):
        load_objects(path)


def test_a_missing_file_and_a_folder_are_refused(path):
    with pytest.raises(FileNotFoundError, match=r"toys\.json"):
        load_objects(path)
    with pytest.raises(ValueError, match="cannot be read"):
        load_objects(path.parent)


def test_limits_are_stated(path):
    full = ENTRY | {"parts": [CAP] * objects.MAX_PARTS}
    assert len(load_objects(full)[0].parts) == objects.MAX_PARTS
    with pytest.raises(ValueError, match=f"limit is {objects.MAX_PARTS}"):
        load_objects(ENTRY | {"parts": [CAP] * (objects.MAX_PARTS + 1)})
    with pytest.raises(ValueError, match=f"limit is {objects.MAX_OBJECTS}"):
        load_objects([ENTRY] * (objects.MAX_OBJECTS + 1))
    path.write_bytes(TEXT.encode().ljust(objects.MAX_FILE_BYTES + 1))
    with pytest.raises(ValueError, match="limit of 16 MB"):
        load_objects(path)


SPECS = catalogue()
RENDERER = Renderer(SPECS)
BLOCK = {"shape": "box", "center": [0, 0.5, 0], "size": [1, 1, 1], "color": "main"}


def look(kind, color, heading, distance=2.0):
    thing = Thing(0, kind, color, 0, 0, distance, heading, (TOY_SIZE,) * 3)
    room = Room("kitchen", -4, -4, 4, 4, (200, 200, 200), 0)
    return RENDERER.draw(House([room], [], [thing], Pose(0, 0, 0)))


def name_of(rgb):
    """Names a colour by its hue, or by its lightness where it has next to no hue."""
    if np.ptp(rgb) < 30:
        return "white" if min(rgb) > 160 else "black" if max(rgb) < 70 else "grey"
    hues = {n: colorsys.rgb_to_hsv(*RGB[n])[0] for n in COLORS if n not in ("white", "black")}
    hue = colorsys.rgb_to_hsv(*rgb)[0]
    return min(hues, key=lambda name: abs((hues[name] - hue + 0.5) % 1 - 0.5))


def test_no_word_has_two_meanings():
    words = [*KINDS, *FURNITURE, AVATAR, *COLORS, *ROOM_NAMES]
    assert len(set(words)) == len(words)
    assert list(SPECS) == [*KINDS, *FURNITURE, AVATAR]
    assert len(KINDS) >= 20 and len(COLORS) == 10
    assert {*HELD_OUT, "guitar", "duck", "ball", "bus", "plane", "pear"} <= set(KINDS)


@pytest.mark.parametrize("kind", SPECS)
def test_built_in_objects_stand_on_the_ground_within_their_box(kind):
    centers = np.array([part.center for part in SPECS[kind].parts])
    halves = np.array([part.size for part in SPECS[kind].parts]) / 2
    low, high = (centers - halves).min(0), (centers + halves).max(0)
    assert low[1] == pytest.approx(0, abs=0.01)
    assert (abs(np.array([low, high]) - (0, 0.5, 0)) < 0.52).all()
    assert (high - low).max() > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_a_toy_is_large_and_mostly_its_own_color_from_every_side(kind):
    for heading, distance in itertools.product(range(0, 360, 30), (1.2, 2.5)):
        red, blue = look(kind, "red", heading, distance), look(kind, "blue", heading, distance)
        painted = (red.image != blue.image).any(-1).sum()
        assert red.pixels[0] >= 50, (heading, distance)
        assert painted / red.pixels[0] > 0.45, (heading, distance)


@pytest.mark.parametrize("color", COLORS)
def test_shading_keeps_a_color_nearest_to_its_name(color):
    for kind, heading in itertools.product(KINDS, (20, 130, 240)):
        view, other = look(kind, color, heading), look(kind, "pink", heading)
        other = look(kind, "green", heading) if color == "pink" else other
        seen = view.image[(view.image != other.image).any(-1)].mean(0)
        assert name_of(seen) == color, (kind, heading)


@pytest.mark.parametrize("kind", FURNITURE)
def test_each_spot_lies_on_the_top_of_its_furniture(kind):
    height, spots = SURFACES[kind]
    width, tall, deep = SIZES[kind]
    for x, z in spots:
        tops = [
            (part.center[1] + part.size[1] / 2) * tall
            for part in SPECS[kind].parts
            if abs(x / width - part.center[0]) < part.size[0] / 2
            and abs(z / deep - part.center[2]) < part.size[2] / 2
        ]
        assert max(tops) == pytest.approx(height, abs=0.002)
    for a, b in itertools.combinations(spots, 2):
        assert np.linalg.norm(np.subtract(a, b)) > TOY_SIZE


def test_extra_objects_come_last_and_do_not_linger():
    assert list(catalogue([{"name": "Block", "parts": [BLOCK]}])) == [*SPECS, "block"]
    assert "block" not in catalogue()


@pytest.mark.parametrize("name", ["Drum", "table", "person", "orange", "kitchen"])
def test_an_extra_object_cannot_take_a_built_in_name(name):
    with pytest.raises(ValueError, match=f"'{name.lower()}' is a built-in name"):
        catalogue([{"name": name, "parts": [BLOCK]}])
