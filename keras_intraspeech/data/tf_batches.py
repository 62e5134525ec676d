"""A batched `tf.data.Dataset`, prepared for a model as it streams."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_intraspeech.data.preprocessor import Preprocessor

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
