import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.data.batching import caption_batches
from tests import tiny

PREPROCESSOR = kis.data.Preprocessor(tiny.TOKENIZER, 5, (8, 12))
IMAGES, CAPTIONS = tiny.pictures(4)


def batches(parts):
    return caption_batches(tf.data.Dataset.from_tensor_slices(parts).batch(4), None, PREPROCESSOR)


def test_images_may_be_paths(tmp_path):
    paths = [str(tmp_path / f"{index}.png") for index in range(4)]
    for image, path in zip(IMAGES, paths, strict=True):
        Image.fromarray(image).save(path)
    (batch,) = batches((paths, CAPTIONS))
    np.testing.assert_array_equal(batch["images"], IMAGES)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ((IMAGES / 255, CAPTIONS), "must be uint8"),
        (((IMAGES, CAPTIONS), np.moveaxis(IMAGES, -1, 1)), "channels-first"),
        ((IMAGES, np.arange(4)), "must yield batches"),
        ({"pixels": IMAGES}, "must yield batches"),
        (CAPTIONS, "trains on images too"),
    ],
)
def test_bad_batches_are_named_before_training(parts, message):
    with pytest.raises(ValueError, match=message):
        batches(parts)
