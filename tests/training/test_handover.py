"""A captioner's own `fit`, and trainers and optimisers in `.keras` files."""

import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.models.optimizer import spared
from tests import tiny
from tests.training.every import TRAINERS

IMAGES, CAPTIONS = tiny.pictures(8)
UNLABELED = tiny.pictures(16, seed=1)[0]


@pytest.mark.filterwarnings("error:Skipping variable loading")
def test_unlabeled_images_bring_in_the_latent_caption_objective(tmp_path):
    captioner, options = tiny.model("Captioner"), dict(batch_size=8, verbose=0)
    halving = keras.callbacks.LearningRateScheduler(lambda epoch, rate: 0.0 if epoch else rate)
    weights, path = [captioner.get_weights()], tmp_path / "x.keras"
    note = keras.callbacks.LambdaCallback(lambda *_: weights.append(captioner.get_weights()))
    callbacks = [halving, note, keras.callbacks.ModelCheckpoint(path)]
    history = captioner.fit(
        IMAGES, CAPTIONS, unlabeled=UNLABELED, epochs=2, callbacks=callbacks, **options
    ).history
    assert {"reward", "image_score", "prior_score"} <= set(history)
    # It learned in the first epoch, and the callback's rate of 0 held it in the second.
    assert tiny.changed(weights[1], weights[2]) and not tiny.changed(
        weights[2], captioner.get_weights()
    )
    assert isinstance(keras.saving.load_model(path), kis.Captioner)
    mixed = kis.data.mix((IMAGES, CAPTIONS), UNLABELED, 8)
    assert "reward" in captioner.fit(mixed, verbose=0).history


@pytest.mark.parametrize(
    "name", tiny.quick_first(sorted(TRAINERS, key=lambda name: name != "naming"))
)
def test_a_trainer_is_saved_whole_by_model_checkpoint(name, tmp_path):
    trainer, data, options = TRAINERS[name]()
    saving = keras.callbacks.ModelCheckpoint(tmp_path / "x.keras")
    trainer.fit(data, steps_per_epoch=1, callbacks=[saving], verbose=0, **options)
    loaded = keras.saving.load_model(tmp_path / "x.keras")
    assert type(loaded) is type(trainer) and not tiny.changed(
        loaded.get_weights(), trainer.get_weights()
    )
    states = ([variable.numpy() for variable in x.optimizer.variables] for x in (loaded, trainer))
    assert not tiny.changed(*states)


@pytest.mark.parametrize("is_given", [False, True])
def test_a_shared_trunk_is_shared_again_after_loading(is_given, tmp_path):
    captioner, listener = tiny.model("Captioner"), tiny.model("Listener")
    listener.backbone.trunk = captioner.backbone.trunk
    trainer = kis.ContrastiveSpeech(captioner, listener=listener if is_given else None, kl_weight=7)
    trainer.save(tmp_path / "x.keras")
    loaded = keras.saving.load_model(tmp_path / "x.keras")
    assert loaded.listener.backbone.trunk is loaded.captioner.backbone.trunk
    assert loaded.settings()["kl_weight"] == 7
    assert not tiny.changed(loaded.get_weights(), trainer.get_weights())


def test_an_agent_that_narrates_itself_is_saved_once(tmp_path):
    agent = kis.Agent.from_captioner(tiny.model("Captioner"), num_moves=3, text_dim=8, memory_dim=8)
    kis.AgentTrainer(agent, agent.as_captioner()).save(tmp_path / "x.keras")
    loaded = keras.saving.load_model(tmp_path / "x.keras")
    assert loaded.captioner.backbone is loaded.agent.backbone.speech


@pytest.mark.parametrize("is_default", [True, False])
def test_a_keras_file_keeps_the_sampler_and_the_weights_spared_from_decay(is_default, tmp_path):
    captioner, own = tiny.model("Captioner"), keras.optimizers.AdamW()
    own.exclude_from_weight_decay(var_names=["kernel"])
    captioner.compile("auto" if is_default else own, sampler="beam")
    captioner.optimizer.build(captioner.trainable_weights)
    captioner.save(tmp_path / "x.keras")
    loaded = keras.saving.load_model(tmp_path / "x.keras")
    before, after = (spared(x.optimizer, x.trainable_weights) for x in (captioner, loaded))
    assert before == after and 0 < len(after) < len(loaded.trainable_weights)
    assert loaded.sampler.num_beams == 3


def test_a_trainer_scales_the_loss_of_a_float16_model(tmp_path):
    def fit(epochs):
        trainer = kis.training.PriorTrainer(tiny.model("LanguagePrior", dtype="mixed_float16"))
        trainer.compile(keras.optimizers.Adam(0.02))
        return trainer, trainer.fit(CAPTIONS, epochs=epochs, run_dir=tmp_path, verbose=0).history

    trainer, history = fit(12)
    assert isinstance(trainer.optimizer, keras.optimizers.LossScaleOptimizer)
    assert history["loss"][-1] < 0.9 * history["loss"][0]
    assert fit(12)[0].optimizer.dynamic_scale.numpy() == trainer.optimizer.dynamic_scale.numpy()


def test_a_grounded_agent_knows_every_name_that_its_captioner_was_taught():
    captioner = tiny.model("Captioner")
    kis.training.NamingTrainer(captioner).fit(IMAGES[:2], ["a red ball", "go to"], verbose=0)
    agent = kis.Agent.from_captioner(captioner, num_moves=3, text_dim=8, memory_dim=8)
    assert agent.names == ["ball", "go"]


def test_validation_is_free_of_dropout():
    trainer = kis.training.DropoutTrainer(tiny.model("Captioner"), 0, 0.9, 0)
    found = trainer.evaluate(IMAGES, CAPTIONS, verbose=0, return_dict=True)["loss"]
    assert found == pytest.approx(-np.mean(trainer.captioner.score(IMAGES, CAPTIONS)), rel=1e-4)
