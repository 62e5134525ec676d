import json

import pytest
import trimesh

from keras_intraspeech.playground.toys import typed_toy, uploaded_toy
from tests.playground.uploads import CACTUS, textured

BALL = {"shape": "sphere", "center": [0, 0.5, 0], "size": [1, 1, 1]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "line 1, column 2"),
        ("[]", "one toy"),
        ('"toys.json"', "The toy: expected a dict"),
        ("[" * 9999, "too deeply"),
        (json.dumps({"name": "zorp", "mesh": str(CACTUS)}), "cannot be named here"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_toy_is_named(text, words):
    with pytest.raises(ValueError, match=words):
        typed_toy(text)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *((name, "already knows") for name in ("floor", "Drum", "table", "kitchen", "person")),
        *((name, "is a colour") for name in ("red", "brown")),
        *((name, "one word") for name in ("tea cup", "../up", "r2", "ｆｌｏｏｒ")),
        ("seven", "is a number"),
    ],
)
def test_a_name_is_refused_for_its_true_reason(name, words):
    with pytest.raises(ValueError, match=words):
        typed_toy(json.dumps({"name": name, "parts": [BALL]}))
    with pytest.raises(ValueError, match=words):
        uploaded_toy([], name, None, False)


@pytest.mark.parametrize("name", ["sail.gltf", "sail.obj"])
def test_a_texture_is_found_without_its_folder(tmp_path, name):
    files = textured(tmp_path, name)
    assert uploaded_toy(files, "", None, False).own_color == "green"
    # The texture lies beside the mesh, but only what was uploaded is read.
    with pytest.raises(ValueError, match=f"^{name}: .*was not uploaded"):
        uploaded_toy(files[:2], "", None, False)
    assert uploaded_toy(files[:2], "", None, True).has_main_color


def test_an_stl_file_stands_on_z_unless_told_otherwise(tmp_path):
    trimesh.creation.box([1, 1, 4]).export(file := str(tmp_path / "01.stl"))
    heights = [uploaded_toy([file], "Zörp", up, False).height for up in (None, "y")]
    assert heights == pytest.approx([1, 0.25], abs=0.01)
    with pytest.raises(ValueError, match="Give the toy a name"):
        uploaded_toy([file], " ", None, False)
    with pytest.raises(ValueError, match="Upload one"):
        uploaded_toy([file, str(CACTUS)], "zorp", None, False)
