import itertools

import numpy as np
import pytest
from keras import ops

from keras_intraspeech.objectives.likelihood import log_likelihood
from keras_intraspeech.objectives.reinforce import leave_one_out_advantages, reinforce_loss
from keras_intraspeech.tokens import END, PAD
from tests import tiny

# Every text of at most two tokens from a vocabulary of three, which holds the end token.
TEXTS = np.array([*itertools.product((0, 1), (0, 1, END)), (END, PAD)], np.int32)
# The logits of the first token, then those of the second after each first one.
TABLE = np.random.default_rng(0).normal(size=(4, 3))
SCORES = np.random.default_rng(1).normal(5, 2, len(TEXTS))
LOG_PRIOR = np.log(tiny.softmax(np.random.default_rng(2).normal(size=len(TEXTS))))


def chances(table):
    p = tiny.softmax(table)
    return np.array([p[0, a] * (1 if a == END else p[1 + a, b]) for a, b in TEXTS])


def exact_gradient(kl_weight):
    def bound(table):
        q = chances(table)
        return q @ SCORES - kl_weight * q @ (np.log(q) - LOG_PRIOR)

    nudges = 1e-5 * np.eye(TABLE.size).reshape(-1, *TABLE.shape)
    return np.reshape([(bound(TABLE + n) - bound(TABLE - n)) / 2e-5 for n in nudges], TABLE.shape)


@pytest.mark.parametrize("kl_weight", [0.0, 1.0])
@pytest.mark.parametrize("samples", [2, 3])
def test_the_expected_gradient_is_that_of_the_bound(samples, kl_weight):
    draws = np.array(list(itertools.product(range(len(TEXTS)), repeat=samples)))
    chance = chances(TABLE)[draws].prod(axis=1, keepdims=True)
    assert chance.sum() == pytest.approx(1)
    rows = np.stack([np.zeros(len(TEXTS), int), 1 + TEXTS[:, 0]], axis=1)

    def expected_loss(table):
        log_q = ops.take(log_likelihood(ops.take(table, rows, axis=0), TEXTS), draws)
        rewards = np.float32(SCORES + kl_weight * LOG_PRIOR)[draws] - kl_weight * log_q
        # The loss is a mean over draws, so this weight turns it into their expectation.
        weighted = log_q * np.float32(len(draws) * chance)
        return reinforce_loss(weighted, leave_one_out_advantages(rewards))

    (gradient,) = tiny.gradients(expected_loss, TABLE)
    assert np.abs(gradient).max() > 0.1
    np.testing.assert_allclose(-gradient, exact_gradient(kl_weight), atol=1e-4)


def test_the_baseline_is_the_mean_of_the_same_images_other_samples():
    advantages = leave_one_out_advantages(np.float32([[1, 2, 6], [10, 10, 10]]))
    np.testing.assert_allclose(advantages, [[1 - 4, 2 - 3.5, 6 - 1.5], [0, 0, 0]], atol=1e-6)


def test_one_sample_has_no_baseline():
    with pytest.raises(ValueError, match="at least 2 samples"):
        leave_one_out_advantages(np.zeros((4, 1), np.float32))
