import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.training.speech.words import _heard
from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(320)
UNSEEN, TRUTHS = tiny.pictures(16, seed=2)


def taught_without_labels(steps=200, **options):
    """Returns a trainer whose captioner knew the wording, and whose listener saw the labels."""
    captioner = tiny.model("Captioner")
    captioner.compile(keras.optimizers.Adam(0.01))
    captioner.fit(np.full_like(IMAGES, 100), CAPTIONS, steps_per_epoch=60, verbose=0)
    # With no label to hold them, the trunk and the listener would drift together.
    captioner.backbone.trunk.trainable = False
    trainer = kis.training.WordSpeech(captioner, tiny.trained("LanguagePrior"), **options)
    trainer.compile(keras.optimizers.Adam(0.0))
    data = dict(unlabeled=tiny.pictures(32, seed=1)[0], batch_size=16, verbose=0)
    trainer.fit(IMAGES, CAPTIONS, sample_weight=np.ones(320), steps_per_epoch=1, **data)
    trainer.listener.trainable = False
    trainer.compile(keras.optimizers.Adam(0.005))
    if steps:
        trainer.fit(IMAGES, CAPTIONS, sample_weight=np.zeros(320), steps_per_epoch=steps, **data)
    return trainer


@pytest.fixture(scope="module")
def rewarded():
    return taught_without_labels()


def accuracy(trainer):
    return np.mean(np.array(trainer.captioner.generate(UNSEEN)) == TRUTHS)


@pytest.mark.slow
def test_the_reward_alone_teaches_the_colours(rewarded):
    assert accuracy(rewarded) == 1


def test_it_describes_images_better_than_a_captioner_that_is_blind():
    trainer = taught_without_labels(steps=0, num_samples=32)
    said = trainer.describe(UNSEEN)
    assert accuracy(trainer) <= 0.5 and np.mean(np.array(said) == TRUTHS) > 0.9
    assert said == trainer.describe(list(UNSEEN)) and isinstance(trainer.describe(UNSEEN[0]), str)


def test_it_describes_nothing_before_it_has_a_listener():
    with pytest.raises(ValueError, match="Fit with unlabeled images first"):
        kis.training.WordSpeech(tiny.model("Captioner")).describe(UNSEEN)


@pytest.mark.slow
def test_without_the_reward_it_does_not_learn_them():
    assert accuracy(taught_without_labels(self_training=True)) <= 0.5


@pytest.mark.slow
def test_it_finds_which_words_tell_of_the_image_with_no_stop_list(rewarded):
    counts, _, told, *_ = rewarded.record.numpy()
    red, article = tiny.TOKENIZER.encode(["red", "a"], 2)[:, 0]
    assert told[red] / counts[red] > 0.5 and abs(told[article] / counts[article]) < 0.1


def test_it_trains_and_validates_on_the_images_as_they_are():
    captioner = tiny.model("Captioner")
    trainer = kis.training.WordSpeech(captioner, tiny.model("LanguagePrior"))
    data = dict(unlabeled=UNSEEN, validation_data=(UNSEEN, TRUTHS), epochs=5, verbose=0)
    losses = trainer.fit(IMAGES[:16], CAPTIONS[:16], **data).history["val_caption_loss"]
    assert losses[0] > losses[-1] == pytest.approx(-captioner.score(UNSEEN, TRUTHS).mean(), 1e-4)


@pytest.mark.parametrize("is_new", [True, False])
def test_only_a_new_captioner_starts_slowly(is_new):
    captioner = tiny.model("Captioner")
    if not is_new:
        captioner.set_weights(tiny.trained("Captioner").get_weights())
    trainer = kis.training.WordSpeech(captioner, tiny.trained("LanguagePrior"))
    trainer.compile(keras.optimizers.SGD(0.0))
    data = dict(sample_weight=np.zeros(8), unlabeled=UNSEEN[:8], batch_size=8, verbose=0)
    # With labels of no weight, the loss is what the unlabeled images add.
    loss = trainer.fit(IMAGES[:8], CAPTIONS[:8], **data).history["loss"][0]
    assert loss < 1e-5 if is_new else loss > 1e-2


def test_no_image_raises_a_word_that_is_out_of_place():
    prior, evidence = np.log([[0.6, 0.399, 0.001]], dtype="float32"), np.float32([[0, 1, 20]])
    heard = np.exp(_heard(prior, evidence, np.array([[False, False, True]])))[0]
    assert heard[2] == pytest.approx(0.001, rel=0.01)
    assert heard[1] / heard[0] == pytest.approx(np.e * 0.399 / 0.6, rel=1e-4)


@pytest.mark.parametrize("options", [dict(num_samples=1), dict(sharpness=-1), dict(target_rate=2)])
def test_a_bad_setting_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        kis.training.WordSpeech(tiny.model("Captioner"), **options)
