"""Images prepared once, and kept on disk under a digest of their content."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.files import file_digest, replacing

_AT_ONCE = 32


def cache_folder() -> Path:
    """Returns `$INTRASPEECH_CACHE`, or else our folder in the user's cache."""
    root = os.environ.get("INTRASPEECH_CACHE") or platformdirs.user_cache_dir("keras-intraspeech")
    return Path(root).expanduser()


@dataclass(frozen=True, slots=True)
class Cached:
    """Stands for an image, wherever a model takes one. It reads as an array."""

    cache: "ImageCache"
    digest: str

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        shape, stored = self.cache.preprocessor.image_spec
        return np.fromfile(self.cache.path(self.digest), stored).reshape(shape)


class ImageCache:
    """Keeps what a preprocessor makes of each image: resized pixels, or a tower's features.

    Args:
        preprocessor: Its `images` is run once for each content.
        maker: JSON that tells it from any other preprocessor with the same `image_spec`.

    Attributes:
        made: How many images it has had to prepare.
    """

    def __init__(self, preprocessor: Preprocessor, maker: Any = None) -> None:
        self.preprocessor, self.made = preprocessor, 0
        key = json.dumps([preprocessor.image_spec, maker]).encode()
        self._folder = str(cache_folder() / hashlib.sha256(key).hexdigest()[:16])
        shape, dtype = preprocessor.image_spec
        self._bytes = math.prod(shape) * np.dtype(dtype).itemsize

    def path(self, digest: str) -> str:
        """Returns the file of one image."""
        return os.path.join(self._folder, digest[:2], digest[2:])

    def store(
        self, images: Iterable[Any], on_unreadable: Callable[[Exception], None] | None = None
    ) -> Iterator[Cached | None]:
        """Yields each image's stand-in. With `on_unreadable`, a broken image gives None."""
        items = iter(images)
        while part := list(islice(items, _AT_ONCE)):
            found: list[Cached | None] = []
            missing: dict[str, NDArray[np.uint8]] = {}
            for item in part:
                try:
                    found.append(self._look_up(item, missing))
                except (OSError, ValueError) as error:
                    if on_unreadable is None:
                        raise
                    on_unreadable(error)
                    found.append(None)
            if missing:
                made = self.preprocessor.images(np.concatenate(list(missing.values())))
                for path, array in zip(missing, made, strict=True):
                    with replacing(Path(path)) as partial:
                        array.tofile(partial)
                self.made += len(missing)
            yield from found

    def _look_up(self, item: Any, missing: dict[str, NDArray[np.uint8]]) -> Cached:
        if isinstance(item, Cached):
            return item
        if isinstance(item, str | os.PathLike):
            digest = file_digest(item)
        else:
            digest = hashlib.sha256(self.preprocessor.pixels([item]).tobytes()).hexdigest()
        path = self.path(digest)
        if not (os.path.isfile(path) and os.path.getsize(path) == self._bytes):
            missing[path] = self.preprocessor.pixels([item])
        return Cached(self, digest)
