import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.training.speech.rewarded import Images
from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(40, seed=5)


@pytest.mark.parametrize("estimator", ["reinforce", "vmpo", "resampling"])
@pytest.mark.slow
def test_redrawing_alone_teaches_colours_and_an_untrained_painter_does_not(estimator):
    # The labels teach only grammar: each picture is called by every colour in turn.
    batches = kis.data.mix((IMAGES[:4].repeat(4, axis=0), CAPTIONS[:4] * 4), IMAGES, 16)
    captioner, painter = tiny.model("Captioner"), tiny.model("ImageTransformer")
    # With fewer samples, or a stronger pull, a colour can die out before it has been tried.
    options = dict(num_samples=8, unlabeled_weight=0.3, kl_weight=1, target_rate=0.5)
    options = kis.SpeechTrainer.PAPER | options | dict(temperature_bound=0.1)
    prior = tiny.trained("LanguagePrior")
    trainer = kis.GenerativeSpeech(captioner, painter, estimator, prior, **options)
    painter.trainable = False
    rate = keras.optimizers.schedules.CosineDecay(0.01, 200)
    trainer.compile(keras.optimizers.Adam(rate, global_clipnorm=1.0))
    rewind = tiny.rewinder(trainer)

    def share_named():
        trainer.fit(batches, steps_per_epoch=200, verbose=0)
        return np.mean(np.array(captioner.generate(IMAGES)) == CAPTIONS)

    assert share_named() < 0.8
    rewind()
    painter.set_weights(tiny.trained("ImageTransformer").get_weights())
    assert share_named() > 0.9


def test_the_reward_is_the_image_transformers_score():
    painter = tiny.trained("ImageTransformer")
    trainer = kis.GenerativeSpeech(tiny.model("Captioner"), painter, "reinforce")
    tokens = painter.preprocessor.text(CAPTIONS[:4]).reshape(2, 2, -1)
    scores, _ = tiny.compiled(
        lambda x, y: trainer.score_captions(Images(x, None), y), IMAGES[:2], tokens
    )
    expected = painter.score(IMAGES[:2].repeat(2, axis=0), CAPTIONS[:4])
    np.testing.assert_allclose(scores.ravel(), expected, rtol=1e-3)


def test_the_painter_learns_and_the_prior_and_the_vqvae_stay_frozen():
    captioner, painter, prior = map(tiny.model, ["Captioner", "ImageTransformer", "LanguagePrior"])
    parts = captioner, painter.backbone.decoder, painter.backbone.vqvae, prior
    before = [part.get_weights() for part in parts]
    trainer = kis.GenerativeSpeech(captioner, painter, "reinforce", prior)
    trainer.fit(kis.data.mix((IMAGES[:4], CAPTIONS[:4]), IMAGES[:4]), verbose=0)
    changed = [tiny.changed(a, b.get_weights()) for a, b in zip(before, parts, strict=True)]
    assert changed == [True, True, False, False]


def test_a_scorer_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="needs a kis.ImageTransformer"):
        kis.GenerativeSpeech(tiny.model("Captioner"), "vmpo")
    with pytest.raises(ValueError, match="sequence length"):
        painter = tiny.model("ImageTransformer", sequence_length=9)
        kis.GenerativeSpeech(tiny.model("Captioner"), painter)


@pytest.mark.parametrize(
    "options",
    [
        dict(kl_weight=-1),
        dict(target_rate=7),
        dict(scorer_weight=None),
        dict(captioner="a"),
        dict(boost_tolerance=0.2, consistency_weight=0),
    ],
)
def test_a_bad_argument_is_named(options):
    models = dict(
        captioner=tiny.model("Captioner"), image_transformer=tiny.model("ImageTransformer")
    )
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        kis.GenerativeSpeech(**models | options)
