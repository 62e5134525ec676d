import numpy as np

from keras_intraspeech.data import jitter

# Red counts the columns and green the rows, so a pixel says where it came from.
ROWS, COLUMNS = np.mgrid[:50, :100]
IMAGES = np.stack([np.dstack([COLUMNS, ROWS, 0 * ROWS])] * 200).astype(np.uint8)


def test_a_crop_keeps_all_but_the_zoom():
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0.2, mirror=False).astype(int)
    assert changed.shape == IMAGES.shape
    widths, heights = (changed[:, -1, -1, :2] - changed[:, 0, 0, :2] + 1).T
    assert 79 <= widths.min() < 85 and 39 <= heights.min() < 43


def test_about_half_are_mirrored():
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0)
    same = (changed == IMAGES).all(axis=(1, 2, 3))
    np.testing.assert_array_equal(changed[~same], IMAGES[~same, :, ::-1])
    assert 0.35 < same.mean() < 0.65


def test_the_generator_decides_and_the_input_is_spared():
    images = IMAGES[:4].copy()
    first, again, other = (jitter(images, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert first.dtype == np.uint8
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(images, IMAGES[:4])
    assert (first != other).any()
