import numpy as np

from tests import tiny


def test_it_learns_how_often_each_caption_is_said():
    chances = np.exp(tiny.trained("LanguagePrior").score(["a red ball", "ball a red", "a red", ""]))
    np.testing.assert_allclose(chances, [0.25, 0, 0, 0], atol=0.03)


def test_it_trains_with_the_defaults_and_validates():
    prior, (_, captions) = tiny.model("LanguagePrior"), tiny.pictures(8)
    history = prior.fit(captions, validation_data=captions, epochs=3, verbose=0).history
    assert history["val_loss"][-1] < history["val_loss"][0]
    expected = -prior.score(captions).mean()
    np.testing.assert_allclose(prior.evaluate(captions, verbose=0), expected, rtol=1e-5)
    np.testing.assert_allclose(history["val_loss"][-1], expected, rtol=1e-5)
