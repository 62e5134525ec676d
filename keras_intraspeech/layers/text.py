"""Word embeddings and the cached causal decoder."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor, add_table
from keras_intraspeech.layers.transformer import KeysValues, Transformer, attention_bias
from keras_intraspeech.tokens import END, PAD, START

Step = Callable[[Tensor, Tensor, list[KeysValues]], tuple[Tensor, list[KeysValues]]]
"""Maps (previous token `[B]`, position, cache) to (logits `[B, V]`, cache)."""


class WordEmbedding(keras.Layer):
    """Embeds tokens and their positions, and scores vectors against the same table."""

    def __init__(
        self, vocabulary_size: int, sequence_length: int, hidden_dim: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_dim, self.length = hidden_dim, sequence_length
        self.words = add_table(self, "words", vocabulary_size, hidden_dim, 0.5)
        self.positions = add_table(self, "positions", sequence_length, hidden_dim, 0.25)
        self.built = True

    def embed(self, tokens: Tensor, position: Tensor | None = None) -> Tensor:
        """Maps `[B, L]` to `[B, L, D]`; with a `position`, L is that one place."""
        places = ops.arange(tokens.shape[1]) if position is None else position
        # Multiplying first makes TensorFlow's gradient dense, which optimisers apply faster.
        scale = self.hidden_dim**0.5
        words = ops.take(self.words * scale, tokens, axis=0)
        return ops.cast(
            words + ops.take(self.positions * scale, places, axis=0), self.compute_dtype
        )

    def logits(self, x: Tensor) -> Tensor:
        """Maps `[..., D]` to float32 `[..., V]`."""
        words = ops.transpose(ops.cast(self.words, x.dtype))
        logits = ops.cast(ops.matmul(ops.reshape(x, (-1, self.hidden_dim)), words), "float32")
        return ops.reshape(logits, (*ops.shape(x)[:-1], self.words.shape[0]))


class TextDecoder(keras.Layer):
    """A causal transformer that writes text, optionally about a memory.

    Args:
        embedding: The word table, which the caller may share with an encoder.
        num_layers, num_heads, intermediate_dim: The transformer's sizes.
        cross: Whether it attends to a memory.
    """

    def __init__(
        self,
        embedding: WordEmbedding,
        num_layers: int,
        num_heads: int,
        intermediate_dim: int,
        cross: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.embedding = embedding
        self.num_heads = num_heads
        self.transformer = Transformer(
            num_layers,
            embedding.hidden_dim,
            num_heads,
            intermediate_dim,
            cross,
            dtype=self.dtype_policy,
        )
        self.built = True

    def logits(
        self, tokens: Tensor, memory: Tensor | None = None, offset: Tensor | None = None
    ) -> Tensor:
        """Predicts each token from those before it.

        Args:
            tokens: `[B * K, L]`, without a start token.
            memory: `[B, S, D]`.
            offset: Added to every input embedding; broadcasts against `[B * K, L, D]`.

        Returns:
            Logits `[B * K, L, V]`.
        """
        previous = ops.pad(tokens[:, :-1], ((0, 0), (1, 0)), constant_values=START)
        x = self.embedding.embed(previous)
        places = ops.arange(tokens.shape[1])
        x = self.transformer.transform(
            x if offset is None else x + offset,
            places[:, None] >= places,
            None if memory is None else self.transformer.read(memory),
        )
        return self.embedding.logits(x)

    def begin(
        self, rows: Tensor, length: int, memory: Tensor | None = None, offset: Tensor | None = None
    ) -> tuple[Step, list[KeysValues]]:
        """Returns a function that decodes one token, and an empty cache for `rows` texts."""
        blocks = self.transformer.blocks
        sources = [None] * len(blocks) if memory is None else self.transformer.read(memory)
        places = ops.arange(length)

        def step(
            token: Tensor, position: Tensor, cache: list[KeysValues]
        ) -> tuple[Tensor, list[KeysValues]]:
            x = self.embedding.embed(token[:, None], position)
            x = x if offset is None else x + offset
            bias = attention_bias(places <= position, x.dtype)
            slot = ops.cast(ops.equal(places, position), x.dtype)[:, None]
            written = []
            for block, source, entry in zip(blocks, sources, cache, strict=True):
                x, entry = block.transform(x, bias, source, entry, slot)
                written.append(entry)
            return self.embedding.logits(self.transformer.norm(x)[:, 0]), written

        shape = (rows, self.num_heads, length, self.embedding.hidden_dim // self.num_heads)
        empty = ops.zeros(shape, self.compute_dtype)
        return step, [(empty, empty) for _ in blocks]

    def write(
        self,
        rows: Tensor,
        length: int,
        memory: Tensor | None = None,
        offset: Tensor | None = None,
        noise: Tensor | None = None,
        temperature: float = 1.0,
    ) -> Tensor:
        """Writes `rows` texts, and returns their tokens `[rows, length]`, padded after the end.

        Decoding is greedy, or with uniform `noise` `[rows, length]`, a sample at `temperature`.
        """
        step, cache = self.begin(rows, length, memory, offset)

        def unfinished(position: Tensor, token: Tensor, done: Tensor, *_: Tensor) -> Tensor:
            return ops.logical_and(position < length, ops.logical_not(ops.all(done)))

        def advance(
            position: Tensor, token: Tensor, done: Tensor, tokens: Tensor, cache: list[KeysValues]
        ) -> tuple[Tensor, ...]:
            logits, written = step(token, position, cache)
            if noise is None:
                choice = ops.argmax(logits, axis=-1)
            else:
                mass = ops.cumsum(ops.softmax(logits / temperature), axis=-1)
                draw = ops.take(noise, position, axis=1)[:, None] * mass[:, -1:]
                choice = ops.sum(ops.cast(mass[:, :-1] <= draw, "int32"), axis=-1)
            choice = ops.where(done, PAD, ops.cast(choice, "int32"))
            tokens = ops.where(ops.equal(ops.arange(length), position), choice[:, None], tokens)
            done = ops.logical_or(done, ops.equal(choice, END))
            return _shaped_like(
                (position + 1, choice, done, tokens, written), (position, *start[1:])
            )

        start = (
            ops.zeros((), "int32"),
            ops.full((rows,), START, "int32"),
            ops.zeros((rows,), "bool"),
            ops.zeros((rows, length), "int32"),
            cache,
        )
        return ops.while_loop(unfinished, advance, start)[3]


def _shaped_like(values: Any, models: Any) -> Any:
    """Restates shapes that TensorFlow loses track of, as its loops insist on them."""
    return keras.tree.map_structure(lambda x, like: ops.reshape(x, ops.shape(like)), values, models)
