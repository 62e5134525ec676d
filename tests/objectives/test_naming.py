import numpy as np

from keras_intraspeech.objectives.naming import naming_loss
from keras_intraspeech.tokens import END, PAD
from tests import tiny

WORDS, TOKENS = np.arange(10, 17, dtype=np.int32), np.int32([[15, END, PAD]])


def loss(logits):
    return tiny.compiled(naming_loss, logits, WORDS, TOKENS)[0]


def test_one_patch_is_enough_for_a_word_wherever_it_is():
    silent = np.full((1, 4, 7), -9, np.float32)
    left, right = silent.copy(), silent.copy()
    left[0, 0, 5] = right[0, 3, 5] = 9
    assert loss(left) < loss(silent) - 1
    np.testing.assert_allclose(loss(left), loss(right), rtol=1e-5)


def test_a_word_that_the_caption_lacks_costs():
    silent = np.full((1, 4, 7), -9, np.float32)
    wrong = silent.copy()
    wrong[0, 0, 6] = 9
    assert loss(wrong) > loss(silent)
