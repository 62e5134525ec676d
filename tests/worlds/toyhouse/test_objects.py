import json

import pytest

from keras_intraspeech.worlds.toyhouse import objects
from keras_intraspeech.worlds.toyhouse.objects import RGB, ObjectSpec, Part, load_objects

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
