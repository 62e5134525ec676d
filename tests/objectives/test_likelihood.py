from math import log

import numpy as np
import pytest

from keras_intraspeech.objectives.likelihood import (
    log_likelihood,
    masked_mean,
    sequence_kl,
    written_mask,
)
from keras_intraspeech.tokens import END, PAD

CHANCES = np.float32([[0.1, 0.2, 0.3, 0.4], [0.25, 0.25, 0.4, 0.1], [0.7, 0.1, 0.1, 0.1]])
# Logits need not be normalised.
LOGITS = np.stack([np.log(CHANCES) + 3] * 3)
TOKENS = np.int32([[3, END, PAD], [END, END, 3], [3, PAD, 1]])


def test_a_text_runs_to_its_first_end_token_or_to_the_limit():
    np.testing.assert_array_equal(written_mask(TOKENS), [[1, 1, 0], [1, 0, 0], [1, 1, 1]])


def test_log_likelihood_counts_the_end_token_and_nothing_after_it():
    expected = np.log([0.4 * 0.4, 0.3, 0.4 * 0.25 * 0.1])
    np.testing.assert_allclose(log_likelihood(LOGITS, TOKENS), expected, rtol=1e-5)


def test_kl_goes_from_the_first_model_to_the_second():
    to_uniform = [sum(p * log(4 * p) for p in row) for row in CHANCES]
    expected = [sum(to_uniform[:2]), to_uniform[0], sum(to_uniform)]
    np.testing.assert_allclose(sequence_kl(LOGITS, 0 * LOGITS, TOKENS), expected, rtol=1e-4)
    np.testing.assert_allclose(sequence_kl(LOGITS, LOGITS - 7, TOKENS), 0, atol=1e-5)


@pytest.mark.parametrize(("mask", "mean"), [([True, False, True], 2.5), ([False] * 3, 0)])
def test_masked_mean(mask, mean):
    assert float(masked_mean(np.float32([1, 100, 4]), np.array(mask))) == mean
