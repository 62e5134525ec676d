"""The quantiser, which chooses a code for each patch of an image."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Tensor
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


def digits(numbers: Tensor, base: int, count: int) -> Tensor:
    """Adds a last axis with the `count` codes that each of a patch's numbers stands for."""
    return numbers[..., None] // np.int32(base ** np.arange(count)[::-1]) % base


def from_digits(codes: Sequence[Tensor], base: int) -> Tensor:
    """Undoes `digits`, given each of them apart."""
    return reduce(lambda number, code: number * base + code, codes)
