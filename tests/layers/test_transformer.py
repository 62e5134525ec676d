import keras
import numpy as np
import pytest

from keras_intraspeech.layers.transformer import Attention, Transformer, attention_bias
from tests import tiny


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def test_attention_agrees_with_keras():
    ours, theirs = Attention(8, 2), keras.layers.MultiHeadAttention(2, 4, use_bias=False)
    theirs.build((2, 3, 8), (2, 5, 8))
    pairs = zip(ours.get_weights(), theirs.weights, strict=True)
    theirs.set_weights([matrix.reshape(weight.shape) for matrix, weight in pairs])
    allowed = np.arange(5) < np.array([2, 4])[:, None, None]

    def both(x, source):
        bias = attention_bias(allowed[:, None], "float32")
        mask = allowed.repeat(3, axis=1)
        return ours.attend(x, ours.read(source), bias), theirs(x, source, attention_mask=mask)

    np.testing.assert_allclose(*tiny.compiled(both, normal(2, 3, 8), normal(2, 5, 8)), atol=1e-5)


def test_several_texts_share_one_memory_as_if_it_were_repeated():
    layer = Transformer(2, 8, 2, 8, cross=True)
    x, memory = normal(6, 4, 8), normal(2, 5, 8)

    def transform(x, *memories):
        return [layer.transform(x, np.ones((4, 4), bool), layer.read(m)) for m in memories]

    memories = memory, memory.repeat(3, axis=0), memory[::-1]
    shared, repeated, swapped = tiny.compiled(transform, x, *memories)
    np.testing.assert_allclose(shared, repeated, atol=1e-5)
    assert np.abs(shared - swapped).max() > 0.1


def test_heads_must_divide_the_width():
    with pytest.raises(ValueError, match="3 heads do not divide a width of 8"):
        Attention(8, 3)
