"""A listener that checks each word of a caption against the patches of an image."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor, add_table
from keras_intraspeech.tokens import START

_WORD_GAIN, _BIAS_GAIN = 4.0, 16.0
"""The weights are multiplied by these, so that they keep up with a captioner under one rate."""


class WordListener(keras.Layer):
    """Says how much an image speaks for each word that could come next in a caption.

    It learns how true each word is of each patch. The evidence for a word is how true it is where
    the word before it is true, so "ball" after "red" is sought among the red patches. A word that
    names nothing, such as "a", learns to be true everywhere, so there is no list of stop words.

    The evidence is added to a language prior's logits. By Bayes's rule, what it adds to a caption's
    log-probability is log p(x|y) - log p(x), and so no other images are needed to compare with.

    Args:
        vocabulary_size: Tokens that it can judge.
        feature_dim: The width of a trunk's patches.
    """

    def __init__(self, vocabulary_size: int, feature_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = add_table(self, "words", vocabulary_size, feature_dim, 0.04)
        self.truth_bias, self.word_bias, self.repeat_bias = (
            self.add_weight((vocabulary_size,), "zeros", name=f"{name}_bias")
            for name in ("truth", "word", "repeat")
        )
        self.built = True

    def evidence(self, features: Tensor, tokens: Tensor, are_labels: bool = True) -> Tensor:
        """Maps the trunk's `[B, P, D]` and captions `[B * K, L]` to logits `[B * K, L, V]`.

        Unless the captions `are_labels`, no gradient reaches how often a word is said or repeated.
        A listener that learned that from the captioner would follow it into a private code.
        """
        features, (_, patches, width) = ops.cast(features, "float32"), features.shape
        words, bias = _WORD_GAIN * self.words, _BIAS_GAIN * self.truth_bias
        size, length = words.shape[0], tokens.shape[1]
        truth = ops.sigmoid(
            ops.matmul(ops.reshape(features, (-1, width)), ops.transpose(words)) + bias
        )

        previous = ops.pad(tokens[:, :-1], ((0, 0), (1, 0)), constant_values=START)
        by_image = ops.reshape(previous, (ops.shape(features)[0], -1))
        where = ops.matmul(ops.take(words, by_image, axis=0), ops.swapaxes(features, 1, 2))
        where = ops.sigmoid(where + ops.take(bias, by_image, axis=0)[..., None])
        where = where / (ops.sum(where, axis=-1, keepdims=True) + 1e-9)
        found = ops.matmul(where, ops.reshape(truth, (-1, patches, size)))

        was_said = ops.minimum(ops.cumsum(ops.one_hot(previous, size), axis=1), 1.0)
        habit = _BIAS_GAIN * (self.word_bias + self.repeat_bias * was_said)
        habit = habit if are_labels else ops.stop_gradient(habit)
        return ops.log(ops.reshape(found, (-1, length, size)) + 1e-6) + habit
