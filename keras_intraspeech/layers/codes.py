"""An image's codes: the quantiser that chooses them, and the transformer that predicts them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Linear, Norm, Tensor, add_table
from keras_intraspeech.layers.resnet import folded, unfolded
from keras_intraspeech.layers.transformer import KeysValues, Transformer, attention_bias
from keras_intraspeech.objectives.replicas import gathered

_DEAD, _REVIVED = 0.02, 0.1
"""Levels of use, where 1 is an equal share of all vectors."""


class CodeStatistics(NamedTuple):
    """What a batch says about the codebook.

    Attributes:
        counts, sums: Of the vectors that chose each code, `[K]` and `[K, D]`.
        misfits: Each image's vector that lay furthest from its code, `[B, D]`.
    """

    counts: Tensor
    sums: Tensor
    misfits: Tensor


class Quantiser(keras.Layer):
    """Replaces each vector by the nearest of a codebook. All have the length 1.

    No gradient reaches the codebook: a code follows the moving average of the vectors that choose
    it. One that falls out of use is moved to a vector that fitted badly, which is seldom a wall.
    """

    def __init__(self, codebook_size: int, code_dim: int, decay: float = 0.97, **kwargs: Any):
        super().__init__(**{**kwargs, "autocast": False})
        self.codebook_size, self.code_dim, self.decay = codebook_size, code_dim, decay
        options = dict(trainable=False, autocast=False)
        self.codebook = self.add_weight(
            name="codebook", shape=(codebook_size, code_dim), initializer="random_normal", **options
        )
        self.codebook.assign(ops.normalize(self.codebook))
        self.usage = self.add_weight(
            name="usage", shape=(codebook_size,), initializer="zeros", **options
        )
        self.built = True

    def nearest(self, vectors: Tensor) -> Tensor:
        """Maps float32 `[B, P, D]` to codes `[B, P]`."""
        fit = ops.matmul(ops.reshape(vectors, (-1, self.code_dim)), ops.transpose(self.codebook))
        # On a CPU `top_k` is about twice as fast as `argmax`.
        return ops.reshape(ops.cast(ops.top_k(fit, 1)[1], "int32"), (-1, vectors.shape[1]))

    def lookup(self, codes: Tensor) -> Tensor:
        """Returns the codes' vectors."""
        return ops.take(self.codebook, codes, axis=0)

    def quantise(self, vectors: Tensor) -> tuple[Tensor, Tensor, CodeStatistics]:
        """Returns the nearest vectors, each image's commitment loss, and the input of `learn`.

        The gradient passes straight through, as if the vectors had not been replaced.
        """
        fixed = ops.stop_gradient(vectors)
        codes = self.nearest(fixed)
        chosen = self.lookup(codes)
        errors = ops.sum(ops.square(vectors - chosen), axis=-1)
        worst = ops.one_hot(ops.argmax(errors, axis=1), errors.shape[1], dtype="float32")
        flat, codes = ops.reshape(fixed, (-1, self.code_dim)), ops.reshape(codes, (-1,))
        statistics = CodeStatistics(
            ops.segment_sum(ops.ones_like(flat[:, 0]), codes, self.codebook_size),
            ops.segment_sum(flat, codes, self.codebook_size),
            ops.sum(fixed * worst[..., None], axis=1),
        )
        return vectors + chosen - fixed, ops.mean(errors, axis=1), statistics

    def learn(self, statistics: CodeStatistics) -> None:
        """Moves the codes towards their vectors, and revives up to one dead code for each image."""
        if not self.trainable:
            return
        counts, sums = (ops.sum(gathered(part[None]), axis=0) for part in statistics[:2])
        misfits = gathered(statistics.misfits)
        rate = (1 - self.decay) * self.codebook_size / ops.sum(counts)
        kept = self.decay * self.usage
        usage = kept + rate * counts
        codebook = ops.normalize((kept[:, None] + 1e-6) * self.codebook + rate * sums)
        is_dead = usage < _DEAD
        turn, spare = ops.cumsum(ops.cast(is_dead, "int32")) - 1, ops.shape(misfits)[0]
        is_revived = ops.logical_and(is_dead, turn < spare)
        fresh = ops.take(misfits, ops.clip(turn, 0, spare - 1), axis=0)
        self.codebook.assign(ops.where(is_revived[:, None], fresh, codebook))
        self.usage.assign(ops.where(is_revived, _REVIVED, usage))


_NEIGHBOURS = ((0, -1), (-1, -1), (-1, 0), (-1, 1))
"""Steps in rows and columns to the tiles that a tile is predicted from, beside attention."""


