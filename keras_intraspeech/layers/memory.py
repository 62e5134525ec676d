"""The agent's recurrent memory."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor


class EpisodeCell(keras.Layer):
    """Stacked LSTM cells that forget everything at the first step of an episode.

    The input's last channel is that flag, so one row of a batch can hold several episodes.
    """

    def __init__(self, input_dim: int, units: int, num_layers: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cells = []
        for index in range(num_layers):
            cell = keras.layers.LSTMCell(units, dtype=self.dtype_policy)
            cell.build((None, units if index else input_dim))
            self.cells.append(cell)
        self.state_size = [units] * (2 * num_layers)
        self.output_size = units
        self.built = True

    def call(self, inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        x, keep = inputs[:, :-1], 1 - inputs[:, -1:]
        after = []
        for index, cell in enumerate(self.cells):
            x, state = cell(x, [part * keep for part in states[2 * index : 2 * index + 2]])
            after.extend(state)
        return x, after


class EpisodeMemory(keras.Layer):
    """An LSTM that runs over packed episodes in training, and one step at a time in play."""

    def __init__(self, input_dim: int, units: int, num_layers: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        cell = EpisodeCell(input_dim, units, num_layers, dtype=self.dtype_policy)
        self.recurrence = keras.layers.RNN(cell, return_sequences=True, dtype=self.dtype_policy)
        self.recurrence.build((None, None, input_dim + 1))
        self.state_shape = (2 * num_layers, units)
        self.built = True

    def unroll(self, inputs: Tensor, is_first: Tensor) -> Tensor:
        """Maps `[B, T, D]` and the flags `[B, T]` to `[B, T, units]`."""
        flags = ops.cast(is_first, inputs.dtype)[..., None]
        return self.recurrence(ops.concatenate([inputs, flags], axis=-1))

    def step(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Maps `[B, D]` and a state `[B, *state_shape]` to the output and the next state."""
        parts = ops.unstack(ops.cast(state, inputs.dtype), self.state_shape[0], axis=1)
        output, parts = self.recurrence.cell(ops.pad(inputs, ((0, 0), (0, 1))), parts)
        return output, ops.cast(ops.stack(parts, axis=1), "float32")
