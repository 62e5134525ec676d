"""How a goal or a query enters a network: by modulation, or by concatenation."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_intraspeech.checks import resolve
from keras_intraspeech.layers import Linear, Tensor

CONDITIONINGS = ("modulation", "concatenation")


class Conditioned(keras.Layer):
    """A hidden layer on `[B, D]` or `[B, S, D]` that also reads a condition c, `[B, C]`.

    Modulation is relu(γ(c) · Wx + β(c)). Concatenation is relu(W[x; c]), which is the same with γ
    fixed at 1.
    """

    def __init__(
        self, input_dim: int, condition_dim: int, units: int, conditioning: str, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.linear = Linear(input_dim, units, use_bias=False, dtype=policy)
        self.shift = Linear(condition_dim, units, dtype=policy)
        self.scale = None
        if resolve(conditioning, CONDITIONINGS, "conditioning") == "modulation":
            self.scale = Linear(condition_dim, units, bias_initializer="ones", dtype=policy)
        self.built = True

    def call(self, x: Tensor, condition: Tensor) -> Tensor:
        condition = condition[:, None] if len(x.shape) == 3 else condition
        x = self.linear(x)
        if self.scale is not None:
            x = x * self.scale(condition)
        return ops.relu(x + self.shift(condition))


class Fields(keras.Layer):
    """The goal network: embeds `[B, F]` small whole numbers, each below its one of `sizes`."""

    def __init__(self, sizes: Sequence[int], units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes, policy = tuple(sizes), self.dtype_policy
        self.hidden = Linear(sum(sizes) + len(sizes), units, activation="relu", dtype=policy)
        self.output_layer = Linear(units, units, dtype=policy)
        self.built = True

    def call(self, fields: Tensor) -> Tensor:
        # A field may be a name or an amount, so it is given as both.
        parts = [ops.one_hot(fields[:, i], size) for i, size in enumerate(self.sizes)]
        x = ops.concatenate([*parts, ops.cast(fields, "float32") / 4], axis=-1)
        return self.output_layer(self.hidden(x))
