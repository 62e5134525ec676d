import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from tests import tiny
from tests.training import killed

IMAGES, CAPTIONS = tiny.pictures(8, seed=5)
UNLABELED_FIGURES = {"reward", "image_score", "prior_score", "entropy"}


@pytest.fixture(scope="module")
def unbroken():
    """V-MPO on `kis.data.mix`, with a listener and a prior that the trainer made."""
    return killed.start(tiny.model("Captioner"))


def test_vmpo_trains_on_a_mix(unbroken):
    trainer, history = unbroken
    figures = history.history
    assert UNLABELED_FIGURES | {"kl", "temperature"} <= set(figures)
    assert np.isfinite(list(figures.values())).all()
    assert figures["caption_loss"][-1] < figures["caption_loss"][0]
    assert figures["temperature"][-1] != pytest.approx(1)
    assert min(figures["kl"]) > 0
    assert trainer.steps_taken.numpy() == 12


def test_a_new_prior_is_first_fitted_to_the_captions(unbroken):
    sensible, scrambled = unbroken[0].prior.score(["a red ball", "ball a red"])
    assert sensible > -5 > scrambled


def test_a_new_listener_shares_the_trunk_and_still_saves(unbroken, tmp_path):
    trainer, _ = unbroken
    trunk = trainer.captioner.backbone.trunk
    assert trainer.listener.backbone.trunk is trunk
    assert tiny.changed(trunk.get_weights(), tiny.model("Captioner").backbone.trunk.get_weights())
    trainer.listener.save_to_preset(tmp_path / "listener")
    loaded = kis.Listener.from_preset(tmp_path / "listener")
    assert not tiny.changed(loaded.backbone.trunk.get_weights(), trunk.get_weights())


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(unbroken, tmp_path):
    """On JAX, the process that is killed also loads and trains with TensorFlow unimportable."""
    tiny.model("Captioner").save_to_preset(tmp_path / "preset")
    command = [sys.executable, "-m", killed.__name__, tmp_path / "preset", tmp_path / "run"]
    process = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert process.returncode == -signal.SIGKILL, process.stderr
    assert "2 captions" in process.stdout

    epochs = []
    watch = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epochs.append(epoch))
    other = tiny.model("Captioner", seed=1)
    resumed, history = killed.start(other, run_dir=tmp_path / "run", callbacks=[watch])
    assert epochs == [1, 2]
    # TensorFlow's last bit can differ between processes. One step moves a weight by about 0.01.
    assert history.history.keys() == unbroken[1].history.keys()
    for name, values in unbroken[1].history.items():
        assert history.history[name] == pytest.approx(values, rel=1e-4)
    for ours, theirs in zip(resumed.get_weights(), unbroken[0].get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3)


@pytest.mark.slow
def test_reinforce_trains_on_tf_data_and_leaves_the_prior_frozen():
    import tensorflow as tf

    captioner, listener, prior = map(tiny.model, ["Captioner", "Listener", "LanguagePrior"])
    parts = captioner, listener.backbone.trunk, listener.backbone.encoder, prior
    before = [part.get_weights() for part in parts]
    labeled = tf.data.Dataset.from_tensor_slices((IMAGES, CAPTIONS)).batch(4)
    unlabeled = tf.data.Dataset.from_tensor_slices(IMAGES.repeat(2, axis=1)).batch(3, True)
    trainer = kis.ContrastiveSpeech(captioner, "reinforce", listener, prior)
    trainer.compile()
    both = tf.data.Dataset.zip(labeled, unlabeled)
    figures = trainer.fit(both, validation_data=labeled, epochs=4, patience=4, verbose=0).history

    assert UNLABELED_FIGURES <= set(figures)
    assert not {"kl", "val_reward"} & set(figures)
    assert figures["val_caption_loss"][-1] < figures["val_caption_loss"][0]
    expected = -captioner.score(IMAGES, CAPTIONS).mean()
    assert min(figures["val_caption_loss"]) == pytest.approx(expected, rel=1e-4)
    changed = [tiny.changed(a, b.get_weights()) for a, b in zip(before, parts, strict=True)]
    assert changed == [True, True, True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: dict(estimator="vpmo"), "Did you mean 'vmpo'"),
        (lambda: dict(num_samples=1), "at least 2"),
        (lambda: dict(prior=tiny.model("LanguagePrior", sequence_length=9)), "sequence length"),
        (lambda: dict(listener=tiny.model("Listener", image_size=(4, 4))), "image size"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        kis.ContrastiveSpeech(tiny.model("Captioner"), **options())
