"""Data sets of single examples, such as TFDS's `coco_captions`, read once into images and captions.

Streaming them would shuffle only within a buffer, could not resume at a step, and would decode each
image, and run a tower on it, again in every epoch.
"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_intraspeech.data.preprocessor import Preprocessor

_AT_ONCE = 32
_INFINITE = -1
"""`tf.data.INFINITE_CARDINALITY`, without importing TensorFlow."""
_LAYOUT = 'an (image, caption) pair, or {"image": ..., "captions": {"text": [...]}}'


def holds_examples(x: Any) -> bool:
    """Whether `x` is for `read_examples`, and not arrays or a data set's batches of pairs."""
    if isinstance(x, Mapping):
        raise ValueError(f"Expected one data set, but got a dict. Choose one of {list(x)}.")
    if not hasattr(x, "element_spec"):
        indexed = hasattr(x, "__getitem__") and hasattr(x, "__len__")
        if not indexed or hasattr(x, "__array__") or not len(x):
            return False
        return isinstance(x[0], Mapping) and "image" in x[0]
    match x.element_spec:
        case Mapping() as spec:
            return "image" in spec
        case (image, text):
            return _rank(image) == 3 or _rank(text) == 0
    return _rank(x.element_spec) == 0


def unbatched(examples: Any) -> tuple[Any, int | None]:
    """Undoes `batch()` on a data set of dicts. Also returns the size of its batches, if any."""
    spec = getattr(examples, "element_spec", None)
    if not isinstance(spec, Mapping) or _rank(spec["image"]) != 4:
        return examples, None
    if not hasattr(examples, "unbatch") or None in spec["image"].shape.as_list()[1:3]:
        raise ValueError(
            "The images in these batches may be padded. "
            "Leave the data set unbatched, and give fit() the batch_size."
        )
    _check_finite(examples)
    return examples.unbatch(), next((len(batch["image"]) for batch in examples.take(1)), None)


def read_examples(examples: Any, preprocessor: Preprocessor) -> tuple[list[Any] | None, list[str]]:
    """Returns an image for each caption, and the captions. The images are kept on disk.

    Args:
        examples: A `tf.data.Dataset`, or what `tfds.as_numpy` or `tfds.data_source` returns.
        preprocessor: The model's. If it takes no images, None stands for them.
    """
    _check_finite(examples)
    if hasattr(examples, "as_numpy_iterator"):
        examples = examples.as_numpy_iterator()
    captions: list[str] = []
    counts: list[int] = []

    def captioned() -> Iterator[Any]:
        for index, example in enumerate(examples):
            image, texts = _parts(example, index)
            if not texts:
                continue
            captions.extend(texts)
            counts.append(len(texts))
            if preprocessor.image_size is not None:
                yield _resized(image, index, preprocessor)

    stored = _stored(captioned(), preprocessor)
    if not captions:
        raise ValueError("The data set holds no captions.")
    if preprocessor.image_size is None:
        return None, captions
    pairs = zip(stored, counts, strict=True)
    return [image for image, count in pairs for _ in range(count)], captions


def _rank(spec: Any) -> int | None:
    shape = getattr(spec, "shape", None)
    # The specs of `tfds.as_numpy` have plain tuples.
    return len(shape) if isinstance(shape, tuple) else getattr(shape, "rank", None)


def is_endless(data: Any) -> bool:
    """Says whether something is a `tf.data.Dataset` that is known to go on for ever."""
    return hasattr(data, "cardinality") and data.cardinality() == _INFINITE


def _check_finite(examples: Any) -> None:
    if is_endless(examples):
        raise ValueError("This data set never ends. Leave out repeat(), and set epochs instead.")


def _parts(example: Any, index: int) -> tuple[Any, list[str]]:
    match example:
        case {"image": image, "captions": {"text": texts}} | (image, texts):
            pass
        case {"image": image, "captions": [*rows]} if all(isinstance(r, Mapping) for r in rows):
            texts = [row.get("text") for row in rows]
        case Mapping():
            raise ValueError(f"Example {index} must be {_LAYOUT}. Its keys are {list(example)}.")
        case _:
            image, texts = None, example
    items = np.array(texts, object)
    if not all(isinstance(text, str | bytes) for text in items.flat):
        raise ValueError(f"Example {index}: a caption must be text, not {texts!r:.60}.")
    try:
        strings = [text.decode() if isinstance(text, bytes) else text for text in items.flat]
    except UnicodeDecodeError as error:
        raise ValueError(f"Example {index}: a caption is not UTF-8.") from error
    # Empty strings pad a list of captions.
    return image, [text for text in strings if text or not items.ndim]


