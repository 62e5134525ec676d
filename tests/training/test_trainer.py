import keras
import numpy as np
import pytest

from tests import tiny
from tests.training.toy import Targets, Toy


def test_a_step_is_one_update_by_the_gradient():
    toy = Toy(keras.optimizers.SGD(0.1))
    draw = float(toy.noise((1,))[0])
    history = toy.fit(Targets(3.0, steps=1)).history
    assert toy.place.numpy() == pytest.approx(0.2 * (3 - 0.01 * draw), rel=1e-6)
    assert history["loss"] == pytest.approx([(3 - 0.01 * draw) ** 2], rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"jit_compile": True}, {"steps_per_execution": 3}])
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
