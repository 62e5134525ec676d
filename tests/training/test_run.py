import json

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util import tensor_util

from keras_intraspeech.training.run import CHECKPOINT, FORMAT_VERSION, Run
from tests import tiny
from tests.training.toy import Targets, Toy

# On its way to 3, the toy passes the validation target after its third epoch.
PASSING = dict(x=Targets(3.0), validation_data=Targets(0.9), epochs=20)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    Toy().fit(**PASSING, patience=1, run_dir=folder)
    return folder / CHECKPOINT


@pytest.mark.parametrize(
    ("options", "epochs", "best"),
    [
        (dict(patience=2), 5, 3),
        (dict(patience=0), 4, 3),
        (dict(patience=1, validation_freq=3), 6, 3),
        (dict(patience=9, epochs=4), 4, 3),
        (dict(patience=1, epochs=4, monitor="val_position"), 4, 4),
    ],
)
def test_early_stopping_ends_with_the_best_epochs_weights(options, epochs, best):
    toy, places = Toy(), []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: places.append(toy.place.numpy()))
    history = toy.fit(**PASSING | options, callbacks=[watch])
    assert (len(history.epoch), history.finished) == (epochs, True)
    assert toy.place.numpy() == places[best - 1] == pytest.approx(0.3 * best, abs=0.05)


def test_a_figure_that_is_not_a_number_is_never_the_best():
    def spoil(epoch, logs):
        logs["val_loss"] = np.nan if epoch == 1 else logs["val_loss"]

    toy = Toy()
    toy.fit(**PASSING, patience=2, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=spoil)])
    assert toy.place.numpy() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    ("options", "ema"),
    [
        (dict(x=Targets(), epochs=3), False),
        (dict(x=Targets(), epochs=5, initial_epoch=2), False),
        (dict(x=Targets(), epochs=3), True),
        (dict(PASSING, patience=1), False),
    ],
    ids=["plain", "initial epoch", "averaged weights", "early stopping"],
)
def test_a_run_paused_after_every_epoch_ends_like_an_unbroken_one(options, ema, tmp_path):
    def toy():
        return Toy(keras.optimizers.Adam(0.1, use_ema=ema, ema_momentum=0.5))

    whole = toy()
    expected = whole.fit(**options)
    count = len(expected.epoch)
    # The last call finds the run finished.
    for call in range(count + 1):
        part = toy()
        history = part.fit(**options, run_dir=tmp_path, max_minutes=0)
        assert part.starts == (call == 0)
        assert history.finished == (call >= count - 1)
        if history.finished:
            assert not tiny.changed(whole.get_weights(), part.get_weights())
        else:
            assert part.steps_taken.numpy() == 3 * (call + 1)
    assert (history.history, history.epoch) == (expected.history, expected.epoch)


def test_each_epoch_is_logged_for_tensorboard(tmp_path):
    Toy().fit(**PASSING | dict(epochs=2), run_dir=tmp_path)
    history = Toy().fit(**PASSING | dict(epochs=3), run_dir=tmp_path).history
    logged = {
        (value.tag, event.step): float(tensor_util.make_ndarray(value.tensor))
        for path in (tmp_path / "logs").iterdir()
        for event in EventFileLoader(str(path)).Load()
        for value in event.summary.value
    }
    expected = {(name, i + 1): row[i] for name, row in history.items() for i in range(3)}
    assert ("val_loss", 3) in logged
    assert logged == pytest.approx(expected)


def test_without_patience_a_resumed_run_keeps_its_last_weights(checkpoint, tmp_path):
    (tmp_path / CHECKPOINT).write_bytes(checkpoint.read_bytes())
    toy = Toy()
    toy.fit(**PASSING | dict(epochs=6), run_dir=tmp_path)
    assert toy.steps_taken.numpy() == 18


def test_damage_anywhere_is_an_error_or_harmless(checkpoint, tmp_path):
    whole, toy, refused = checkpoint.read_bytes(), Toy(), 0

    def resumed(content):
        (tmp_path / CHECKPOINT).write_bytes(content)
        run = Run(toy, tmp_path, "val_loss", 1, None, True)
        run.resume()
        return run.epochs, run.best_weights, toy.get_weights()

    expected = resumed(whole)
    for place in range(0, len(whole), 23):
        with pytest.raises(ValueError, match="checkpoint.npz is damaged"):
            resumed(whole[:place])
        try:
            found = resumed(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        except ValueError as error:
            assert "checkpoint.npz is damaged" in str(error)
            refused += 1
        else:
            np.testing.assert_equal(found, expected)
    assert refused > 100


def test_a_newer_checkpoint_is_refused_whatever_it_holds(tmp_path):
    header = json.dumps({"format_version": FORMAT_VERSION + 1})
    np.savez(tmp_path / CHECKPOINT, header=header, unheard_of=np.zeros(2))
    content = (tmp_path / CHECKPOINT).read_bytes()
    with pytest.raises(ValueError, match="newer keras-intraspeech"):
        Toy().fit(Targets(), run_dir=tmp_path)
    assert (tmp_path / CHECKPOINT).read_bytes() == content


def test_another_runs_checkpoint_is_refused(checkpoint):
    with pytest.raises(ValueError, match="another model or optimiser"):
        Toy("sgd").fit(Targets(), run_dir=checkpoint.parent)
    with pytest.raises(ValueError, match="did not keep the epoch with the best 'loss'"):
        Toy().fit(Targets(), run_dir=checkpoint.parent, monitor="loss", patience=1)


def test_a_diverged_epoch_is_an_error_and_spares_the_checkpoint(tmp_path):
    toy = Toy()
    toy.fit(Targets(), run_dir=tmp_path)
    content = (tmp_path / CHECKPOINT).read_bytes()
    with pytest.raises(ValueError, match="loss became nan in epoch 2"):
        toy.fit(Targets(np.nan), epochs=2, run_dir=tmp_path)
    assert (tmp_path / CHECKPOINT).read_bytes() == content


@pytest.mark.parametrize("options", [{}, dict(validation_data=Targets(), monitor="val_los")])
def test_early_stopping_needs_its_figure(options):
    with pytest.raises(ValueError, match="Early stopping watches 'val_los"):
        Toy().fit(Targets(), epochs=2, patience=1, **options)
