import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.data.towers import Tower, _pooling
from tests import tiny


def test_cells_are_means_by_area_and_a_class_token_stands_for_the_whole():
    patches = np.arange(9.0)
    expected = [4, 4 / 3, 8 / 3, 16 / 3, 20 / 3]
    np.testing.assert_allclose(_pooling(9, 2) @ patches, expected, rtol=1e-6)
    with_token = _pooling(10, 2) @ np.r_[-1, patches]
    np.testing.assert_allclose(with_token, [-1, *expected[1:]], rtol=1e-6)


def test_a_tower_must_be_on_the_hub():
    with pytest.raises(ValueError, match="hf://owner/repo"):
        Tower("/some/folder")


def test_the_papers_trainer_runs_on_a_tower_that_sees_each_image_once(hub_tower, monkeypatch):
    captioner = kis.Captioner.from_tokenizer(tiny.TOKENIZER, hub_tower, **tiny.TEXT)
    seen, run = [], Tower.__call__
    monkeypatch.setattr(Tower, "__call__", lambda self, x: seen.append(len(x)) or run(self, x))
    monkeypatch.setattr("keras_intraspeech.training.speech.WARM_UP_STEPS", 2)
    images, captions = tiny.pictures(12)
    before = captioner.score(captioner.preprocessor.cached(images[:8]), captions[:8]).mean()
    batches = kis.data.mix((images[:8], captions[:8]), images[8:], 4)
    history = kis.ContrastiveSpeech(captioner).fit(batches, steps_per_epoch=40, verbose=0)
    assert sum(seen) <= 12
    assert "reward" in history.history
    assert captioner.score(images[:8], captions[:8]).mean() > before + 3
