import numpy as np

from keras_intraspeech.layers import Linear, Norm
from tests import tiny

X = np.random.default_rng(0).normal(size=(2, 3, 4, 5)).astype(np.float32)


def test_linear_maps_the_last_axis():
    layer = Linear(5, 7, activation="relu", bias_initializer="random_normal")
    kernel, bias = layer.get_weights()
    np.testing.assert_allclose(tiny.compiled(layer, X), np.maximum(X @ kernel + bias, 0), atol=1e-5)


def test_norm_scales_each_vector_to_unit_root_mean_square():
    expected = X / np.sqrt((X**2).mean(axis=-1, keepdims=True))
    np.testing.assert_allclose(tiny.compiled(Norm(5), 30 * X), expected, atol=1e-4)
