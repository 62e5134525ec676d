"""An image's plan: a short list of what stands where, which is written before its codes.

T is the number of things in a plan, and S that of the code decoder's steps.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Tensor, add_table
from keras_intraspeech.layers.text import TextDecoder, WordEmbedding
from keras_intraspeech.models.captioner import CaptionerBackbone
from keras_intraspeech.objectives.likelihood import log_likelihood, written_mask
from keras_intraspeech.tokens import END, PAD, START

_THINGS, _FIELDS = 6, 5
"""Each thing has a name, the word before that, a clarity, a row and a column."""
_CLARITIES = np.array([-3, -1.5, 0, 1.5], np.float32)
"""Log-odds of being named at which each clarity begins. A fainter thing is left out."""
_REACH, _SIZE = 5.0, 3.0
"""How far a thing's hint carries, and how large a thing is taken to be, in half patches."""


class Planner(keras.Layer):
    """Reads plans off images with a frozen captioner, and learns to write them from text.

    Args:
        reader: The arguments of that `CaptionerBackbone`.
        names: Those of its tokens that may name a thing.
        tiles: The rows and columns of the code decoder's steps.
        hint_dim: That decoder's width.
        hidden_dim, num_layers: Of the transformer that writes plans.
    """

    length = _THINGS * _FIELDS + 1

    def __init__(
        self,
        reader: dict[str, Any],
        names: Sequence[int],
        tiles: Sequence[int],
        hint_dim: int,
        hidden_dim: int,
        num_layers: int = 2,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy, self._names = self.dtype_policy, np.array(names, np.int32)
        self.reader = CaptionerBackbone(**reader, dtype=policy)
        self.reader.trainable = False
        self._places = places = 2 * np.array(self.reader.trunk.grid, np.int32)
        # Each field has tokens of its own, which follow the special ones.
        sizes = len(names), reader["vocabulary_size"], len(_CLARITIES), *places
        *starts, size = np.cumsum([max(PAD, START, END) + 1, *sizes]).tolist()
        self._starts = np.array(starts, np.int32)
        embedding = WordEmbedding(size, self.length, hidden_dim, dtype=policy)
        self.decoder = TextDecoder(embedding, num_layers, 2, 2 * hidden_dim, True, dtype=policy)
        self.hinter = _Hinter(size, places, hint_dim, dtype=policy)
        self._centres = np.int32((_cells(tiles) + 0.5) * places / tiles)
        self.built = True

    def read(self, images: Tensor) -> Tensor:
        """Returns the plans `[B, length]` of images, with the clearest thing first."""
        features = self.reader.trunk(images)
        maps = ops.swapaxes(self.reader.word_logits(features, self._names), 1, 2)
        maps = ops.cast(maps, "float32")
        odds, names = ops.top_k(ops.logsumexp(maps, axis=2), min(_THINGS, len(self._names)))
        maps, cells = ops.take_along_axis(maps, names[..., None], 1), _cells(self._places // 2)
        # Of two things with one name, only the clearer is kept.
        peaks = ops.take(cells, ops.argmax(maps, axis=2), axis=0)
        is_near = ops.max(ops.abs(peaks[:, :, None] - cells), axis=-1) <= 2
        shares = ops.softmax(ops.where(is_near, maps, -1e4))
        seen = ops.matmul(ops.cast(shares, features.dtype), features)
        clarity = ops.sum(ops.cast(odds[..., None] > _CLARITIES, "int32"), axis=-1) - 1
        places = ops.unstack(2 * ops.matmul(shares, np.float32(cells)) + 1, 2, axis=-1)
        fields = names, ops.argmax(self.reader.modifier_head(seen), axis=-1), clarity, *places
        things = ops.stack([ops.cast(field, "int32") for field in fields], axis=-1) + self._starts
        count = things.shape[1] * _FIELDS
        plans = ops.reshape(ops.where(clarity[..., None] < 0, END, things), (-1, count))
        plans = ops.pad(plans, ((0, 0), (0, self.length - count)), constant_values=END)
        return ops.where(written_mask(plans) > 0, plans, PAD)

    def name_token(self, word: int) -> int:
        """Returns what stands in a plan for the name that has this token of the reader's."""
        return int(self._starts[0]) + self._names.tolist().index(word)

    def log_likelihood(self, plans: Tensor, memory: Tensor) -> Tensor:
        """Returns log p(plan|y), given encoded texts `[B, L, D]`."""
        return log_likelihood(self.decoder.logits(plans, memory, gist(memory)), plans)

    def write(self, memory: Tensor, noise: Tensor | None, temperature: Tensor) -> Tensor:
        """Draws a plan for each encoded text, from uniform `noise` `[B, length]`."""
        heat, rows = ops.maximum(temperature, 1e-6), memory.shape[0]
        return self.decoder.write(rows, self.length, memory, gist(memory), noise, heat)

    def hints(self, plans: Tensor, steps: Tensor | None = None) -> Tensor:
        """Returns what plans tell each step, or only those in `steps` `[B, S]`, as `[B, S, D]`."""
        return self.hinter.hints(*self._things(plans, steps))

    def nearness(self, plans: Tensor, steps: Tensor | None = None) -> Tensor:
        """Returns `[B, S]`, which is 1 for a step that lies on a thing, and 0 far from all."""
        _, ways, exists = self._things(plans, steps)
        squares = ops.sum(ops.square(ops.cast(ways, "float32")), axis=-1)
        return ops.max(ops.exp(squares / (-2 * _SIZE**2)) * exists, axis=1)

    def _things(self, plans: Tensor, steps: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """Returns each thing's words, the way from it to each step, and whether it exists."""
        things = ops.reshape(plans[:, :-1], (-1, _THINGS, _FIELDS))
        exists = ops.cast(things[..., -1:] >= self._starts[0], "float32")
        where = ops.clip(things[..., 3:] - self._starts[3:], 0, self._places - 1)
        centres = self._centres if steps is None else ops.take(self._centres, steps[:, None], 0)
        return things[..., :3], centres - where[:, :, None], exists


class _Hinter(keras.Layer):
    """A hint depends only on a thing and the way to it, so a shape is learned for all places."""

    def __init__(self, size: int, places: Any, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._places = places
        ways = (_cells(2 * places) - places).astype(np.float32)
        self._fading = np.exp(-np.sum(ways**2, axis=1, keepdims=True) / (2 * _REACH**2))
        self.words = add_table(self, "words", size, width, 0.5)

        def waves(shape: Any, dtype: Any) -> Tensor:
            """Smooth ones to start from, so that a hint means much the same a little further on."""
            rng = np.random.default_rng(0)
            angles = ways @ rng.normal(0, 0.35, (2, width)) + rng.uniform(0, 2 * np.pi, width)
            return ops.cast(np.float32(0.25 * np.sin(angles)), dtype)

        self.positions = self.add_weight((len(ways), width), waves, name="positions")
        self.built = True

    def hints(self, tokens: Tensor, ways: Tensor, exists: Tensor) -> Tensor:
        words = self.words * self.words.shape[1] ** 0.5
        what = ops.sum(ops.take(words, tokens, axis=0), axis=2) * exists
        rows, columns = ops.unstack(ways + self._places, 2, axis=-1)
        waves = ops.take(4 * self.positions * self._fading, rows * 2 * self._places[1] + columns, 0)
        return ops.cast(ops.sum(what[:, :, None] * waves, axis=1), self.compute_dtype)


def _cells(grid: Any) -> np.ndarray:
    """Lists the row and the column of each of a grid's cells."""
    return np.array(list(np.ndindex(*grid)), np.int32)


def gist(memory: Tensor) -> Tensor:
    """Returns the mean of each encoded text, `[B, 1, D]`."""
    return ops.mean(memory, axis=1, keepdims=True)
