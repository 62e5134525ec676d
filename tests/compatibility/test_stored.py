"""What version 0.1.0 stored, on TensorFlow. These files are never replaced."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import keras_intraspeech as kis
from tests import tiny

STORED = Path(__file__).with_name("format_1")


@pytest.fixture(scope="module")
def expected():
    return json.loads((STORED / "expected.json").read_text())


def test_a_preset_opens_and_says_the_same(expected):
    captioner, (images, captions) = kis.Captioner.from_preset(STORED / "preset"), tiny.pictures(4)
    assert captioner.generate(images) == captions
    np.testing.assert_allclose(captioner.score(images, captions), expected["scores"], atol=1e-4)


def test_a_checkpoint_resumes_to_the_same_end(expected, tmp_path):
    captioner = kis.Captioner.from_preset(STORED / "preset", load_weights=False)
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    trainer = kis.training.SentenceTrainer(captioner)
    history = trainer.fit(*tiny.pictures(16), batch_size=8, epochs=3, run_dir=run, verbose=0)
    np.testing.assert_allclose(history.history["loss"], expected["losses"], rtol=1e-3)
