"""The shipped models load, speak, act and learn alike on whichever backend runs this."""

import gymnasium
import numpy as np
import pytest

import keras_intraspeech as kis
import keras_intraspeech.worlds
from tests import tiny

SAID = {
    "greedy": ["i can see a cyan boat", "i can see a cyan teapot"],
    "beam": ["a cyan boat", "i can see a cyan teapot"],
}
"""What version 0.1.0 said on TensorFlow."""


@pytest.fixture(scope="module")
def seen():
    env = gymnasium.make("intraspeech/Toyhouse-v0")
    return [env.reset(seed=seed, options={"task": "lift"})[0] for seed in range(2)]


@pytest.mark.parametrize("sampler", ["greedy", "beam"])
def test_the_captioner_speaks(sampler, seen):
    captioner = kis.Captioner.from_preset("captioner_toyhouse")
    captioner.compile(sampler=sampler)
    assert captioner.generate([each["image"] for each in seen]) == SAID[sampler]


def test_the_agent_acts():
    env, agent = gymnasium.make("intraspeech/Toyhouse-v0"), kis.Agent.from_preset("agent_toyhouse")
    assert kis.evaluate(agent, env, 4, options={"task": "ask_color"}).success.value == 1


def test_a_captioner_learns_from_captions():
    captioner, (images, captions) = tiny.model("Captioner"), tiny.pictures(8)
    captioner.compile(kis.models.optimizer.default_optimizer(0.02))
    captioner.fit(images, captions, epochs=40, verbose=0)
    assert captioner.generate(images) == captions


@pytest.mark.slow
def test_it_learns_from_unlabeled_images_too():
    captioner, (images, captions) = tiny.model("Captioner"), tiny.pictures(8)
    history = captioner.fit(images, captions, unlabeled=images, epochs=9, verbose=0).history
    assert np.isfinite(history["reward"]).all()
    assert history["caption_loss"][-1] < history["caption_loss"][0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["VQVAE", "ImageTransformer", "Agent"])
def test_the_others_learn_and_predict(name):
    model, images = tiny.trained(name), tiny.pictures(2)[0]
    assert model.history.history["loss"][-1] < model.history.history["loss"][0]
    assert len(model.predict({"images": images, "captions": ["red", "blue"]})) == 2
