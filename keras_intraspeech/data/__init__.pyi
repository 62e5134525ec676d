from .batching import mix
from .caption_files.image_names import ImageFolder, resolve_images
from .caption_files.inspection import Inspection, Lesson, inspect_captions, read_lesson
from .caption_files.reading import read_captions
from .caption_files.records import Caption
from .images import find_images, images_in, jitter, read_image
from .preprocessor import Preprocessor
from .tokenizer import END, PAD, START, Tokenizer

__all__ = [
    "mix",
    "ImageFolder",
    "resolve_images",
    "Inspection",
    "Lesson",
    "inspect_captions",
    "read_lesson",
    "read_captions",
    "Caption",
    "find_images",
    "images_in",
    "jitter",
    "read_image",
    "Preprocessor",
    "END",
    "PAD",
    "START",
    "Tokenizer",
]
