"""A preprocessor that hands its model a tower's features, and keeps them on disk."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.data.towers import Tower

_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class StoredFeatures:
    """Stands for an image whose features are in the cache."""

    path: str


def cache_folder() -> Path:
    """Returns where features are kept: `$INTRASPEECH_CACHE`, or a folder in the user's cache."""
    import platformdirs

    root = os.environ.get("INTRASPEECH_CACHE") or platformdirs.user_cache_dir("keras-intraspeech")
    return Path(root).expanduser() / "features"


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
        if isinstance(images, list | tuple) and all(isinstance(x, StoredFeatures) for x in images):
            stored = [np.fromfile(item.path, dtype) for item in images]
            return np.array(stored, dtype).reshape(-1, *shape)
        pixels = self.pixels(images)
        return self.tower(pixels) if len(pixels) else np.empty((0, *shape), dtype)

    def cached(
        self, images: Any, on_unreadable: Callable[[Exception], None] | None = None
    ) -> Sequence[Any]:
        """Runs the tower on the images whose content is new to the cache.

        Returns:
            A `StoredFeatures` for each image, or None where `on_unreadable` was told of it.
        """
        if isinstance(images, np.ndarray) and images.dtype == self.image_spec[1]:
            return self.images(images)  # type: ignore[return-value]
        settings = json.dumps(self.tower.pinned().get_config()).encode()
        folder = cache_folder() / hashlib.sha256(settings).hexdigest()[:16]
        items, handles = iter(images), list[Any]()
        while part := list(islice(items, _AT_ONCE)):
            handles += self._store(part, folder, on_unreadable)
        return handles

    def _store(
        self, items: Iterable[Any], folder: Path, on_unreadable: Callable[[Exception], None] | None
    ) -> list[StoredFeatures | None]:
        size = 2 * int(np.prod(self.image_spec[0]))
        handles: list[StoredFeatures | None] = []
        missing: dict[Path, NDArray[np.uint8]] = {}
        for item in items:
            if isinstance(item, StoredFeatures):
                handles.append(item)
                continue
            try:
                key = self._digest(item)
                path = folder / key[:2] / key[2:]
                # A file that a kill cut short has the wrong size, and is written again.
                if path not in missing and not (path.is_file() and path.stat().st_size == size):
                    missing[path] = self.pixels([item])
                handles.append(StoredFeatures(str(path)))
            except (OSError, ValueError) as error:
                if on_unreadable is None:
                    raise
                on_unreadable(error)
                handles.append(None)
        if missing:
            found = self.tower(np.concatenate(list(missing.values())))
            for path, features in zip(missing, found, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                features.tofile(path)
        return handles

    def _digest(self, item: Any) -> str:
        if isinstance(item, str | os.PathLike):
            with open(item, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        return hashlib.sha256(self.pixels([item]).tobytes()).hexdigest()

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["image_size"]
        return {**config, "tower": self.tower.get_config(), "feature_dim": self.feature_dim}
