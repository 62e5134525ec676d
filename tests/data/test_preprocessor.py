import keras
import numpy as np
import pytest
from PIL import Image

from keras_intraspeech.data import Preprocessor, Tokenizer

PREPROCESSOR = Preprocessor(Tokenizer.from_words(["drum"]), 5, image_size=(8, 12))


def red_left_half(height, width):
    image = np.zeros((height, width, 3), np.uint8)
    image[:, : width // 2, 0] = 255
    return image


def test_text_fills_the_sequence_length():
    assert PREPROCESSOR.text(np.array(["Drum"])).tolist() == [[287, 2, 0, 0, 0]]


def test_a_batch_of_the_right_size_is_not_copied():
    batch = red_left_half(8, 12)[None]
    assert PREPROCESSOR.images(batch) is batch


def test_every_form_of_an_image_gives_the_same_pixels(tmp_path):
    image, path = red_left_half(40, 30), tmp_path / "a.png"
    Image.fromarray(image).save(path)
    expected = PREPROCESSOR.images(image[None])[0]
    assert expected.shape == (8, 12, 3)
    assert (expected[:, :4] == (255, 0, 0)).all() and not expected[:, 8:].any()
    tensor = keras.ops.convert_to_tensor(image[None])
    mixed = [image, Image.fromarray(image), path, str(path), bytes(path)]
    for batch in (tensor, mixed, np.array([str(path)])):
        np.testing.assert_array_equal(PREPROCESSOR.images(batch), [expected] * len(batch))
    assert PREPROCESSOR.images([image, red_left_half(3, 3)]).shape == (2, 8, 12, 3)


def test_three_rows_are_taken_where_they_leave_no_doubt():
    strip = red_left_half(3, 12)
    assert (PREPROCESSOR.images([Image.fromarray(strip)]) == red_left_half(8, 12)).all()
    own_size = Preprocessor(PREPROCESSOR.tokenizer, 5, image_size=(3, 12))
    assert (own_size.images([strip]) == strip).all()


@pytest.mark.parametrize("empty", [[], np.array([]), np.zeros((0, 5, 5, 3), np.uint8)])
def test_no_images_give_an_empty_batch(empty):
    batch = PREPROCESSOR.images(empty)
    assert (batch.shape, batch.dtype) == ((0, 8, 12, 3), np.uint8)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((1, 8, 12, 3), np.float32), "uint8.*not float32"),
        ([np.zeros((8, 12, 3), np.int64)], "Image 0 must be uint8"),
        (np.zeros((1, 3, 8, 12), np.uint8), "channels-first"),
        ([np.zeros((3, 8, 12), np.uint8)], "channels-first"),
        (np.zeros((1, 3, 8, 3), np.uint8), "could be 3 pixels high, or channels-first"),
        ([np.zeros((3, 8, 3), np.uint8)], "could be 3 pixels high, or channels-first"),
        ([b"\x89PNG\0"], "is a file's content"),
        (np.zeros((8, 12, 3), np.uint8), r"pass \[image\]"),
        (np.zeros((1, 8, 12, 4), np.uint8), "shape"),
        (np.zeros((1, 0, 12, 3), np.uint8), "shape"),
        ("a.png", r"pass \[image\]"),
        ([None], "Image 0 must be an array"),
        (None, "batch of images"),
    ],
)
def test_what_could_be_misread_is_refused(images, message):
    with pytest.raises(ValueError, match=message):
        PREPROCESSOR.images(images)
