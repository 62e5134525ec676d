"""The agents' own parts: an episode's memory, the reader of instructions, and match maps."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Linear, Tensor, add_table
from keras_intraspeech.layers.transformer import Transformer
from keras_intraspeech.objectives.likelihood import written_mask
from keras_intraspeech.tokens import UNKNOWN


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


MAP_CHANNELS = 3
_FAINTEST, _FAINT, _CLEAR = -9.0, -4.5, -2.0
"""Log-odds of being named. A thing in plain view has about -0.5, since captions name few."""


class InstructionReader(keras.Layer):
    """Learns what a text asks for, and which of its words refer to things.

    Every word starts as the same blank, and `UNKNOWN` stays blank. Training hides names behind
    `UNKNOWN`, so they stay blank too, and a new name reads exactly as the old ones do. It knows
    the order of neighbouring words and no absolute place, so longer texts need nothing new.
    """

    def __init__(
        self, vocabulary_size: int, hidden_dim: int, slots: int, num_heads: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        policy, self.slots = self.dtype_policy, slots
        shape = (vocabulary_size, hidden_dim)
        self.words = self.add_weight(name="words", shape=shape, initializer="zeros")
        self.blank = add_table(self, "blank_words", 1, hidden_dim, 0.3 * hidden_dim**0.5)
        self.context = Linear(3 * hidden_dim, hidden_dim, dtype=policy)
        self.transformer = Transformer(1, hidden_dim, num_heads, 2 * hidden_dim, dtype=policy)
        self.referring_head = Linear(
            hidden_dim,
            1,
            kernel_initializer="zeros",
            bias_initializer=keras.initializers.Constant(-1.5),
            dtype=policy,
            name="referring_head",
        )
        self.built = True

    def read(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Maps `[B, L]` to the request `[B, D]` and each slot's attention `[B, slots, L]`."""
        written = ops.cast(written_mask(tokens), self.compute_dtype)[..., None]
        known = ops.cast(ops.not_equal(tokens, UNKNOWN), "float32")[..., None]
        words = ops.take(self.words * 8.0, tokens, axis=0) * known + self.blank
        x = ops.pad(ops.cast(words, written.dtype) * written, ((0, 0), (1, 1), (0, 0)))
        x = self.context(ops.concatenate([x[:, :-2], x[:, 1:-1], x[:, 2:]], axis=-1))
        x = self.transformer.transform(x, written[:, None, None, :, 0], None)
        refers = ops.sigmoid(ops.cast(self.referring_head(x), "float32") * 2 + 1.5)
        refers = (refers * ops.cast(written, "float32"))[..., 0]
        return ops.max(x + 1e4 * (written - 1), axis=1), fill_slots(refers, self.slots)


def fill_slots(refers: Tensor, slots: int) -> Tensor:
    """Returns the chance that each word is the first to refer, the second, and so on.

    Args:
        refers: The chance that each word refers, `[B, L]`.
        slots: How many to fill. One for which no word is left gets no attention.

    Returns:
        `[B, slots, L]`.
    """
    # Kept off 1, where the odds below are infinite.
    refers = refers * (1 - 1e-4)
    passed, odds = ops.log1p(-refers), refers / (1 - refers)

    def before(values: Tensor) -> Tensor:
        return ops.cumsum(ops.pad(values[:, :-1], ((0, 0), (1, 0))), axis=1)

    none_before, earlier = ops.exp(before(passed)), ops.ones_like(refers)
    attention = []
    for _ in range(slots):
        attention.append(refers * none_before * earlier)
        earlier = before(odds * earlier)
    return ops.stack(attention, axis=1)


def match_maps(logits: Tensor, grid: Sequence[int]) -> Tensor:
    """Maps each word's log-odds at each patch, `[B, P, W]`, to `[B, P, MAP_CHANNELS, W]` in 0..1.

    The first two channels, a strict and a sensitive one, divide a patch's odds by those of its
    neighbourhood. One thing then weighs about 1, however sure the speaker is of it: a word from a
    few captions has far higher odds than the others. The third is the log-odds themselves.
    """
    odds = ops.exp(ops.clip(logits, -20.0, 20.0))
    padded = ops.pad(
        ops.reshape(odds, (-1, *grid, odds.shape[-1])), ((0, 0), (1, 1), (1, 1), (0, 0))
    )
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    around = ops.reshape(rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:], ops.shape(odds))
    shares = [odds / (around + ops.exp(level)) for level in (_CLEAR, _FAINT)]
    return ops.stack([*shares, ops.clip((logits - _FAINTEST) / 8, 0.0, 1.0)], axis=2)
