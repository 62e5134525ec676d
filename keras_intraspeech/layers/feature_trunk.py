"""The trunk of a model that sees through a frozen tower."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.linear import Linear, Norm
from keras_intraspeech.layers.resnet import ResNet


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


def make_trunk(vision: Mapping[str, Any], features: Sequence[int] | None, dtype: Any) -> Any:
    """Returns a `FeatureTrunk` of these `features`, or without any a `ResNet` of those sizes."""
    return FeatureTrunk(*features, dtype=dtype) if features else ResNet(**vision, dtype=dtype)
