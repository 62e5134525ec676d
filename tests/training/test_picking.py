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
