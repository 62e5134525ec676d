from pathlib import Path

import keras
import numpy as np
import pytest

import keras_intraspeech as kis

pytestmark = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="an export needs TensorFlow"
)


def test_it_writes_a_saved_model_over_an_earlier_one(run, zoo):
    import tensorflow as tf

    Path("out/variables").mkdir(parents=True)
    for name in ("saved_model.pb", "variables/stale"):
        Path("out", name).write_text("old")
    report = run("export", zoo / "captioner", "--out", "out", "--json").json
    assert report["saved_model"] == "out" and report["bytes"] > 0
    assert [path.name for path in Path().iterdir()] == ["out"]
    assert not Path("out/variables/stale").exists()
    images = np.full((2, 9, 9, 3), 200, np.uint8)
    said = [text.decode() for text in tf.saved_model.load("out").serve(images).numpy()]
    assert said == kis.Captioner.from_preset(zoo / "captioner").generate(images)


def test_bad_input_loses_nothing(run, zoo):
    Path("mine").mkdir()
    Path("mine/thesis.txt").write_text("mine")
    assert run("export", zoo / "prior", "--out", "out").refused("needs Captioner")
    assert run("export", zoo / "weightless", "--out", "out").refused("no weights")
    assert run("export", zoo / "captioner", "--out", "mine").refused("Choose a new folder")
    assert run("export", zoo / "captioner", "--out", "mine/thesis.txt").refused("not a folder")
    assert sorted(map(str, Path().rglob("*"))) == ["mine", "mine/thesis.txt"]
