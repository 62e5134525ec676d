"""From a grid of vectors back to pixels."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.linear import Linear
from keras_intraspeech.layers.resnet import RESIDUAL_SCALE, Convolution


class PixelDecoder(keras.Layer):
    """A `ResNet` in reverse. Each stage ends by unfolding every vector into a square of them.

    Args:
        input_dim: The size of the grid's vectors.
        channels, strides, blocks: As in `ResNet`, so the last stage runs first.
    """

    def __init__(
        self,
        input_dim: int,
        channels: Sequence[int],
        strides: Sequence[int],
        blocks: Sequence[int],
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.stages = tuple(zip(strides, blocks, strict=True))[::-1]
        self.entry = Convolution(input_dim, channels[-1], 1, True, dtype=policy)
        self.convolutions = [
            Convolution(width, width, 1, relu, dtype=policy)
            for width, count in zip(channels[::-1], blocks[::-1], strict=True)
            for relu in (True, False) * count
        ]
        self.unfoldings = [
            Linear(width, stride**2 * following, dtype=policy)
            for width, stride, following in zip(channels, strides, (3, *channels), strict=False)
        ][::-1]
        self.built = True

    def call(self, grid: Tensor) -> Tensor:
        """Maps `[B, rows, columns, D]` to `[B, H, W, 3]`."""
        x, convolutions = self.entry(grid), iter(self.convolutions)
        for (stride, count), unfolding in zip(self.stages, self.unfoldings, strict=True):
            for _ in range(count):
                first, second = next(convolutions), next(convolutions)
                x = x + RESIDUAL_SCALE * second(first(x))
            x = unfolded(unfolding(x), stride)
        return x


def folded(x: Tensor, side: int) -> Tensor:
    """Maps `[B, R * side, C * side, D]` to `[B, R, C, side * side * D]`."""
    _, height, width, depth = x.shape
    x = ops.swapaxes(ops.reshape(x, (-1, side, width // side, side * depth)), 1, 2)
    return ops.reshape(x, (-1, height // side, width // side, side * side * depth))


def unfolded(x: Tensor, side: int) -> Tensor:
    """Undoes `folded`."""
    _, rows, columns, depth = x.shape
    x = ops.swapaxes(ops.reshape(x, (-1, columns, side, depth // side)), 1, 2)
    return ops.reshape(x, (-1, rows * side, columns * side, depth // side**2))
