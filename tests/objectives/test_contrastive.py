import math

import numpy as np
import pytest

from keras_intraspeech.objectives.contrastive import contrastive_loss, image_log_probability
from tests import tiny

IMAGES = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
CAPTIONS = np.random.default_rng(1).normal(size=(3, 2, 5)).astype(np.float32)
PAIRS = [(image, sample) for image in range(3) for sample in range(2)]


def log_share(scores, own):
    return scores[own] - math.log(sum(map(math.exp, scores)))


def picks_image(b, k):
    return log_share([image @ CAPTIONS[b, k] for image in IMAGES], b)


def picks_caption(b, k):
    return log_share([IMAGES[b] @ captions[k] for captions in CAPTIONS], b)


def test_the_reward_is_the_chance_of_picking_the_captions_own_image():
    found = tiny.compiled(image_log_probability, IMAGES, CAPTIONS)
    assert found.shape == (3, 2)
    np.testing.assert_allclose(found.ravel(), [picks_image(*pair) for pair in PAIRS], atol=1e-5)


def test_the_loss_averages_both_directions():
    expected = -np.mean([[picks_image(*pair), picks_caption(*pair)] for pair in PAIRS])
    assert tiny.compiled(contrastive_loss, IMAGES, CAPTIONS) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("scale", "loss"), [(0, math.log(4)), (1000, 0)])
def test_the_loss_runs_from_chance_to_zero(scale, loss):
    images = np.eye(4, dtype=np.float32) * scale
    assert tiny.compiled(contrastive_loss, images, images[:, None]) == pytest.approx(loss, abs=1e-6)
