import multiprocessing
import random
import signal
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.training.run import CHECKPOINT
from tests import tiny
from tests.training import victim
from tests.training.toy import Targets, Toy


@pytest.mark.slow
def test_twenty_kills_change_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.syspath_prepend(Path.cwd())
    context, rng, torn = multiprocessing.get_context("forkserver"), random.Random(0), 0
    context.set_forkserver_preload([victim.__name__])
    for kill in range(20):
        moment = rng.randint(1, 2 * victim.STEPS), rng.randrange(3000), kill % 3 == 0
        process = context.Process(target=victim.die, args=(tmp_path, *moment))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        torn += moment[2] and (tmp_path / f"{CHECKPOINT}.partial").exists()
    steps = []
    count = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: steps.append(0))
    resumed = victim.train(tmp_path, [count])
    assert torn >= 3 and 0 < len(steps) < 0.8 * victim.EPOCHS * victim.STEPS
    for found, expected in zip(resumed, victim.train(None), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_a_full_disk_stops_the_run_and_spares_the_checkpoint(tmp_path):
    toy, whole = Toy(), Toy()
    toy.fit(Targets(), run_dir=tmp_path)
    content = (tmp_path / CHECKPOINT).read_bytes()
    (tmp_path / f"{CHECKPOINT}.partial").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left on device. The last whole checkpoint"):
        toy.fit(Targets(), epochs=3, run_dir=tmp_path)
    assert (tmp_path / CHECKPOINT).read_bytes() == content
    toy.fit(Targets(), epochs=3, run_dir=tmp_path)
    whole.fit(Targets(), epochs=3)
    assert not tiny.changed(toy.get_weights(), whole.get_weights())


def test_weights_that_the_last_step_spoiled_are_not_saved(tmp_path):
    toy = Toy()
    spoil = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, _: epoch and toy.place.assign(np.inf)
    )
    with pytest.raises(ValueError, match="stopped being a number in epoch 2. The last good"):
        toy.fit(Targets(), epochs=2, run_dir=tmp_path, callbacks=[spoil])
    assert Toy().resume(tmp_path) == 1


def test_a_second_run_in_the_same_folder_is_refused(tmp_path):
    refusals = []

    def intrude(*_):
        with pytest.raises(ValueError, match="Another run is working in") as refusal:
            Toy().fit(Targets(), epochs=2, run_dir=tmp_path)
        refusals.append(refusal)

    intruder = keras.callbacks.LambdaCallback(on_epoch_begin=intrude)
    assert Toy().fit(Targets(), epochs=2, run_dir=tmp_path, callbacks=[intruder]).finished
    assert len(refusals) == 2


def test_other_settings_are_refused(tmp_path):
    def fit(weight=0.1, seed=0, rate=0.1, batch_size=4, steps=1):
        trainer = kis.training.NamingTrainer(tiny.model("Captioner"), weight, seed=seed)
        trainer.compile(keras.optimizers.Adam(rate))
        options = dict(batch_size=batch_size, steps_per_epoch=steps, run_dir=tmp_path, verbose=0)
        return trainer.fit(*tiny.pictures(8), **options)

    assert fit().history == fit().history
    for change, words in [
        (dict(weight=0.5), "modifier_weight=0.1, not 0.5"),
        (dict(seed=1), "seed=0, not 1"),
        (dict(rate=0.5), "optimiser's learning_rate=0.1"),
        (dict(batch_size=8), "batch_size=4, not 8"),
        (dict(steps=2), "steps_per_epoch=1, not 2"),
    ]:
        with pytest.raises(ValueError, match=words):
            fit(**change)
