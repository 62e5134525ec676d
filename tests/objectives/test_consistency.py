import numpy as np
import pytest
from keras import ops

from keras_intraspeech.objectives.consistency import SCALES, another_view, consistency_loss

IMAGES = np.random.default_rng(0).integers(0, 256, (2, 20, 30, 3), np.uint8)


def view(images, *noise):
    return ops.convert_to_numpy(another_view(images, np.float32([noise] * len(images))))


def test_a_view_at_full_scale_is_the_image_itself():
    whole = (1 - SCALES[0]) / (SCALES[1] - SCALES[0])
    np.testing.assert_array_equal(view(IMAGES, whole, 0.3, 0.8), IMAGES)


@pytest.mark.parametrize("corner", [0, 1])
def test_the_widest_view_makes_a_thing_smaller_and_keeps_it(corner):
    image = np.zeros((1, 70, 70, 3), np.uint8)
    image[:, 14:42, 14:42] = 255
    rows, columns = np.nonzero(view(image, 1, corner, 0)[0, ..., 0])
    assert (len(rows), rows.min(), columns.min()) == (20 * 20, 10 + 20 * corner, 10)


def test_the_loss_asks_for_the_teachers_likeliest_word_more_than_the_teacher_does():
    teacher = np.log(np.float32([[[3, 1]]]))
    odds = np.float32([[3.6, 0.4], [3, 1], [4, 0.3], [3.6, 0.3]])
    losses = consistency_loss(np.log(odds)[:, None], teacher.repeat(4, axis=0))
    assert ops.convert_to_numpy(losses).argmin() == 0
