"""Between pixels and patches: the ResNet, its stand-in for a tower, and the pixel decoder."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import check_counts
from keras_intraspeech.layers import Linear, Norm, Tensor

RESIDUAL_SCALE = 0.25
"""Muon takes steps of one size, so unscaled blocks soon bury their input under noise."""


class Convolution(keras.Layer):
    """A 3x3 convolution whose kernel is stored as a matrix, the shape that Muon updates."""

    def __init__(self, inputs: int, outputs: int, stride: int, relu: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        side = max(3, stride)
        self.kernel_shape, self.stride, self.relu = (side, side, inputs, outputs), stride, relu
        self.kernel = self.add_weight(
            name="kernel",
            shape=(side * side * inputs, outputs),
            initializer="he_normal" if relu else "zeros",
        )
        self.bias = self.add_weight(name="bias", shape=(outputs,), initializer="zeros")
        self.built = True

    def call(self, x: Tensor) -> Tensor:
        x = (
            ops.conv(x, ops.reshape(self.kernel, self.kernel_shape), self.stride, "same")
            + self.bias
        )
        return ops.relu(x) if self.relu else x


def with_outlines(x: Tensor) -> Tensor:
    """Adds to `[B, H, W, 3]` four channels that hardly depend on hue.

    They are the contrast across and down, the saturation and the whiteness. From RGB alone a small
    network must learn each shape once for every colour, which takes several times as long.
    """
    red, green, blue = planes = ops.unstack(ops.transpose(x, (3, 0, 1, 2)), 3)
    high, low = (
        ops.maximum(ops.maximum(red, green), blue),
        ops.minimum(ops.minimum(red, green), blue),
    )
    across = sum(ops.abs(plane[:, :, 1:] - plane[:, :, :-1]) for plane in planes)
    down = sum(ops.abs(plane[:, 1:] - plane[:, :-1]) for plane in planes)
    channels = [
        *(0.25 * plane for plane in planes),
        2 * ops.tanh(0.7 * ops.pad(across, ((0, 0), (0, 0), (0, 1)))),
        2 * ops.tanh(0.7 * ops.pad(down, ((0, 0), (0, 1), (0, 0)))),
        2 * ops.tanh(2 * (high - low) / (high + 2.2)) - 1,
        0.5 * low,
    ]
    return ops.transpose(ops.stack(channels), (1, 2, 3, 0))


class ResNet(keras.Layer):
    """Turns images into a grid of vectors, one for each patch.

    Each stage is one strided convolution followed by residual blocks of two. A block starts as
    the identity, which keeps training stable without batch normalisation.

    Args:
        image_size: Height and width of the input.
        channels: Width of each stage.
        strides: Stride of each stage.
        blocks: Residual blocks in each stage.
        outlines: Whether it also reads the channels of `with_outlines`, which suit renderings.
            If not, its weights for them start at zero and stay so. The choice therefore travels
            with the weights, and any two trunks of one size can exchange theirs.
    """

    def __init__(
        self,
        image_size: Sequence[int],
        channels: Sequence[int],
        strides: Sequence[int],
        blocks: Sequence[int],
        outlines: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if np.shape(image_size) != (2,):
            raise ValueError(f"image_size must be a height and a width. Got {image_size!r}.")
        if np.ndim(channels) != 1 or not np.shape(channels) == np.shape(strides) == np.shape(
            blocks
        ):
            raise ValueError(
                "channels, strides and blocks must each list one number for each stage. "
                f"Got {channels!r}, {strides!r} and {blocks!r}."
            )
        check_counts(1, image_size=min(image_size), channels=min(channels), strides=min(strides))
        self.sizes: dict[str, Any] = dict(
            image_size=image_size, channels=channels, strides=strides, blocks=blocks
        )
        self.sizes |= {"outlines": True} if outlines else {}
        policy, previous = self.dtype_policy, 7
        self.convolutions = []
        for width, stride, count in zip(channels, strides, blocks, strict=True):
            self.convolutions.append(Convolution(previous, width, stride, True, dtype=policy))
            for relu in (True, False) * count:
                self.convolutions.append(Convolution(width, width, 1, relu, dtype=policy))
            previous = width
        if not outlines:
            stem = self.convolutions[0]
            stem.kernel.assign(
                stem.kernel.numpy() * (np.arange(stem.kernel.shape[0]) % 7 < 3)[:, None]
            )
        self.norm = Norm(previous, dtype=policy)
        self.output_dim = previous
        self.grid = tuple(math.ceil(side / math.prod(strides)) for side in image_size)
        self.built = True

    def call(self, images: Tensor) -> Tensor:
        """Maps uint8 `[B, H, W, 3]` to `[B, P, D]`."""
        pixels, stem = ops.cast(images, self.compute_dtype) * (1 / 64) - 2, self.convolutions[0]
        x = ops.cond(
            ops.any(ops.not_equal(ops.reshape(stem.kernel, stem.kernel_shape)[:, :, 3:], 0)),
            lambda: with_outlines(pixels),
            lambda: ops.pad(pixels, ((0, 0), (0, 0), (0, 0), (0, 4))),
        )
        convolutions = iter(self.convolutions)
        for count in self.sizes["blocks"]:
            x = next(convolutions)(x)
            for _ in range(count):
                first, second = next(convolutions), next(convolutions)
                x = x + RESIDUAL_SCALE * second(first(x))
        return self.norm(ops.reshape(x, (-1, math.prod(self.grid), self.output_dim)))


class PatchEmbedding(keras.Layer):
    """Projects a trunk's vectors to a transformer's width and marks each with its place."""

    def __init__(self, trunk: ResNet, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.projection = Linear(trunk.output_dim, hidden_dim, dtype=self.dtype_policy)
        # Smooth waves to start from: neighbouring patches are alike, and "left" is linear.
        places = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in trunk.grid), indexing="ij"))
        rng = np.random.default_rng(0)
        angles = places.reshape(2, -1).T @ rng.normal(0, 2, (2, hidden_dim))
        waves = np.sin(angles + rng.uniform(0, 2 * np.pi, hidden_dim))
        self.positions = self.add_weight(name="positions", shape=waves.shape, initializer="zeros")
        self.positions.assign(0.5 * waves)
        self.built = True

    def call(self, features: Tensor) -> Tensor:
        return self.projection(features) + self.positions


class FeatureTrunk(keras.Layer):
    """Maps a tower's `[B, 1 + P, F]` to `[B, P, D]`: each cell, in the light of the whole image.

    Args:
        grid: The rows and columns of cells.
        feature_dim, output_dim: F and D.
    """

    def __init__(self, grid: int, feature_dim: int, output_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes = dict(features=(grid, feature_dim, output_dim))
        self.grid, self.output_dim = (grid, grid), output_dim
        self.whole, self.cells = (
            Linear(feature_dim, output_dim, dtype=self.dtype_policy) for _ in range(2)
        )
        self.norm = Norm(output_dim, dtype=self.dtype_policy)
        self.built = True

    def call(self, features: Tensor) -> Tensor:
        x = ops.cast(features, self.compute_dtype)
        return self.norm(self.whole(x[:, :1]) + self.cells(x[:, 1:]))


def make_trunk(vision: Sequence[Any], features: Sequence[int] | None, dtype: Any) -> Any:
    """Returns a `FeatureTrunk` of these `features`, or without any a `ResNet` of those sizes."""
    return FeatureTrunk(*features, dtype=dtype) if features else ResNet(*vision, dtype=dtype)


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