class CodeDecoder(keras.Layer):
    """Predicts each code of a grid from those before it, and from a memory.

    The grid is cut into square tiles, which are taken row by row. The transformer takes one step
    for each tile, and a small head then predicts that tile's codes one after another. A step's
    input is the tiles to the left and above, and attention is biased by relative place, so a
    shape that is learned in one place is known in all.

    Args:
        grid: Rows and columns of codes.
        tile: The side of a tile, in codes.
        codebook_size, code_dim: The VQ-VAE's.
        num_layers, hidden_dim, num_heads, intermediate_dim: The transformer's sizes.
    """

    def __init__(
        self,
        grid: tuple[int, ...],
        tile: int,
        codebook_size: int,
        code_dim: int,
        num_layers: int,
        hidden_dim: int,
        num_heads: int,
        intermediate_dim: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if grid[0] % tile or grid[1] % tile:
            raise ValueError(
                f"tile={tile} does not divide a grid of {grid[0]} by {grid[1]} codes. Try tile=1."
            )
        policy, rows, columns = self.dtype_policy, grid[0] // tile, grid[1] // tile
        self.tile, self.tiles, self.steps, self.area = (
            tile,
            (rows, columns),
            rows * columns,
            tile**2,
        )
        self.codebook_size, self.num_heads, self.hidden_dim = codebook_size, num_heads, hidden_dim
        input_dim, self.head_dim = hidden_dim // (2 * tile), hidden_dim // tile
        tile_dim, heads_dim = self.area * input_dim, self.area * self.head_dim

        # Each code's vector is the sum of a free one and a projection of the VQ-VAE's own.
        self.input_words = add_table(self, "input_words", codebook_size + 1, input_dim, 0.2)
        self.output_words = add_table(self, "output_words", codebook_size, self.head_dim, 0.2)
        self.input_looks = add_table(self, "input_look_words", code_dim, input_dim, 1.0)
        self.output_looks = add_table(self, "output_look_words", code_dim, self.head_dim, 0.3)
        self.positions = add_table(self, "positions", self.steps, hidden_dim, 0.2)
        self.stem = Linear(len(_NEIGHBOURS) * tile_dim, hidden_dim, dtype=policy)
        self.transformer = Transformer(
            num_layers, hidden_dim, num_heads, intermediate_dim, True, dtype=policy
        )
        self.spread = Linear(hidden_dim, heads_dim, dtype=policy)
        if tile > 1:
            self.within = self.add_weight(name="within", shape=(tile_dim, heads_dim))
        self.expand = Linear(self.head_dim, 2 * self.head_dim, activation="relu", dtype=policy)
        self.contract = Linear(2 * self.head_dim, self.head_dim, dtype=policy)
        self.norm = Norm(self.head_dim, dtype=policy)

        row, column = np.divmod(np.arange(self.steps), columns)
        numbers = np.arange(self.steps).reshape(rows, columns)
        numbers = np.pad(numbers, 1, constant_values=self.steps)
        self._neighbours = np.stack(
            [numbers[row + r + 1, column + c + 1] for r, c in _NEIGHBOURS], 1
        )
        up, left = row[:, None] - row, column[:, None] - column
        self._offsets = np.maximum(up, 0) * (2 * columns - 1) + left + columns - 1
        distances = np.hypot(*np.ogrid[:rows, 1 - columns : columns]).ravel()
        self.nearness = self.add_weight(
            name="relative_positions",
            shape=(len(distances), num_heads),
            initializer=lambda shape, dtype: ops.cast(
                np.float32(-distances[:, None] * 0.25 ** np.linspace(1, 4, num_heads)), dtype
            ),
        )
        self.built = True

    def tiled(self, codes: Tensor) -> Tensor:
        """Maps `[B, rows, columns]` to the order in which it is written, `[B, steps, area]`."""
        return ops.reshape(folded(codes[..., None], self.tile), (-1, self.steps, self.area))

    def surprise(
        self, tiles: Tensor, codebook: Tensor, memory: Tensor, decoys: Tensor | None = None
    ) -> Tensor:
        """Returns -log p of each code, `[B * K, steps * area]`.

        Args:
            tiles: What `tiled` gave.
            codebook: The VQ-VAE's.
            memory: K for each grid, `[B * K, L, D]`.
            decoys: Codes `[N]`. If given, a code competes with these in place of the codebook.
        """
        inputs, outputs = self._tables(codebook)
        x = self._inputs(tiles, inputs, self._neighbours, np.arange(self.steps))
        within = self._within(tiles, inputs)

        def for_each_text(part: Tensor) -> Tensor:
            texts = ops.reshape(memory[:, 0, 0], (ops.shape(tiles)[0], -1, 1, 1))
            return ops.reshape(
                part[:, None] + ops.zeros_like(texts, part.dtype), (-1, *part.shape[1:])
            )

        x, bias = for_each_text(x) + ops.mean(memory, axis=1, keepdims=True), self._bias()
        for block, source in zip(
            self.transformer.blocks, self.transformer.read(memory), strict=True
        ):
            x, _ = block.transform(x, bias, source)
        x = self._head(self.spread(self.transformer.norm(x)) + for_each_text(within))
        codes = ops.reshape(for_each_text(tiles), (-1,))
        if decoys is None:
            logits = self._logits(x, outputs)
            surprise = ops.sparse_categorical_crossentropy(codes, logits, from_logits=True)
        else:
            own = ops.cast(ops.sum(x * ops.take(outputs, codes, axis=0), axis=1), "float32")
            others = ops.logsumexp(self._logits(x, ops.take(outputs, decoys, axis=0)), axis=1)
            surprise = ops.softplus(others - own)
        return ops.reshape(surprise, (-1, self.steps * self.area))

    def write(
        self,
        codebook: Tensor,
        memory: Tensor,
        choose: Callable[[Tensor, Tensor], Tensor],
        cache: bool = True,
    ) -> Tensor:
        """Writes a grid of codes `[B, rows, columns]` for each of B memories.

        Args:
            codebook: The VQ-VAE's.
            memory: `[B, L, D]`.
            choose: Maps logits `[B, V]` and the code's number to codes `[B]`.
            cache: False runs the transformer over the whole grid for each tile. That gives the
                same codes, and is there to check this.
        """
        rows, blocks, sources = (
            memory.shape[0],
            self.transformer.blocks,
            self.transformer.read(memory),
        )
        (inputs, outputs), bias = self._tables(codebook), self._bias()
        gist = ops.mean(memory, axis=1, keepdims=True)

        def advance(step: Tensor, tiles: Tensor, past: list[KeysValues]) -> tuple[Any, ...]:
            now = ops.equal(ops.arange(self.steps), step)[:, None]
            places = ops.reshape(step, (1,)) if cache else ops.arange(self.steps)
            x = self._inputs(tiles, inputs, ops.take(self._neighbours, places, 0), places) + gist
            seen, slot, written = ops.take(bias, places, axis=1), ops.cast(now, x.dtype), []
            for block, source, entry in zip(blocks, sources, past, strict=True):
                x, entry = block.transform(x, seen, source, entry if cache else None, slot)
                written.append(entry)
            x = x if cache else ops.take(x, ops.reshape(step, (1,)), axis=1)
            spread, tile = (
                self.spread(self.transformer.norm(x)),
                ops.zeros((rows, self.area), "int32"),
            )
            for place in range(self.area):
                x = self._head(spread + self._within(tile[:, None], inputs))[place :: self.area]
                choice = choose(self._logits(x, outputs), step * self.area + place)
                tile = ops.where(ops.equal(ops.arange(self.area), place), choice[:, None], tile)
            return step + 1, ops.where(now, tile[:, None], tiles), written

        shape = (rows, self.num_heads, self.steps, self.hidden_dim // self.num_heads)
        empty = ops.zeros(shape, self.compute_dtype)
        start = (
            ops.zeros((), "int32"),
            ops.zeros((rows, self.steps, self.area), "int32"),
            [(empty, empty) for _ in blocks],
        )
        tiles = ops.while_loop(lambda step, *_: step < self.steps, advance, start)[1]
        return unfolded(ops.reshape(tiles, (-1, *self.tiles, self.area)), self.tile)[..., 0]

    def _tables(self, codebook: Tensor) -> tuple[Tensor, Tensor]:
        looks = ops.pad(ops.matmul(codebook, self.input_looks), ((0, 1), (0, 0)))
        inputs = (self.input_words + looks) * self.input_words.shape[1] ** 0.5
        outputs = 2 * (self.output_words + ops.matmul(codebook, self.output_looks))
        return ops.cast(inputs, self.compute_dtype), ops.cast(outputs, self.compute_dtype)

    def _inputs(self, tiles: Tensor, table: Tensor, neighbours: Tensor, places: Tensor) -> Tensor:
        tiles = ops.pad(tiles, ((0, 0), (0, 1), (0, 0)), constant_values=self.codebook_size)
        around = ops.take(table, ops.take(tiles, neighbours, axis=1), axis=0)
        x = self.stem(ops.reshape(around, (-1, places.shape[0], self.stem.input_dim)))
        positions = ops.take(self.positions * self.hidden_dim**0.5, places, axis=0)
        return x + ops.cast(positions, x.dtype)

    def _bias(self) -> Tensor:
        nearness = ops.transpose(ops.take(4 * self.nearness, self._offsets, axis=0), (2, 0, 1))
        causal = attention_bias(np.tri(self.steps, dtype=bool), self.compute_dtype)
        return ops.cast(nearness, self.compute_dtype) + causal

    def _within(self, tiles: Tensor, table: Tensor) -> Tensor:
        """Returns what each code's head is told of the earlier codes of its own tile."""
        if self.tile == 1:
            return ops.zeros_like(tiles, table.dtype)
        order = np.triu(np.ones((self.area, self.area), np.float32), 1)
        earlier = np.kron(order, np.ones([side // self.area for side in self.within.shape], "f"))
        kernel = ops.cast(self.within * earlier, table.dtype)
        own = ops.reshape(ops.take(table, tiles, axis=0), (-1, kernel.shape[0]))
        return ops.reshape(ops.matmul(own, kernel), (-1, tiles.shape[1], kernel.shape[1]))

    def _head(self, x: Tensor) -> Tensor:
        """Maps `[B, steps, area * D]` to a row for each code."""
        x = ops.reshape(x, (-1, self.head_dim))
        return self.norm(x + self.contract(self.expand(x)))

    def _logits(self, x: Tensor, table: Tensor) -> Tensor:
        return ops.cast(ops.matmul(x, ops.transpose(table)), "float32")
