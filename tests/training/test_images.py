import keras

import keras_intraspeech as kis
from tests import tiny


def test_rivals_widen_the_margin_of_the_true_caption():
    images, captions = tiny.pictures(16)
    trainer = kis.training.ImageTrainer(tiny.model("ImageTransformer"), rival_weight=1.0)
    trainer.compile(keras.optimizers.Adam(0.01))
    figures = trainer.fit(images, captions, steps_per_epoch=20, epochs=5, verbose=0).history
    assert figures["code_loss"][-1] < figures["code_loss"][0]
    assert figures["rival_loss"][-1] < min(0.3, figures["rival_loss"][0])
    assert figures["margin"][-1] > 2
