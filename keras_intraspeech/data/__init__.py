"""Images and text turned into arrays and batches."""

from typing import TYPE_CHECKING

from keras_intraspeech.lazy import lazy_exports

if TYPE_CHECKING:
    from keras_intraspeech.data.augmentation import jitter
    from keras_intraspeech.data.batching import mix
    from keras_intraspeech.data.caption_records import Caption
    from keras_intraspeech.data.captions import read_captions
    from keras_intraspeech.data.image_names import ImageFolder, resolve_images
    from keras_intraspeech.data.images import find_images, images_in, read_image
    from keras_intraspeech.data.inspection import Inspection, inspect_captions
    from keras_intraspeech.data.lessons import Lesson, read_lesson
    from keras_intraspeech.data.preprocessor import Preprocessor
    from keras_intraspeech.data.tokenizer import END, PAD, START, Tokenizer

__all__ = [
    "END",
    "PAD",
    "START",
    "Caption",
    "ImageFolder",
    "Inspection",
    "Lesson",
    "Preprocessor",
    "Tokenizer",
    "find_images",
    "images_in",
    "inspect_captions",
    "jitter",
    "mix",
    "read_captions",
    "read_image",
    "read_lesson",
    "resolve_images",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "jitter": "augmentation",
        "mix": "batching",
        "Caption": "caption_records",
        "read_captions": "captions",
        **dict.fromkeys(["ImageFolder", "resolve_images"], "image_names"),
        **dict.fromkeys(["find_images", "images_in", "read_image"], "images"),
        **dict.fromkeys(["Inspection", "inspect_captions"], "inspection"),
        **dict.fromkeys(["Lesson", "read_lesson"], "lessons"),
        "Preprocessor": "preprocessor",
        **dict.fromkeys(["END", "PAD", "START", "Tokenizer"], "tokenizer"),
    },
)
