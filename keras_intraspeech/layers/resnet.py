"""The vision trunk."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.arguments import check_counts
from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.linear import Linear, Norm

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
    """

    def __init__(
        self,
        image_size: Sequence[int],
        channels: Sequence[int],
        strides: Sequence[int],
        blocks: Sequence[int],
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
        self.sizes = dict(image_size=image_size, channels=channels, strides=strides, blocks=blocks)
        policy, previous = self.dtype_policy, 7
        self.convolutions = []
        for width, stride, count in zip(channels, strides, blocks, strict=True):
            self.convolutions.append(Convolution(previous, width, stride, True, dtype=policy))
            for relu in (True, False) * count:
                self.convolutions.append(Convolution(width, width, 1, relu, dtype=policy))
            previous = width
        self.norm = Norm(previous, dtype=policy)
        self.output_dim = previous
        self.grid = tuple(math.ceil(side / math.prod(strides)) for side in image_size)
        self.built = True

    def call(self, images: Tensor) -> Tensor:
        """Maps uint8 `[B, H, W, 3]` to `[B, P, D]`."""
        x = with_outlines(ops.cast(images, self.compute_dtype) * (1 / 64) - 2)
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
