from types import SimpleNamespace

import numpy as np
import pytest

from keras_intraspeech.training.picking import Picker

REFERENCES = [["a dog runs"], ["a dog jumps"], ["a boat sails"], ["a boat sinks"]]
IMAGES = np.array([[1, 0.1], [1, -0.1], [0.1, 1], [-0.1, 1]], np.float32)
POOL = ["a dog runs dog jumps", "a dog", "a boat", "a dog"]
CAPTIONER = SimpleNamespace(
    embed=np.asarray,
    preprocessor=SimpleNamespace(images=np.asarray),
    score=lambda _, texts: np.array([-50.0 if text == POOL[0] else -1.0 for text in texts]),
)


@pytest.mark.parametrize(("weight", "best"), [(0, POOL[0]), (0.05, "a dog")])
def test_the_captioner_overrules_nonsense_that_the_listener_likes(weight, best):
    picker = Picker(CAPTIONER, IMAGES, REFERENCES, POOL, 24, weight)
    dog, boat = picker.pick(np.eye(2, dtype=np.float32), 9)
    assert (dog[0], boat[0]) == (best, "a boat")
    assert sorted(dog) == sorted(set(POOL))


def test_splicing_makes_a_caption_that_no_sample_was():
    references = [["a dog runs in deep snow"], ["the dog runs in deep snow"], *REFERENCES[2:]]
    pool = ["a dog runs on green grass", "a boy runs in deep snow"]
    picker = Picker(CAPTIONER, IMAGES, references, pool, 24, 0)
    picker.splice(IMAGES, 100, np.random.default_rng(0))
    assert picker.pick(IMAGES[:1], 1) == [["a dog runs in deep snow"]]
