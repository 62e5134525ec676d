"""The networks that read a symbolic map and an inventory, in the light of a query or a goal.

A state is `"cells"` `[B, S, S, C]`, `"position"` `[B, 2]` as (x, y), and `"inventory"` `[B, I]`.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import resolve
from keras_intraspeech.layers import Linear, Norm, Tensor, add_table
from keras_intraspeech.layers.modulation import Conditioned
from keras_intraspeech.layers.transformer import Transformer

State = Mapping[str, Tensor]

_PLACE_DIM = 8


def cell_features(cells: Tensor, position: Tensor) -> Tensor:
    """Returns `[B, S * S, 2 * C + 8]`: what each cell holds, what lies between it and the agent
    (in the rectangle that the two span), and where it is, on the map and from the agent."""
    _, side, _, channels = cells.shape
    held = ops.minimum(ops.cast(cells, "float32"), 1)
    line = ops.arange(side, dtype="float32")
    offsets = line - ops.cast(position, "float32")[:, :, None]
    inner, outer = offsets[:, :, None, :], offsets[:, :, :, None]
    spans = ops.cast(inner * (outer - inner) >= 0, "float32")
    between = ops.matmul(spans[:, 1], ops.reshape(held, (-1, side, side * channels)))
    between = ops.einsum("bxj,byjc->byxc", spans[:, 0], ops.reshape(between, ops.shape(held)))
    on_map = line - side / 2 + ops.zeros_like(offsets)
    places = ops.stack([offsets / 2, ops.abs(offsets) / 2, ops.sign(offsets), on_map / 2], axis=-1)
    across = ops.pad(places[:, 0], ((0, 0), (0, 0), (0, _PLACE_DIM // 2)))[:, None]
    down = ops.pad(places[:, 1], ((0, 0), (0, 0), (_PLACE_DIM // 2, 0)))[:, :, None]
    features = ops.concatenate([held, ops.minimum(between, 1), across + down], axis=-1)
    return ops.reshape(features, (-1, side * side, 2 * channels + _PLACE_DIM))


def nearest_cells(features: Tensor) -> Tensor:
    """Returns `[B, C, F]`: the `cell_features` of the nearest cell that holds each channel."""
    _, count, width = features.shape
    channels, half = (width - _PLACE_DIM) // 2, _PLACE_DIM // 2
    distance = ops.sum(features[:, :, 2 * channels + 1 :: half], axis=-1, keepdims=True)
    best = ops.argmax(count * features[:, :, :channels] - distance, axis=1)
    return ops.matmul(ops.one_hot(best, count), features)


class GridPolicy(keras.Layer):
    """Looks at a few cells that the goal picks out, and returns action logits and a value.

    Whatever the goal, it also sees the `nearest_cells`.

    Args:
        channels, items, num_actions: C, I and the number of logits.
        condition_dim: The goal's width.
        cell_dim, num_heads: The width of the layer that rates each cell, and the number of looks.
        hidden_dim, num_layers: Of the layers after that.
        conditioning: See `Conditioned`.
    """

    def __init__(
        self,
        channels: int,
        items: int,
        num_actions: int,
        condition_dim: int,
        cell_dim: int,
        num_heads: int,
        hidden_dim: int,
        num_layers: int,
        conditioning: str,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy, features = self.dtype_policy, 2 * channels + _PLACE_DIM
        self.rate = Conditioned(features, condition_dim, cell_dim, conditioning, dtype=policy)
        self.looks = Linear(cell_dim, num_heads, use_bias=False, dtype=policy)
        self.seen_dim = (num_heads + channels) * features
        widths = [self.seen_dim + items + 2] + [hidden_dim] * (num_layers - 1)
        self.hidden = [
            Conditioned(width, condition_dim, hidden_dim, conditioning, dtype=policy)
            for width in widths
        ]
        self.head = Linear(
            hidden_dim, num_actions + 1, kernel_initializer="zeros", dtype=policy, name="head"
        )
        self.built = True

    def decide(self, state: State, goal: Tensor) -> tuple[Tensor, Tensor]:
        """Returns `[B, A]` and `[B]`."""
        dtype, side = self.compute_dtype, state["cells"].shape[1]
        features = cell_features(state["cells"], state["position"])
        cells, nearest = ops.cast(features, dtype), ops.cast(nearest_cells(features), dtype)
        weights = ops.softmax(ops.swapaxes(self.looks(self.rate(cells, goal)), 1, 2))
        seen = ops.concatenate([ops.matmul(weights, cells), nearest], axis=1)
        seen = ops.reshape(seen, (-1, self.seen_dim))
        place = (ops.cast(state["position"], dtype) - side / 2) / 2
        x = ops.concatenate([seen, place, ops.minimum(ops.cast(state["inventory"], dtype), 1)], 1)
        for layer in self.hidden:
            x = layer(x, goal)
        x = ops.cast(self.head(x), "float32")
        return x[:, 1:], x[:, 0]


class GridPerception(keras.Layer):
    """Returns the log-odds that a query is true. The arguments are as in `GridPolicy`."""

    def __init__(
        self,
        channels: int,
        items: int,
        condition_dim: int,
        hidden_dim: int,
        num_layers: int,
        conditioning: str,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.hidden = [
            Conditioned(width, condition_dim, hidden_dim, conditioning, dtype=policy)
            for width in [channels + items] + [hidden_dim] * (num_layers - 1)
        ]
        self.head = Linear(hidden_dim, 1, dtype=policy, name="head")
        self.built = True

    def judge(self, state: State, query: Tensor) -> Tensor:
        """Returns `[B]`."""
        x = totals(state)
        for layer in self.hidden:
            x = layer(x, query)
        return ops.cast(self.head(x)[:, 0], "float32")


def totals(state: State) -> Tensor:
    """Sum-pools the map, and appends the inventory: `[B, C + I]`."""
    pooled = ops.sum(ops.cast(state["cells"], "float32"), axis=(1, 2))
    return ops.concatenate([pooled, ops.cast(state["inventory"], "float32")], axis=-1) / 4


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
