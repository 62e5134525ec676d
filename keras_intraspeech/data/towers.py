"""A frozen vision backbone from the Hub, which turns pixels into features."""

import copy
import json
import math
import threading
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from keras_intraspeech.checks import check_range
from keras_intraspeech.data.cache import Cached, ImageCache
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.layers import Tensor
from keras_intraspeech.presets.configs import check_built_size, check_sizes, serialised_objects
from keras_intraspeech.presets.hub import HUB, download_tower
from keras_intraspeech.presets.weights import count_weights

DEFAULT_TOWER = "hf://facebook/dinov2-small"
MAX_PATCHES = 20_000
_HARMLESS = ("keras.initializers", "keras.regularizers", "keras.dtype_policies")
_BAD_FILES = (
    OSError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    SafetensorError,
)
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

    Attributes:
        token: The Hub's token, which `from_preset` sets. It is no part of the config.
    """

    token: str | None = None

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
        tower = copy.copy(self)
        tower.revision = _folder(self.address, self.revision, self.token).name
        return tower

    def network(self) -> "TowerNetwork":
        """Returns the layer that maps uint8 `[B, side, side, 3]` to `[B, 1 + grid², D]`."""
        with _LOCK:
            folder = _folder(self.address, self.revision, self.token)
            return _network(self.address, folder, self.side, self.grid)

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
        if math.prod(places) > MAX_PATCHES:
            raise ValueError(f"it cuts an image into more than {MAX_PATCHES:,} patches.")
        self.pooling = _pooling(math.prod(places), grid)
        self.built = True

    def call(self, pixels: Tensor) -> Tensor:
        x = ops.add(ops.multiply(ops.cast(pixels, "float32"), self.scale), self.offset)
        x = self.backbone(keras.tree.map_structure(lambda _: x, self.backbone.input))
        x = ops.reshape(ops.cast(x, "float32"), (-1, self.pooling.shape[1], self.dim))
        return ops.einsum("pt,btd->bpd", self.pooling, x)


_folder = cache(download_tower)


@cache
def _network(address: str, folder: Path, side: int, grid: int) -> TowerNetwork:
    # This import takes seconds, which a model without a tower is spared.
    from keras_hub.models import Backbone

    load = partial(Backbone.from_preset, str(folder), image_shape=(side, side, 3), dtype="float32")
    try:
        config = json.loads((folder / "config.json").read_bytes())
        for entry in serialised_objects(config):
            _check_object(entry, Backbone)
        numbers = sum(map(_count_weights, folder.iterdir()))
        check_sizes(config, numbers)
        scale, offset = _scaling(folder, config)
        check_built_size(partial(load, load_weights=False), numbers)
        return TowerNetwork(load(), scale, offset, grid)
    except _BAD_FILES as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"{address} is no image backbone that keras-hub loads at {side} pixels: {cause}"
        ) from error


def _check_object(entry: dict[str, Any], backbone_cls: type) -> None:
    """keras-hub gives a config to Keras's deserialiser, which can load and run what it names."""
    name, registered = entry["class_name"], entry.get("registered_name")
    if registered is None:
        is_safe = entry.get("module") in _HARMLESS or name == "DTypePolicy"
    else:
        cls = keras.saving.get_registered_object(registered)
        is_safe = isinstance(cls, type) and issubclass(cls, backbone_cls)
    # Names such as "function" and "__lambda__" have meanings of their own.
    if not (is_safe and name[:1].isupper()):
        raise ValueError(f"its config.json holds a {name!r}, which could run code.")


def _count_weights(path: Path) -> int:
    if path.suffix != ".safetensors":
        return count_weights(path)[0] if path.suffix == ".h5" else 0
    with safe_open(path, "np") as file:
        return sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118


def _scaling(folder: Path, config: dict[str, Any]) -> tuple[Any, Any]:
    """Returns the scale and offset of pixels, which each library records in a place of its own."""

    def read(name: str) -> Any:
        return json.loads((folder / name).read_bytes())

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
        tokenizer: Turns text into ids.
        sequence_length: Tokens in a row, counting the end token.
        tower: The tower's `address`, `revision`, `side` and `grid`, which `Tower` explains.
        feature_dim: The width of its features.
        punctuation: False reads punctuation and symbols as spaces.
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
        if not len(pixels):
            return np.empty((0, *shape), dtype)
        if self.tower.dim != self.feature_dim:
            raise ValueError(
                f"{self.tower.address} gives {self.tower.dim} features, not {self.feature_dim}."
            )
        return self.tower(pixels)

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
