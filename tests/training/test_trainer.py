from types import SimpleNamespace

import keras
import numpy as np
import pytest

from keras_intraspeech.training import choose_speed
from tests import tiny
from tests.training.toy import Targets, Toy


def test_a_step_is_one_update_by_the_gradient():
    toy = Toy(keras.optimizers.SGD(0.1))
    draw = float(toy.noise((1,))[0])
    history = toy.fit(Targets(3.0, steps=1)).history
    assert toy.place.numpy() == pytest.approx(0.2 * (3 - 0.01 * draw), rel=1e-6)
    assert history["loss"] == pytest.approx([(3 - 0.01 * draw) ** 2], rel=1e-6)


@pytest.mark.parametrize(
    "options", tiny.quick_first([{}, {"steps_per_execution": 3}, {"jit_compile": True}], 2)
)
def test_steps_come_in_order_and_frozen_parts_stay(options):
    toy = Toy(**options)
    fixed = toy.fixed.get_weights()
    history = toy.fit(Targets(), epochs=3, validation_data=Targets(7.0)).history
    assert history["target"] == pytest.approx([1, 4, 7])
    assert history["val_target"] == pytest.approx([7, 7, 7])
    assert (toy.steps_taken.numpy(), toy.updates.numpy(), toy.starts) == (9, 9, 1)
    assert not tiny.changed(fixed, toy.fixed.get_weights())
    assert toy.fixed.trainable


def test_noise_depends_on_the_seed_the_step_and_the_place_only():
    def noise(seed, step, rows=500):
        toy = Toy(seed=seed)
        toy.steps_taken.assign(step)
        return np.asarray(toy.noise((rows, 4)))

    first = noise(0, 0)
    np.testing.assert_array_equal(first, noise(0, 0))
    np.testing.assert_array_equal(first[:9], noise(0, 0, rows=9))
    columns = np.concatenate([first, noise(0, 1), noise(1, 0), noise(1, 1)], axis=1)
    assert 0 <= columns.min() and columns.max() < 1
    np.testing.assert_allclose(columns.mean(axis=0), 0.5, atol=0.06)
    np.testing.assert_allclose(np.corrcoef(columns.T), np.eye(16), atol=0.2)


def test_each_compiled_step_draws_anew():
    def draws(seed):
        return Toy(seed=seed).fit(Targets(steps=1), epochs=5).history["draw"]

    first = draws(0)
    assert first == draws(0)
    assert len({*first, *draws(1)}) == 10


def test_a_second_fit_goes_on_without_starting_over():
    toy = Toy()
    toy.fit(Targets())
    toy.fit(Targets())
    assert (toy.starts, toy.steps_taken.numpy()) == (1, 6)


def test_training_shows_its_progress(capsys):
    Toy().fit(Targets(), epochs=2, verbose=1)
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("Epoch 2/2", "3/3", "loss:", "position:"))


def test_each_fit_goes_on_with_the_next_batches():
    toy = Toy()
    seen = [toy.fit(Targets(steps=99), steps_per_epoch=3).history["target"] for _ in range(3)]
    assert np.ravel(seen) == pytest.approx([1, 4, 7])


def test_the_step_counter_is_stored_as_an_optimiser_s_is():
    # TensorFlow keeps an int32 variable on the host, where a GPU's step cannot update it.
    toy = Toy()
    assert toy.steps_taken.dtype == toy.optimizer.iterations.dtype
    assert toy.steps_taken.dtype == (
        "int64" if keras.backend.backend() == "tensorflow" else "int32"
    )


def test_other_data_may_follow_a_run_on_purpose(tmp_path):
    def fit(target, **options):
        data = {"target": np.float32([target])}
        return Toy().fit(data, run_dir=tmp_path, **options).history["target"]

    assert fit(1) == fit(1) == [1]
    with pytest.raises(ValueError, match="other data.* initial_epoch=1"):
        fit(2, epochs=2)
    assert fit(2, epochs=2, initial_epoch=1) == [1, 2]


def test_backup_and_restore_goes_on_at_its_epoch(tmp_path):
    def fit(**options):
        backup = keras.callbacks.BackupAndRestore(tmp_path, delete_checkpoint=False)
        return Toy().fit(Targets(), callbacks=[backup], **options).history["target"]

    assert (fit(epochs=1), fit(epochs=2)) == ([1], [4])


@pytest.mark.parametrize(
    ("capability", "is_fast"), [("7.5", False), ("12.0", True), ("gfx942", True), ("gfx906", False)]
)
def test_a_gpu_of_either_maker_is_understood(capability, is_fast, monkeypatch):
    jax = pytest.importorskip("jax")
    gpu = SimpleNamespace(platform="gpu", device_kind="a GPU", compute_capability=capability)
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    monkeypatch.setattr(jax, "devices", lambda: [gpu])
    assert choose_speed().dtype == ("mixed_bfloat16" if is_fast else "float32")
