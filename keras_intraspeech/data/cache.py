"""Images prepared once, and kept on disk under a digest of their content."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_dir

from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.files import file_digest, replacing

_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class Cached:
    """Stands for an image, wherever a model takes one. It reads as an array."""

    cache: "ImageCache"
    digest: str

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        if (array := self.cache.read(self.digest)) is None:
            raise OSError(
                f"{self.cache.path(self.digest)} was damaged or deleted while it was in use. "
                "Run the command again, and it is made anew."
            )
        return array


class ImageCache:
    """Keeps what a preprocessor makes of each image: resized pixels, or a tower's features.

    The files lie in `$INTRASPEECH_CACHE`, or else in the user's cache. Each holds an array's bytes
    and then their checksum, so that a damaged one is made again.

    Args:
        preprocessor: Its `images` is run once for each content.
        maker: JSON that tells it from any other preprocessor with the same `image_spec`.

    Attributes:
        made: How many images it has had to prepare.
    """

    def __init__(self, preprocessor: Preprocessor, maker: Any = None) -> None:
        self.preprocessor, self.made = preprocessor, 0
        key = json.dumps([preprocessor.image_spec, maker]).encode()
        root = os.environ.get("INTRASPEECH_CACHE") or user_cache_dir("keras-intraspeech")
        self._folder = Path(root).expanduser() / hashlib.sha256(key).hexdigest()[:16]

    def path(self, digest: str) -> Path:
        """Returns the file of one image."""
        return self._folder / digest[:2] / digest[2:]

    def read(self, digest: str) -> NDArray[Any] | None:
        """Returns what was made of one image, or None if its file is missing or damaged."""
        try:
            content = bytearray(self.path(digest).read_bytes())
        except OSError:
            return None
        content, checksum = content[:-4], content[-4:]
        if checksum != _checksum(digest, content):
            return None
        shape, dtype = self.preprocessor.image_spec
        return np.frombuffer(content, dtype).reshape(shape)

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
                for digest, array in zip(missing, made, strict=True):
                    self._write(digest, array.tobytes())
                self.made += len(missing)
            yield from found

    def _look_up(self, item: Any, missing: dict[str, NDArray[np.uint8]]) -> Cached:
        if isinstance(item, Cached):
            return item
        if isinstance(item, str | os.PathLike):
            digest = file_digest(item)
        else:
            digest = hashlib.sha256(self.preprocessor.pixels([item]).tobytes()).hexdigest()
        if self.read(digest) is None:
            missing[digest] = self.preprocessor.pixels([item])
        return Cached(self, digest)

    def _write(self, digest: str, content: bytes) -> None:
        try:
            with replacing(self.path(digest)) as partial:
                partial.write_bytes(content + _checksum(digest, content))
        except (OSError, ValueError) as error:
            raise OSError(
                f"{error} INTRASPEECH_CACHE chooses another folder for this cache."
            ) from error


def _checksum(digest: str, content: bytes | bytearray) -> bytes:
    # With the digest in it, the file of one image does not pass for another's.
    return zlib.crc32(content, zlib.crc32(digest.encode())).to_bytes(4)
