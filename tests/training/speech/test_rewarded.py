import keras
import numpy as np
import pytest
from keras import ops

import keras_intraspeech as kis
from keras_intraspeech.data.text import content_tokens
from tests import tiny

COLOR_TOKENS = tiny.TOKENIZER.encode(list(tiny.COLORS), 2)[:, 0]


class ColorJudge(kis.SpeechTrainer):
    """A user's subclass, whose fixed scorer likes a caption that names the image's colour."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.gain = self.add_weight(name="gain", shape=(), initializer="ones", trainable=False)

    def score_captions(self, images, captions):
        color = ops.mean(ops.cast(images.pixels, "float32"), axis=(1, 2))
        distances = ops.sum(ops.abs(color[:, None] - np.float32([*tiny.COLORS.values()])), axis=-1)
        wanted = ops.take(COLOR_TOKENS, ops.argmin(distances, axis=-1))
        names_it = ops.equal(captions[:, :, 1], wanted[:, None])
        return 5 * self.gain * ops.cast(names_it, "float32"), 0.0


@pytest.mark.parametrize("estimator", tiny.quick_first(["reinforce", "vmpo"]))
def test_the_reward_alone_teaches_colours(estimator):
    # The only captioned picture is fog, which is called by every colour in turn.
    _, captions = tiny.pictures(8)
    batches = kis.data.mix((tiny.FOG[:8], captions), tiny.pictures(64)[0], 16, steps_per_epoch=200)
    captioner = tiny.model("Captioner")
    prior = tiny.trained("LanguagePrior")
    trainer = ColorJudge(captioner, estimator, prior, **ColorJudge.PAPER, target_rate=0.5)
    trainer.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0))
    rewind, (images, truths) = tiny.rewinder(trainer), tiny.pictures(64, seed=5)

    def share_named(gain):
        rewind()
        trainer.gain.assign(gain)
        trainer.fit(batches, verbose=0)
        said = captioner.sample(images, np.random.default_rng(0))
        return np.mean(np.array(said) == truths)

    assert share_named(gain=1) > 0.8
    assert share_named(gain=0) < 0.45


@pytest.mark.parametrize("estimator", ["self_training", "vmpo"])
@pytest.mark.slow
def test_with_no_reward_a_teacher_passes_on_its_colours(estimator):
    _, captions = tiny.pictures(8)
    batches = kis.data.mix((tiny.FOG[:8], captions), tiny.pictures(64)[0], 16, steps_per_epoch=80)
    captioner, (images, truths) = tiny.model("Captioner"), tiny.pictures(4, seed=5)
    rewards = dict(scorer_weight=0, naming_reward=0, modifier_reward=0, target_rate=0)
    # Under V-MPO, only the guidance loss is left.
    options = rewards | dict(unlabeled_weight=int(estimator == "self_training"))
    trainer = ColorJudge(captioner, estimator, tiny.trained("LanguagePrior"), **options)
    trainer.before_first_step = lambda _: None
    trainer.target.set_weights(tiny.trained("Captioner").backbone.get_weights())
    trainer.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0))
    history = trainer.fit(batches, epochs=2, verbose=0).history
    scores = captioner.score(images.repeat(4, axis=0), truths * 4).reshape(4, 4)
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert history["consistency_loss"][1] < history["consistency_loss"][0]


def test_only_a_word_that_is_never_claimed_falsely_is_boosted():
    captioner, (images, captions) = tiny.model("Captioner"), tiny.pictures(8)
    head, (ball, go) = captioner.backbone.naming_head, tiny.TOKENIZER.encode(["ball", "go"], 2)
    # Both words are claimed of every image, and every caption holds "ball".
    bias = np.full(head.bias.shape, -20.0)
    bias[[ball[0], go[0]]] = -1
    head.set_weights([np.zeros(head.kernel.shape), bias])
    trainer = ColorJudge(captioner, "vmpo", tiny.model("LanguagePrior"), boost_tolerance=0.2)
    trainer.compile(keras.optimizers.SGD(0.0))
    data = kis.data.mix((images, captions), images, 8)
    losses = trainer.fit(data, steps_per_epoch=1, epochs=3, verbose=0).history["consistency_loss"]
    expected = 1.5 * (content_tokens(tiny.TOKENIZER) == ball[0])
    np.testing.assert_allclose(trainer.boost.nats.numpy(), expected)
    assert losses[1] != pytest.approx(losses[0], rel=0.01), "the teacher is not boosted"


def test_the_target_network_follows_slowly():
    captioner = tiny.model("Captioner")
    trainer = ColorJudge(captioner, "vmpo", tiny.model("LanguagePrior"), target_rate=0.25)
    old, new = captioner.get_weights(), tiny.model("Captioner", seed=1).get_weights()
    captioner.set_weights(new)
    trainer.after_update()
    for slow, before, after in zip(trainer.target.get_weights(), old, new, strict=True):
        np.testing.assert_allclose(slow, 0.75 * before + 0.25 * after, atol=1e-6)
    learned = {id(variable) for variable in trainer.trainable_weights}
    assert learned == {id(trainer.duals), *map(id, captioner.weights)}
