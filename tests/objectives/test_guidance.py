import numpy as np
from keras import ops

from keras_intraspeech.objectives.guidance import guidance_loss
from keras_intraspeech.tokens import END
from tests import tiny

A, RED, BLUE, BALL, CAR, SIZE = range(4, 10)
TOKENS = np.int32([[A, RED, CAR, END], [A, BLUE, BALL, END], [A, END, BALL, END]])
EVEN = np.zeros((3, 4, SIZE), np.float32)


def pulls(prior):
    """The teacher is sure of a red ball in one patch, and less so of a blue car in another."""
    patches = np.float32([[[3, -9], [-9, 0]]])
    modifiers = 12 * np.eye(SIZE, dtype=np.float32)[None, [RED, BLUE]]

    def loss(logits):
        words = np.int32([BALL, CAR])
        return ops.sum(guidance_loss(logits, EVEN, prior, TOKENS, words, patches, modifiers))

    return -tiny.gradients(loss, EVEN)[0]


def test_the_guide_prefers_the_surest_thing_and_the_noun_that_fits_each_colour():
    pull = pulls(EVEN)
    assert pull[:2, 1].argmax(axis=-1).tolist() == [RED, RED]
    assert pull[:2, 2].argmax(axis=-1).tolist() == [BALL, CAR]


def test_it_leaves_alone_the_wording_and_all_after_the_end():
    pull = pulls(EVEN)
    assert not pull[:, [0, 3]].any() and not pull[2].any()
    assert not pull[:, 1, [BALL, CAR]].any() and not pull[:, 2, :BALL].any()


def test_the_prior_can_overrule_the_heads():
    prior = EVEN.copy()
    prior[..., BALL] = -30
    assert pulls(prior)[0, 2].argmax() == CAR


def test_no_colour_is_taught_where_the_prior_expects_none():
    prior = EVEN.copy()
    prior[0, 1, [RED, BLUE]] = -6
    pull = pulls(prior)
    assert not pull[0, 1].any() and pull[1, 1].argmax() == RED
