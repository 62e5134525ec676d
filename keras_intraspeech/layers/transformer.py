"""Attention and the transformer block.

These differ from keras-hub's in one way that matters here: K texts for each image attend to one
projection of that image, so sampling, beam search and caption matching never repeat it.
"""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Linear, Norm, Tensor

KeysValues = tuple[Tensor, Tensor]
"""Keys and values, each `[B, heads, S, D / heads]`."""


class Attention(keras.Layer):
    """Multi-head attention whose keys and values are projected in a step of their own."""

    def __init__(self, hidden_dim: int, num_heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if hidden_dim % num_heads:
            raise ValueError(f"{num_heads} heads do not divide a width of {hidden_dim}.")
        self.num_heads = num_heads
        self.head_dim = hidden_dim // num_heads
        self.query, self.key, self.value, self.out = (
            Linear(hidden_dim, hidden_dim, use_bias=False, dtype=self.dtype_policy)
            for _ in range(4)
        )
        self.built = True

    def _split(self, x: Tensor, batch: Tensor) -> Tensor:
        x = ops.reshape(x, (batch, -1, self.num_heads, self.head_dim))
        return ops.transpose(x, (0, 2, 1, 3))

    def read(self, source: Tensor) -> KeysValues:
        """Projects `[B, S, D]` to keys and values."""
        batch = ops.shape(source)[0]
        return self._split(self.key(source), batch), self._split(self.value(source), batch)

    def attend(self, x: Tensor, source: KeysValues, bias: Tensor | None = None) -> Tensor:
        """Lets `[B * K, L, D]` attend to B sources. `bias` is added to the logits."""
        keys, values = source
        queries = self._split(self.query(x) * self.head_dim**-0.5, ops.shape(keys)[0])
        logits = ops.matmul(queries, ops.swapaxes(keys, 2, 3))
        if bias is not None:
            logits = logits + bias
        # Keras warns of a softmax over one key, which is what a text of only the end token has.
        weights = ops.ones_like(logits) if logits.shape[-1] == 1 else ops.softmax(logits)
        mixed = ops.transpose(ops.matmul(weights, values), (0, 2, 1, 3))
        return self.out(ops.reshape(mixed, ops.shape(x)))


def attention_bias(allowed: Tensor, dtype: str) -> Tensor:
    """Turns a boolean mask into a term that shuts attention off where the mask is false."""
    return (ops.cast(allowed, dtype) - 1) * 1e4


class Block(keras.Layer):
    """A pre-norm transformer block: attention to a memory, self-attention, then an MLP.

    The memory comes first, so that each word looks at the image before it is mixed with the
    other words.
    """

    def __init__(
        self, hidden_dim: int, num_heads: int, intermediate_dim: int, cross: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        if cross:
            self.cross_norm = Norm(hidden_dim, dtype=policy)
            self.cross_attention = Attention(hidden_dim, num_heads, dtype=policy)
        self.self_norm = Norm(hidden_dim, dtype=policy)
        self.self_attention = Attention(hidden_dim, num_heads, dtype=policy)
        self.mlp_norm = Norm(hidden_dim, dtype=policy)
        self.expand = Linear(hidden_dim, intermediate_dim, activation="relu", dtype=policy)
        self.contract = Linear(intermediate_dim, hidden_dim, dtype=policy)
        self.built = True

    def transform(
        self,
        x: Tensor,
        bias: Tensor,
        memory: KeysValues | None = None,
        cache: KeysValues | None = None,
        slot: Tensor | None = None,
    ) -> tuple[Tensor, KeysValues]:
        """Returns the new `x` and its self-attention keys and values.

        With a `cache`, `x` is one token, whose key and value are written where the one-hot
        `slot` of shape `[L, 1]` says.
        """
        if memory is not None:
            x = x + self.cross_attention.attend(self.cross_norm(x), memory)
        normed = self.self_norm(x)
        keys, values = self.self_attention.read(normed)
        if cache is not None:
            keys, values = cache[0] + slot * keys, cache[1] + slot * values
        x = x + self.self_attention.attend(normed, (keys, values), bias)
        return x + self.contract(self.expand(self.mlp_norm(x))), (keys, values)


class Transformer(keras.Layer):
    """A stack of blocks and a final normalisation.

    Args:
        num_layers, hidden_dim, num_heads, intermediate_dim: The blocks' sizes.
        cross: Whether the blocks also attend to a memory.
    """

    def __init__(
        self,
        num_layers: int,
        hidden_dim: int,
        num_heads: int,
        intermediate_dim: int,
        cross: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.blocks = [
            Block(hidden_dim, num_heads, intermediate_dim, cross, dtype=self.dtype_policy)
            for _ in range(num_layers)
        ]
        self.norm = Norm(hidden_dim, dtype=self.dtype_policy)
        self.built = True

    def read(self, memory: Tensor) -> list[KeysValues]:
        """Projects a memory `[B, S, D]` for every block."""
        return [block.cross_attention.read(memory) for block in self.blocks]

    def transform(self, x: Tensor, allowed: Tensor, memory: list[KeysValues] | None) -> Tensor:
        """Maps `[B * K, L, D]` to the same shape. `allowed` says which tokens see which."""
        bias = attention_bias(allowed, self.compute_dtype)
        for index, block in enumerate(self.blocks):
            x, _ = block.transform(x, bias, memory[index] if memory else None)
        return self.norm(x)
