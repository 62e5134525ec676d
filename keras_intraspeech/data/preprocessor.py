"""What users hand to a model, turned into the arrays that its backbone takes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from keras_intraspeech.data.images import as_viewed, read_image
from keras_intraspeech.data.tokenizer import Tokenizer


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Preprocessor:
    """Tokenizes text and resizes images, in NumPy, on any backend.

    Args:
        tokenizer: Turns text into ids.
        sequence_length: Tokens in a row, counting the end token.
        image_size: `(height, width)`, or None for a model that takes no images.
        punctuation: False reads punctuation and symbols as spaces.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        sequence_length: int,
        image_size: Sequence[int] | None = None,
        punctuation: bool = True,
    ) -> None:
        if sequence_length < 1:
            raise ValueError(f"sequence_length must be at least 1. Got {sequence_length}.")
        self.tokenizer, self.punctuation = tokenizer, punctuation
        self.sequence_length = int(sequence_length)
        self.image_size: tuple[int, int] | None = None
        if image_size is not None:
            if np.shape(image_size) != (2,) or min(image_size) < 1:
                raise ValueError(f"image_size must be (height, width). Got {image_size}.")
            self.image_size = (int(image_size[0]), int(image_size[1]))

    def __call__(self, batch: Mapping[str, Any], truncate: bool = False) -> dict[str, Any]:
        """Prepares the "images", "captions" and "unlabeled" of a batch, and leaves the rest."""
        arrays = {
            k: self.images(v) if k in ("images", "unlabeled") else v for k, v in batch.items()
        }
        return arrays | {k: self.text(v, truncate) for k, v in batch.items() if k == "captions"}

    def text(self, texts: Any, truncate: bool = False) -> NDArray[np.int32]:
        """Returns ids `[N, sequence_length]` for N strings, or for ids; see `Tokenizer.encode`."""
        if isinstance(texts, list) and texts and isinstance(texts[0], np.ndarray):
            texts = np.stack(texts)
        if isinstance(texts, np.ndarray) and texts.dtype.kind == "i":
            if texts.shape[1:] == (self.sequence_length,):
                return texts.astype(np.int32, copy=False)
        return self.tokenizer.encode(texts, self.sequence_length, self.punctuation, truncate)

    @property
    def image_spec(self) -> tuple[tuple[int, ...], str]:
        """The shape and dtype of one row of what `images` returns."""
        return (*(self.image_size or ()), 3), "uint8"

    def images(self, images: Any) -> NDArray[Any]:
        """Returns what the backbone takes, which here is what `pixels` returns."""
        return self.pixels(images)

    def cached(self, images: Any) -> Any:
        """Returns images in the form that is quickest to use again and again: here, as they are."""
        return images

    def pixels(self, images: Any, smooth: bool = True) -> NDArray[np.uint8]:
        """Returns pixels `[N, height, width, 3]`. An array that is already so is not copied.

        Args:
            images: A uint8 array or tensor `[N, H, W, 3]`, or a list of uint8 arrays `[H, W, 3]`,
                Pillow images and paths. Other sizes are stretched to fit, not cropped.
            smooth: False samples such an image at single points, as a ray caster does.
        """
        if self.image_size is None:
            raise ValueError("This preprocessor has no image_size, so it takes no images.")
        if isinstance(images, str | os.PathLike | Image.Image):
            raise ValueError("Expected a batch of images, but got one: pass [image].")
        if hasattr(images, "__array__"):
            images = np.asarray(images)
            if images.size and images.dtype.kind not in "OU":
                _check_pixels(images, 4, "Images", self.image_size)
                if images.shape[1:3] == self.image_size:
                    return images
        if not isinstance(images, Iterable):
            raise ValueError(f"Expected a batch of images, but got {type(images).__name__}.")
        items = list(images)
        batch = np.empty((len(items), *self.image_size, 3), np.uint8)
        for index, item in enumerate(items):
            batch[index] = _resized(_pixels(item, index, self.image_size), self.image_size, smooth)
        return batch

    def get_config(self) -> dict[str, Any]:
        return {
            "tokenizer": keras.saving.serialize_keras_object(self.tokenizer),
            "sequence_length": self.sequence_length,
            "image_size": self.image_size and list(self.image_size),
            "punctuation": self.punctuation,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        tokenizer = keras.saving.deserialize_keras_object(config["tokenizer"])
        return cls(**{**config, "tokenizer": tokenizer})


def positional(items: Any, what: str) -> Any:
    """Returns a list, an array or the like whose item 0 is the first, with any bytes as text.

    A pandas Series goes by its labels instead, which sorting and filtering leave out of order.
    """
    if isinstance(items, str | bytes | os.PathLike | Mapping) or not isinstance(items, Iterable):
        raise ValueError(f"Expected a list of {what}, but got {type(items).__name__}.")
    if hasattr(items, "columns"):
        raise ValueError(f"Expected a list of {what}, but got a table. Choose one of its columns.")
    if hasattr(items, "iloc") or not hasattr(items, "__getitem__"):
        items = list(items)
    elif keras.ops.is_tensor(items):
        items = keras.ops.convert_to_numpy(items)
    elif hasattr(items, "numpy"):
        items = items.numpy()
    if what == "captions" and len(items) and isinstance(items[0], bytes):
        return [text.decode() for text in items]
    return items


def _pixels(item: Any, index: int, size: tuple[int, int]) -> NDArray[np.uint8]:
    # TensorFlow's strings are bytes.
    if isinstance(item, bytes) and b"\0" in item:
        raise ValueError(f"Image {index} is a file's content. Pass its path, or decode it.")
    if isinstance(item, str | bytes | os.PathLike):
        return read_image(os.fsdecode(item))
    if isinstance(item, Image.Image):
        return as_viewed(item)
    if not hasattr(item, "__array__"):
        raise ValueError(
            f"Image {index} must be an array, a Pillow image or a path, "
            f"but is {type(item).__name__}."
        )
    pixels = np.asarray(item)
    _check_pixels(pixels, 3, f"Image {index}", size)
    return pixels


def _check_pixels(pixels: NDArray[Any], rank: int, subject: str, size: tuple[int, int]) -> None:
    shape = pixels.shape
    if pixels.dtype != np.uint8:
        raise ValueError(
            f"{subject} must be uint8, from 0 to 255, not {pixels.dtype}. "
            "Scale the values to that range and use .astype('uint8')."
        )
    if len(shape) == rank and shape[-1] == 3 and pixels.size:
        if shape[-3] == 3 != shape[-2] and shape[-3:-1] != size:
            raise ValueError(
                f"{subject}: the shape {list(shape)} could be 3 pixels high, or channels-first and "
                "3 pixels wide. Pass Pillow images or paths, which leave no doubt."
            )
        return
    hint = ""
    if len(shape) == rank and shape[-3] == 3:
        hint = " That looks channels-first: use np.moveaxis(images, -3, -1)."
    elif len(shape) == rank - 1 == 3 and shape[-1] == 3:
        hint = " For a single image, pass [image]."
    wanted = "[N, height, width, 3]" if rank == 4 else "[height, width, 3]"
    raise ValueError(f"{subject} must have the shape {wanted}, not {list(shape)}.{hint}")


def _resized(pixels: NDArray[np.uint8], size: tuple[int, int], smooth: bool) -> NDArray[np.uint8]:
    if pixels.shape[:2] == size:
        return pixels
    resampling = Image.Resampling.BICUBIC if smooth else Image.Resampling.NEAREST
    return np.asarray(Image.fromarray(pixels).resize(size[::-1], resampling))
