"""The transformer that predicts an image's codes."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Linear, Norm, Tensor, add_table
from keras_intraspeech.layers.quantiser import digits, from_digits
from keras_intraspeech.layers.resnet import folded, unfolded
from keras_intraspeech.layers.transformer import KeysValues, Transformer, attention_bias


class CodeDecoder(keras.Layer):
    """Predicts each code of a grid from those before it, and from hints or a memory.

    The grid is cut into square tiles, which are taken row by row. The transformer takes one step
    for each tile, and a small head then predicts that tile's codes one after another. A step's
    input is the tiles to the left and above, and attention is biased by relative place, so a
    shape that is learned in one place is known in all.

    Args:
        grid: Rows and columns of codes.
        tile: The side of a tile, in codes.
        codebook_size, code_dim, depth: The VQ-VAE's. The last is its codes for each patch.
        num_layers, hidden_dim, num_heads, intermediate_dim: The transformer's sizes.
        reach: A step's input is the earlier tiles within this many rows and columns.
        cross: Whether it attends to a memory.
    """

    def __init__(
        self,
        grid: tuple[int, ...],
        tile: int,
        codebook_size: int,
        code_dim: int,
        depth: int,
        num_layers: int,
        hidden_dim: int,
        num_heads: int,
        intermediate_dim: int,
        reach: int,
        cross: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if grid[0] % tile or grid[1] % tile:
            raise ValueError(
                f"tile={tile} does not divide a grid of {grid[0]} by {grid[1]} codes. Try tile=1."
            )
        policy, rows, columns = self.dtype_policy, grid[0] // tile, grid[1] // tile
        self.tile, self.tiles, self.depth = tile, (rows, columns), depth
        self.steps, self.area = rows * columns, depth * tile**2
        self.codebook_size, self.num_heads, self.hidden_dim = codebook_size, num_heads, hidden_dim
        input_dim, self.head_dim = hidden_dim // (2 * tile * depth), hidden_dim // tile
        tile_dim, heads_dim = self.area * input_dim, self.area * self.head_dim
        self._tile_dim = tile_dim

        # Each code's vector is the sum of a free one and a projection of the VQ-VAE's own.
        size, code_dim = depth * codebook_size, depth * code_dim
        self.input_words = add_table(self, "input_words", size + 1, input_dim, 0.2)
        self.output_words = add_table(self, "output_words", size, self.head_dim, 0.2)
        self.input_looks = add_table(self, "input_look_words", code_dim, input_dim, 1.0)
        self.output_looks = add_table(self, "output_look_words", code_dim, self.head_dim, 0.3)
        self.positions = add_table(self, "positions", self.steps, hidden_dim, 0.2)
        ways = [(0, -left) for left in range(1, reach + 1)]
        ways += [(-up, c) for up in range(1, reach + 1) for c in range(-reach, reach + 1)]
        self.stem = Linear(len(ways) * tile_dim, hidden_dim, dtype=policy)
        self.transformer = Transformer(
            num_layers, hidden_dim, num_heads, intermediate_dim, cross, dtype=policy
        )
        self.spread = Linear(hidden_dim, heads_dim, dtype=policy)
        if self.area > 1:
            self.within = self.add_weight(name="within", shape=(tile_dim, heads_dim))
        self.expand = Linear(self.head_dim, 2 * self.head_dim, activation="relu", dtype=policy)
        self.contract = Linear(2 * self.head_dim, self.head_dim, dtype=policy)
        self.norm = Norm(self.head_dim, dtype=policy)

        row, column = np.divmod(np.arange(self.steps), columns)
        numbers = np.arange(self.steps).reshape(rows, columns)
        numbers = np.pad(numbers, reach, constant_values=self.steps)
        self._neighbours = np.stack(
            [numbers[row + r + reach, column + c + reach] for r, c in ways], 1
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

    def surprise(
        self,
        codes: Tensor,
        codebooks: Sequence[Tensor],
        hints: Tensor,
        memory: Tensor | None,
        decoys: Tensor | None = None,
        places: Tensor | None = None,
    ) -> Tensor:
        """Returns -log p of each tile's codes, `[B * K, steps]`.

        Args:
            codes: `[B, rows, columns]`.
            codebooks: The VQ-VAE's.
            hints: K for each grid, which are added to the steps' inputs, `[B * K, steps or 1, D]`.
            memory: `[B * K, L, D]`.
            decoys: Codes `[N]`. If given, a code competes with these in place of the codebook.
            places: The only steps to take in each grid, `[B, steps]`. They attend to no others.
        """
        tiles = folded(digits(codes, self.codebook_size, self.depth), self.tile)
        tiles = ops.reshape(tiles, (-1, self.steps, self.area))
        inputs, outputs = self._tables(codebooks)
        x, bias = self._inputs(tiles, inputs, places), self._bias(places)
        tiles = tiles if places is None else _taken(tiles, places)
        within = self._within(tiles, inputs)

        def for_each_text(part: Tensor) -> Tensor:
            texts = ops.reshape(hints[:, 0, 0], (ops.shape(tiles)[0], -1, 1, 1))
            return ops.reshape(
                part[:, None] + ops.zeros_like(texts, part.dtype), (-1, *part.shape[1:])
            )

        x = for_each_text(x) + hints
        for block, source in zip(self.transformer.blocks, self._sources(memory), strict=True):
            x, _ = block.transform(x, bias, source)
        x = self._head(self.spread(self.transformer.norm(x)) + for_each_text(within))

        def of_part(x: Tensor, codes: Tensor, table: Tensor) -> Tensor:
            if decoys is None:
                logits = self._logits(x, table)
                return ops.sparse_categorical_crossentropy(codes, logits, from_logits=True)
            own = ops.cast(ops.sum(x * ops.take(table, codes, axis=0), axis=1), "float32")
            others = ops.logsumexp(self._logits(x, ops.take(table, decoys, axis=0)), axis=1)
            return ops.softplus(others - own)

        x = ops.unstack(ops.reshape(x, (-1, self.depth, self.head_dim)), self.depth, axis=1)
        codes = ops.unstack(ops.reshape(for_each_text(tiles), (-1, self.depth)), self.depth, axis=1)
        surprise = sum(map(of_part, x, codes, outputs))
        return ops.sum(ops.reshape(surprise, (-1, tiles.shape[1], self.tile**2)), axis=2)

    def write(
        self,
        codebooks: Sequence[Tensor],
        hints: Tensor,
        memory: Tensor | None,
        choose: Callable[[Tensor, Tensor], Tensor],
        cache: bool = True,
    ) -> Tensor:
        """Writes B grids of codes, `[B, rows, columns]`.

        Args:
            codebooks, hints, memory: See `surprise`.
            choose: Maps logits `[B, V]` and the code's number to codes `[B]`.
            cache: False runs the transformer over the whole grid for each tile. That gives the
                same codes, and is there to check this.
        """
        rows, blocks, sources = hints.shape[0], self.transformer.blocks, self._sources(memory)
        (inputs, outputs), bias = self._tables(codebooks), self._bias()
        hints = ops.broadcast_to(hints, (rows, self.steps, self.hidden_dim))

        def advance(step: Tensor, tiles: Tensor, past: list[KeysValues]) -> tuple[Any, ...]:
            now = ops.equal(ops.arange(self.steps), step)[:, None]
            places = ops.reshape(step, (1,)) if cache else ops.arange(self.steps)
            x = self._inputs(tiles, inputs, places[None])
            x += ops.take(hints, places, axis=1)
            seen, slot, written = ops.take(bias, places, axis=1), ops.cast(now, x.dtype), []
            for block, source, entry in zip(blocks, sources, past, strict=True):
                x, entry = block.transform(x, seen, source, entry if cache else None, slot)
                written.append(entry)
            x = x if cache else ops.take(x, ops.reshape(step, (1,)), axis=1)
            spread = self.spread(self.transformer.norm(x))
            tile = ops.zeros((rows, self.area), "int32")
            for place in range(self.area):
                x = self._head(spread + self._within(tile[:, None], inputs))[place :: self.area]
                logits = self._logits(x, outputs[place % self.depth])
                choice = choose(logits, step * self.area + place)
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
        parts = unfolded(ops.reshape(tiles, (-1, *self.tiles, self.area)), self.tile)
        return from_digits(ops.unstack(parts, self.depth, axis=-1), self.codebook_size)

    def _sources(self, memory: Tensor | None) -> Sequence[KeysValues | None]:
        transformer = self.transformer
        return [None] * len(transformer.blocks) if memory is None else transformer.read(memory)

    def _tables(self, codebooks: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Returns one table of all the codebooks' inputs, and one of outputs for each."""

        def looks(weights: Tensor) -> Tensor:
            parts = ops.split(weights, self.depth)
            return ops.concatenate(list(map(ops.matmul, codebooks, parts)))

        inputs = self.input_words + ops.pad(looks(self.input_looks), ((0, 1), (0, 0)))
        inputs = ops.cast(inputs * inputs.shape[1] ** 0.5, self.compute_dtype)
        outputs = ops.cast(2 * (self.output_words + looks(self.output_looks)), self.compute_dtype)
        return inputs, ops.split(outputs, self.depth)

    def _rows(self, tiles: Tensor) -> Tensor:
        """Returns each code's row in the table of inputs."""
        return tiles + np.arange(self.area, dtype="int32") % self.depth * self.codebook_size

    def _inputs(self, tiles: Tensor, table: Tensor, places: Tensor | None) -> Tensor:
        places = np.arange(self.steps, dtype="int32")[None] if places is None else places
        outside, neighbours = table.shape[0] - 1, ops.take(self._neighbours, places, axis=0)
        tiles = ops.pad(self._rows(tiles), ((0, 0), (0, 1), (0, 0)), constant_values=outside)
        own = ops.reshape(ops.take(table, tiles, axis=0), (-1, self.steps + 1, self._tile_dim))
        around = _taken(own, ops.reshape(neighbours, (-1, places.shape[1] * neighbours.shape[2])))
        x = self.stem(ops.reshape(around, (-1, places.shape[1], self.stem.input_dim)))
        positions = ops.take(self.positions * self.hidden_dim**0.5, places, axis=0)
        return x + ops.cast(positions, x.dtype)

    def _bias(self, places: Tensor | None = None) -> Tensor:
        places = np.arange(self.steps, dtype="int32") if places is None else places
        later, earlier = places[..., None], places[..., None, :]
        offsets = ops.take(self._offsets.ravel(), later * self.steps + earlier)
        nearness = ops.cast(ops.take(4 * self.nearness, offsets, axis=0), self.compute_dtype)
        causal = attention_bias(later >= earlier, self.compute_dtype)
        return ops.moveaxis(nearness + causal[..., None], -1, -3)

    def _within(self, tiles: Tensor, table: Tensor) -> Tensor:
        """Returns what each code's head is told of the earlier codes of its own tile."""
        if self.area == 1:
            return ops.zeros_like(tiles, table.dtype)
        order = np.triu(np.ones((self.area, self.area), np.float32), 1)
        earlier = np.kron(order, np.ones([side // self.area for side in self.within.shape], "f"))
        kernel = ops.cast(self.within * earlier, table.dtype)
        own = ops.reshape(ops.take(table, self._rows(tiles), axis=0), (-1, kernel.shape[0]))
        return ops.reshape(ops.matmul(own, kernel), (-1, tiles.shape[1], kernel.shape[1]))

    def _head(self, x: Tensor) -> Tensor:
        """Maps `[B, steps, area * D]` to a row for each code."""
        x = ops.reshape(x, (-1, self.head_dim))
        return self.norm(x + self.contract(self.expand(x)))

    def _logits(self, x: Tensor, table: Tensor) -> Tensor:
        return ops.cast(ops.matmul(x, ops.transpose(table)), "float32")


def _taken(x: Tensor, places: Tensor) -> Tensor:
    """Takes `[B or 1, K]` of the rows `[B, S, D]`. `take_along_axis` would index each number."""
    starts = ops.arange(ops.shape(x)[0], dtype="int32")[:, None] * x.shape[1]
    return ops.take(ops.reshape(x, (-1, x.shape[2])), starts + ops.cast(places, "int32"), axis=0)
