"""A frozen vision backbone from the Hub, which turns pixels into features."""

import json
import math
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import keras
import keras_hub
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_intraspeech.checks import check_range
from keras_intraspeech.data.cache import Cached, ImageCache
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.layers import Tensor
from keras_intraspeech.presets.hub import HUB, download

DEFAULT_TOWER = "hf://facebook/dinov2-small"
_FILES = ("config.json", "preprocessor_config.json", "image_converter.json", "metadata.json")
_WEIGHTS = ("model.safetensors", "model.weights.h5")
_AT_ONCE = 8
_LOCK = threading.Lock()
"""Batches are prepared in threads, and a Keras model serves one at a time."""


class Tower:
    """Says which backbone to use and how. It is downloaded when it is first needed.

    An image's features are one vector for the whole of it, then one for each cell of a grid.

    Args:
        address: "hf://owner/repo", of an image backbone that keras-hub loads.
        revision: A branch, tag or commit. `pinned` fixes it.
        side: Images are stretched to a square of this many pixels.
        grid: The backbone's patches are averaged into this many rows and columns.
    """

    def __init__(
        self,
        address: str = DEFAULT_TOWER,
        revision: str | None = None,
        side: int = 224,
        grid: int = 4,
    ) -> None:
        if not isinstance(address, str) or not address.startswith(HUB):
            raise ValueError(
                f"A tower is {HUB}owner/repo, such as {DEFAULT_TOWER}, not {address!r}."
            )
        check_range(32, 1024, side=side)
        check_range(1, 32, grid=grid)
        self.address, self.revision, self.side, self.grid = address, revision, int(side), int(grid)

    def get_config(self) -> dict[str, Any]:
        return dict(address=self.address, revision=self.revision, side=self.side, grid=self.grid)

    def pinned(self) -> "Tower":
        """Returns this tower at the commit that its revision names now."""
        return Tower(self.address, _folder(self.address, self.revision).name, self.side, self.grid)

    def network(self) -> "TowerNetwork":
        """Returns the layer that maps uint8 `[B, side, side, 3]` to `[B, 1 + grid², D]`."""
        with _LOCK:
            return _network(self.address, self.revision, self.side, self.grid)

    @property
    def dim(self) -> int:
        """The width of a feature vector."""
        return self.network().dim

    def __call__(self, pixels: NDArray[np.uint8]) -> NDArray[np.float16]:
        """Returns the features of `[N, side, side, 3]`, for N of at least 1."""
        network, count = self.network(), len(pixels)
        # Batches of one size are compiled once, and an image's features never depend on the rest.
        padded = np.pad(pixels, ((0, -count % _AT_ONCE), (0, 0), (0, 0), (0, 0)))
        with _LOCK:
            parts = [network.predict_on_batch(x) for x in np.split(padded, len(padded) // _AT_ONCE)]
        return np.concatenate(parts)[:count].astype(np.float16)


class TowerNetwork(keras.Model):
    """Normalises pixels as the backbone was trained, runs it, and pools its patches."""

    def __init__(self, backbone: Any, scale: Any, offset: Any, grid: int) -> None:
        super().__init__(dtype="float32")
        self.backbone = backbone
        self.scale, self.offset = np.float32(scale), np.float32(offset)
        *places, self.dim = backbone.output.shape[1:]
        self.pooling = _pooling(math.prod(places), grid)
        self.built = True

    def call(self, pixels: Tensor) -> Tensor:
        x = ops.cast(pixels, "float32") * self.scale + self.offset
        x = self.backbone(keras.tree.map_structure(lambda _: x, self.backbone.input))
        x = ops.reshape(ops.cast(x, "float32"), (-1, self.pooling.shape[1], self.dim))
        return ops.einsum("pt,btd->bpd", self.pooling, x)


@cache
def _folder(address: str, revision: str | None) -> Path:
    return download(address, revision, _FILES + _WEIGHTS)


@cache
def _network(address: str, revision: str | None, side: int, grid: int) -> TowerNetwork:
    folder = _folder(address, revision)
    try:
        scaling = _scaling(folder)
        backbone = keras_hub.models.Backbone.from_preset(
            str(folder), image_shape=(side, side, 3), dtype="float32"
        )
        return TowerNetwork(backbone, *scaling, grid)
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ValueError(
            f"{address} is no image backbone that keras-hub loads at {side} pixels: {cause}"
        ) from error


def _scaling(folder: Path) -> tuple[Any, Any]:
    """Returns the scale and offset of pixels, which each library records in a place of its own."""

    def read(name: str) -> Any:
        return json.loads((folder / name).read_bytes())

    config = read("config.json")
    if "registered_name" in config:
        converter = read("image_converter.json")["config"]
        return converter["scale"] or 1, converter["offset"] or 0
    if "pretrained_cfg" in config:
        mean, spread = config["pretrained_cfg"]["mean"], config["pretrained_cfg"]["std"]
    else:
        processor = read("preprocessor_config.json")
        mean, spread = processor["image_mean"], processor["image_std"]
    return 1 / (255 * np.array(spread)), -np.array(mean) / spread


def _pooling(tokens: int, grid: int) -> NDArray[np.float32]:
    """Returns the weights `[1 + grid², tokens]` that average a square of patches by area.

    Tokens before the square are a transformer's class token and registers. The first stands for
    the whole image; without one, the patches' mean does.
    """
    side = math.isqrt(tokens)
    extra = tokens - side**2
    along = np.kron(np.eye(side), np.ones(grid)).T.reshape(grid, side, side).mean(axis=1)
    cells = np.pad(np.kron(along, along), ((0, 0), (extra, 0)))
    whole = np.eye(1, tokens) if extra else cells.mean(axis=0, keepdims=True)
    return np.concatenate([whole, cells]).astype(np.float32)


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
