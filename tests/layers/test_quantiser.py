import keras
import numpy as np
import pytest
from keras import ops

from keras_intraspeech.layers.quantiser import Quantiser
from keras_intraspeech.layers.resnet import folded, unfolded
from tests import tiny


def directions(*degrees):
    angles = np.radians(degrees)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).astype(np.float32)


@pytest.fixture
def quantiser():
    layer = Quantiser(4, 2, decay=0.5)
    layer.codebook.assign(directions(0, 90, 180, 270))
    layer.usage.assign(np.ones(4))
    return layer


def test_the_gradient_passes_straight_through_and_commitment_pulls_to_the_code(quantiser):
    vectors, codes = directions(10, 100, 260)[None], directions(0, 90, 270)[None]
    np.testing.assert_allclose(quantiser.quantise(vectors)[0], codes, atol=1e-6)
    (through,) = tiny.gradients(lambda x: ops.sum(quantiser.quantise(x)[0] * vectors), vectors)
    np.testing.assert_allclose(through, vectors, atol=1e-6)
    (pull,) = tiny.gradients(lambda x: ops.sum(quantiser.quantise(x)[1]), vectors)
    np.testing.assert_allclose(pull, 2 * (vectors - codes) / 3, atol=1e-6)


def test_a_code_follows_the_moving_average_of_its_vectors(quantiser):
    quantiser.learn(quantiser.quantise(directions(20, 90, 180, 270)[None])[2])
    np.testing.assert_allclose(quantiser.codebook, directions(10, 90, 180, 270), atol=1e-5)
    assert not quantiser.trainable_weights


def test_dead_codes_move_to_the_vectors_that_fit_worst(quantiser):
    vectors = directions(-30, 0, 0, 0, 0, 0, 40, 90)[None]
    for _ in range(20):
        quantiser.learn(quantiser.quantise(vectors)[2])
    assert len(np.unique(quantiser.nearest(vectors))) == 4
    assert float(quantiser.quantise(vectors)[1][0]) < 1e-3


def test_folding_gathers_squares_and_unfolding_undoes_it():
    grid = np.arange(2 * 4 * 6 * 2).reshape(2, 4, 6, 2).astype(np.int32)
    tiles = folded(keras.ops.convert_to_tensor(grid), 2)
    np.testing.assert_array_equal(tiles[1, 1, 2], grid[1, 2:, 4:].ravel())
    np.testing.assert_array_equal(unfolded(tiles, 2), grid)
