import tracemalloc

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.training.agents import episodes as module
from tests import tiny


@pytest.mark.parametrize("limit", [100, 10**6])
def test_frames_come_back_as_they_went_in(limit, monkeypatch):
    monkeypatch.setattr(module, "MEMORY_LIMIT", limit)
    values, spooled = np.random.default_rng(0).random((7, 3, 2), np.float32), module.SpooledFrames()
    spooled.extend(values[:2])
    np.testing.assert_array_equal(spooled[0], values[0])
    spooled.extend(values[2:])
    joined = module.JoinedFrames([spooled, values[:0], values[::-1]])
    np.testing.assert_array_equal(list(joined), [*values, *values[::-1]], strict=True)
    with pytest.raises(ValueError, match="must all be alike"):
        spooled.extend(values.astype(np.float16))


def test_memory_holds_a_small_part_of_a_long_stream(monkeypatch):
    monkeypatch.setattr(module, "MEMORY_LIMIT", 2**20)
    monkeypatch.setattr(module, "_GROUP_STEPS", 50)
    trainer = kis.AgentTrainer(tiny.model("Agent", image_size=(96, 96)))

    def episode(number):
        image = np.full((96, 96, 3), number, np.uint8)
        return {"steps": [{"observation": {"image": image, "text": "go"}, "action": 0}] * 10}

    tracemalloc.start()
    try:
        narrated = trainer.narrate(map(episode, range(200)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * 96 * 96 * 3 / 5
    assert [frame[0, 0, 0] for frame in narrated.frames] == np.repeat(range(200), 10).tolist()
