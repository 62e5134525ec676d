"""A preprocessor that hands its model a tower's features."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_intraspeech.data.cache import Cached, ImageCache
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.data.towers import Tower


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class TowerPreprocessor(Preprocessor):
    """Runs images through a frozen tower, which is no part of the model's weights.

    Args:
        tower: The arguments of `Tower`.
        feature_dim: The width of its features.
        **: The others are as in `Preprocessor`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        sequence_length: int,
        tower: Mapping[str, Any],
        feature_dim: int,
        punctuation: bool = True,
    ) -> None:
        self.tower, self.feature_dim = Tower(**tower), feature_dim
        super().__init__(tokenizer, sequence_length, (self.tower.side,) * 2, punctuation)

    @property
    def image_spec(self) -> tuple[tuple[int, ...], str]:
        return (1 + self.tower.grid**2, self.feature_dim), "float16"

    def images(self, images: Any) -> NDArray[Any]:
        """Returns features `[N, P, D]`: of what `pixels` takes, or what this or `cached` gave."""
        shape, dtype = self.image_spec
        if isinstance(images, np.ndarray) and (images.shape[1:], images.dtype) == (shape, dtype):
            return images
        if isinstance(images, list | tuple) and all(isinstance(x, Cached) for x in images):
            return np.array([np.asarray(x) for x in images], dtype).reshape(len(images), *shape)
        pixels = self.pixels(images)
        return self.tower(pixels) if len(pixels) else np.empty((0, *shape), dtype)

    def cached(self, images: Any) -> Any:
        """Runs the tower on the images whose content is new to the cache, and returns stand-ins."""
        if isinstance(images, np.ndarray) and images.dtype == self.image_spec[1]:
            return self.images(images)
        return list(image_cache(self).store(images))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["image_size"]
        return {**config, "tower": self.tower.get_config(), "feature_dim": self.feature_dim}


def image_cache(preprocessor: Preprocessor) -> ImageCache:
    """Returns the cache of any preprocessor."""
    if isinstance(preprocessor, TowerPreprocessor):
        return ImageCache(preprocessor, preprocessor.tower.pinned().get_config())
    return ImageCache(preprocessor)
