import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.data import Tokenizer
from tests import tiny


def test_rivals_widen_the_margin_of_the_true_caption():
    images, captions = tiny.pictures(16)
    trainer = kis.training.ImageTrainer(tiny.model("ImageTransformer"), rival_weight=1.0)
    trainer.compile(keras.optimizers.Adam(0.01))
    figures = trainer.fit(images, captions, steps_per_epoch=20, epochs=5, verbose=0).history
    assert figures["code_loss"][-1] < figures["code_loss"][0]
    assert figures["rival_loss"][-1] < min(0.3, figures["rival_loss"][0])
    assert figures["margin"][-1] > 2


@pytest.mark.slow
def test_beating_a_few_decoys_raises_the_true_likelihood():
    images, captions = tiny.pictures(16)
    painter = tiny.model("ImageTransformer")
    before = painter.score(images, captions)
    trainer = kis.training.ImageTrainer(painter, decoys=4)
    trainer.compile(keras.optimizers.Adam(0.01))
    trainer.fit(images, captions, steps_per_epoch=100, verbose=0)
    assert painter.score(images, captions).mean() > before.mean() / 2


def test_with_every_code_as_a_decoy_the_loss_is_within_log_2_of_exact():
    images, captions = tiny.pictures(4)
    painter = tiny.trained("ImageTransformer")
    backbone, tokens = painter.backbone, painter.preprocessor.text(captions)
    every = np.arange(backbone.decoder.codebook_size, dtype="int32")
    exact, sampled = tiny.compiled(
        lambda x, y: [backbone.losses_on(backbone.coded(x), y, False, d) for d in (None, every)],
        images,
        tokens,
    )
    # Each code then meets itself once more: -log(p / (1 + p)) lies in (-log p, -log p + log 2].
    assert (sampled > exact).all() and (sampled <= exact + np.log(2) + 1e-4).all()


def test_every_other_rival_is_the_nearest_caption_that_names_something_else():
    tokenizer = Tokenizer.from_words(["a", "red", "blue", "ball", "drum"], ["a", "red", "blue"])
    vqvae, sizes = tiny.model("VQVAE"), tiny.SIZES["ImageTransformer"]
    trainer = kis.training.ImageTrainer(
        kis.ImageTransformer.from_tokenizer(tokenizer, vqvae, **sizes), rival_weight=1.0
    )
    captions = ["a red ball", "a red ball", "a blue drum", "a blue ball", "a red drum"]
    rivals = tiny.compiled(trainer.rivals, trainer.preprocessor.text(captions))
    assert tokenizer.decode(rivals) == [captions[index] for index in (4, 0, 3, 2, 0)]
