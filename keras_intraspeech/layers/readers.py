"""Three ways to read a whole program, for agents that have no interpreter."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.linear import Linear, Norm, add_table
from keras_intraspeech.layers.transformer import Transformer
from keras_intraspeech.names import resolve

READERS = ("lstm", "tree", "transformer")
_TREE_DEPTH = 4


class Reader(keras.Layer):
    """Maps tokens `[B, L]`, padded with 0, to a vector for each. L may vary.

    Args:
        kind: "lstm", "transformer", or "tree": a recursive network that computes each word's
            vector from its own embedding and those of its children in the syntax tree.
        vocabulary_size, hidden_dim: Of the embedding.
    """

    def __init__(self, kind: str, vocabulary_size: int, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kind, policy = resolve(kind, READERS, "reader"), self.dtype_policy
        self.words = add_table(self, "words", vocabulary_size, hidden_dim, hidden_dim**0.5)
        if self.kind == "lstm":
            self.lstm = keras.layers.LSTM(hidden_dim, return_sequences=True, dtype=policy)
            self.lstm.build((None, None, hidden_dim))
        elif self.kind == "tree":
            self.own, self.below = (Linear(hidden_dim, hidden_dim, dtype=policy) for _ in range(2))
        else:
            self.transformer = Transformer(1, hidden_dim, 2, 2 * hidden_dim, dtype=policy)
        self.norm = Norm(hidden_dim, dtype=policy)
        self.built = True

    def read(self, tokens: Tensor, parents: Tensor) -> Tensor:
        """Returns `[B, L, D]`. `parents` holds each token's parent's place, or -1."""
        length, (size, dim) = tokens.shape[1], self.words.shape
        x = ops.matmul(ops.one_hot(tokens, size), self.words) + _waves(length, dim)
        x = ops.cast(x, self.compute_dtype)
        if self.kind == "lstm":
            # From the end, so that a line's first word knows the rest of it.
            read = ops.flip(self.lstm(ops.flip(x, 1), mask=ops.flip(tokens > 0, 1)), 1)
        elif self.kind == "tree":
            children = ops.cast(ops.equal(parents[:, None], np.arange(length)[:, None]), x.dtype)
            own = self.own(x)
            read = ops.tanh(own)
            for _ in range(_TREE_DEPTH - 1):
                read = ops.tanh(own + self.below(ops.matmul(children, read)) / 2)
        else:
            read = self.transformer.transform(x, (tokens > 0)[:, None, None], None)
        return self.norm(read) + x


def _waves(length: int, dim: int) -> np.ndarray:
    """Sinusoidal positions, which go on past the longest training program."""
    angles = np.arange(length)[:, None] * 200.0 ** -(np.arange(dim) // 2 * 2 / dim)
    return np.sin(angles + np.arange(dim) % 2 * np.pi / 2).astype(np.float32)
