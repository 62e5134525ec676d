import numpy as np

from keras_intraspeech.training.picking import Consensus

REFERENCES = [["a dog runs on grass"], ["a dog on grass"], ["a boat at sea"], ["the boat at sea"]]
VECTORS = np.array([[1, 0.1], [1, -0.1], [0.1, 1], [-0.1, 1]], np.float32)


def test_a_caption_scores_best_for_images_like_those_that_had_its_words():
    captions = ["a dog on grass", "a boat at sea", "qué cosa", ""]
    scores = Consensus(VECTORS, REFERENCES).scorer(captions)(np.eye(2, dtype=np.float32))
    assert scores.argmax(axis=1).tolist() == [0, 1]
    assert not scores[:, 2:].any()


def test_repeating_a_good_word_does_not_pay():
    captions = ["a dog on grass", "a dog dog on grass grass"]
    ((once, twice),) = Consensus(VECTORS, REFERENCES).scorer(captions)(VECTORS[:1])
    assert once > twice