def _resized(image: Any, index: int, preprocessor: Preprocessor) -> Any:
    if image is None:
        raise ValueError(f"This model trains on images too, so an example must be {_LAYOUT}.")
    try:
        return preprocessor.pixels([image])[0]
    except ValueError as error:
        raise ValueError(
            f"Example {index}: {str(error).replace('Image 0', 'its image')}"
        ) from error


def _stored(images: Iterator[Any], preprocessor: Preprocessor) -> Iterable[Any]:
    shape, dtype = preprocessor.image_spec
    parts = iter(lambda: list(islice(images, _AT_ONCE)), [])
    if dtype != "uint8":
        return [features for part in parts for features in preprocessor.cached(part)]
    # The mapping outlives the file's name and handle, and the space is freed along with it.
    with tempfile.TemporaryFile() as file:
        for part in parts:
            file.write(preprocessor.images(part).tobytes())
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r")).reshape(-1, *shape) if file.tell() else []


_LAYOUTS = (
    "A tf.data.Dataset must yield batches of (images, captions) or of ((images, captions), "
    'unlabeled), single (image, caption) pairs, or dicts with an "image" and "captions".'
)


def prepared_dataset(dataset: Any, preprocessor: Preprocessor) -> Any:
    """Returns batches of tokens and images. A data set that is already so is returned as it is."""
    import tensorflow as tf

    if not hasattr(dataset, "map"):
        raise ValueError("Pass these batches as the tf.data.Dataset, without tfds.as_numpy.")
    if isinstance(dataset.element_spec, dict):
        if getattr(dataset.element_spec.get("captions"), "dtype", None) == tf.int32:
            return dataset
        raise ValueError(_LAYOUTS)
    specs = tf.nest.flatten(dataset.element_spec)
    names = ("captions",) if len(specs) == 1 else ("images", "captions", "unlabeled")
    _check(dict(zip(names, specs, strict=False)), preprocessor)

    def tokens(captions: NDArray[Any]) -> NDArray[np.int32]:
        return preprocessor.text(caption.decode() for caption in captions)

    def prepare(*element: Any) -> dict[str, Any]:
        raw = dict(zip(names, tf.nest.flatten(element), strict=False))
        ids = tf.numpy_function(tokens, [raw.pop("captions")], tf.int32)
        batch = {"captions": tf.ensure_shape(ids, (None, preprocessor.sequence_length))}
        if preprocessor.image_size is not None:
            shape, dtype = preprocessor.image_spec
            for name, images in raw.items():
                prepared = tf.numpy_function(preprocessor.images, [images], dtype)
                batch[name] = tf.ensure_shape(prepared, (None, *shape))
        return batch

    return dataset.map(prepare)


def _check(specs: dict[str, Any], preprocessor: Preprocessor) -> None:
    """Fails with a plain message where TensorFlow would bury it in one of its own."""
    captions = specs.pop("captions")
    if captions.dtype.name != "string" or captions.shape.rank != 1:
        raise ValueError(_LAYOUTS)
    if preprocessor.image_size is None:
        return
    if not specs:
        raise ValueError(f"This model trains on images too. {_LAYOUTS}")
    shape, dtype = preprocessor.image_spec
    for spec in specs.values():
        ready = spec.dtype.name == dtype and spec.shape.is_compatible_with((None, *shape))
        if not ready and spec.dtype.name != "string":
            usual = (1, *preprocessor.image_size, 3)
            sizes = spec.shape.as_list() if spec.shape.rank is not None else usual
            sizes = [size or guess for size, guess in zip(sizes, usual, strict=False)]
            preprocessor.pixels(np.zeros((1, *sizes[1:]), spec.dtype.as_numpy_dtype))
