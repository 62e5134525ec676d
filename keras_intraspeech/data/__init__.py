"""Images and text turned into arrays and batches."""

from typing import TYPE_CHECKING

from keras_intraspeech.lazy import lazy_exports

if TYPE_CHECKING:
    from keras_intraspeech.data.augmentation import jitter
    from keras_intraspeech.data.batching import mix
    from keras_intraspeech.data.images import find_images, read_image
    from keras_intraspeech.data.preprocessor import Preprocessor
    from keras_intraspeech.data.tokenizer import END, PAD, START, Tokenizer

__all__ = [
    "END",
    "PAD",
    "START",
    "Preprocessor",
    "Tokenizer",
    "find_images",
    "jitter",
    "mix",
    "read_image",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "jitter": "augmentation",
        "mix": "batching",
        **dict.fromkeys(["find_images", "read_image"], "images"),
        "Preprocessor": "preprocessor",
        **dict.fromkeys(["END", "PAD", "START", "Tokenizer"], "tokenizer"),
    },
)
