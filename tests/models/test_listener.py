import numpy as np
import pytest

from keras_intraspeech.tokens import PAD
from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(4, seed=5)


def test_it_learns_which_image_a_caption_is_about():
    listener = tiny.trained("Listener")
    similarity = listener.similarity(IMAGES, CAPTIONS[:3])
    assert similarity.shape == (4, 3)
    assert similarity.argmax(axis=0).tolist() == [0, 1, 2]
    scores = listener.score(IMAGES[:3], CAPTIONS[:3])
    np.testing.assert_allclose(scores, similarity.diagonal(), atol=1e-4)


@pytest.mark.parametrize("pooling", ["max", "paper"])
def test_nothing_after_the_end_token_is_heard(pooling):
    listener = tiny.model("Listener", pooling=pooling)
    tokens = listener.preprocessor.text(["red", "red", "blue"])
    tokens[1, tokens[1] == PAD] = 77
    plain, littered, other = tiny.compiled(listener.backbone.embed_tokens, tokens)
    np.testing.assert_allclose(plain, littered, atol=1e-5)
    assert np.abs(plain - other).max() > 1e-3
