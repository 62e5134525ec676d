from types import SimpleNamespace

import numpy as np
import pytest

from keras_intraspeech.training.speech.picking import Consensus, Picker

REFERENCES = [["a dog runs"], ["a dog jumps"], ["a boat sails"], ["a boat sinks"]]
IMAGES = np.array([[1, 0.1], [1, -0.1], [0.1, 1], [-0.1, 1]], np.float32)
SAID = [["a dog runs on grass"], ["a dog on grass"], ["a boat at sea"], ["the boat at sea"]]
POOL = ["a dog runs dog jumps", "a dog", "a boat", "a dog"]
CAPTIONER = SimpleNamespace(
    embed=np.asarray,
    preprocessor=SimpleNamespace(images=np.asarray),
    score=lambda _, texts, truncate: np.array(
        [-50.0 if text == POOL[0] else -1.0 for text in texts]
    ),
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


def test_a_caption_scores_best_for_images_like_those_that_had_its_words():
    captions = ["a dog on grass", "a boat at sea", "qué cosa", ""]
    scores = Consensus(IMAGES, SAID).scorer(captions)(np.eye(2, dtype=np.float32))
    assert scores.argmax(axis=1).tolist() == [0, 1]
    assert not scores[:, 2:].any()


def test_repeating_a_good_word_does_not_pay():
    captions = ["a dog on grass", "a dog dog on grass grass"]
    ((once, twice),) = Consensus(IMAGES, SAID).scorer(captions)(IMAGES[:1])
    assert once > twice
