from math import log

import numpy as np

from keras_intraspeech.objectives.matching import matching_loss


def test_the_loss_is_the_papers_with_negatives_averaged():
    chances = np.float32([[0.9, 0.2, 0.5], [0.5, 0.5, 0.5]])
    expected = [-log(0.9) - (log(0.8) + log(0.5)) / 2, 2 * log(2)]
    np.testing.assert_allclose(matching_loss(np.log(chances / (1 - chances))), expected, rtol=1e-5)


def test_confident_logits_stay_finite():
    loss = matching_loss(np.float32([[500, -500], [-500, 500]]))
    np.testing.assert_allclose(loss, [0, 1000], atol=1e-5)
