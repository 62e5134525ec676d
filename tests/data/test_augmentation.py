import numpy as np
import pytest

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


def test_only_the_chosen_images_are_mirrored():
    chosen = np.arange(200) % 2 == 0
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0, mirror=chosen)
    mirrored = (changed != IMAGES).any(axis=(1, 2, 3))
    assert not mirrored[~chosen].any() and 0.35 < mirrored[chosen].mean() < 0.65
    each, every = (jitter(IMAGES, np.random.default_rng(0), mirror=m) for m in ([True] * 200, True))
    np.testing.assert_array_equal(each, every)
    with pytest.raises(ValueError, match="one for each of the 200 images"):
        jitter(IMAGES, np.random.default_rng(0), mirror=[True])


def test_the_generator_decides_and_the_input_is_spared():
    images = IMAGES[:4].copy()
    first, again, other = (jitter(images, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert first.dtype == np.uint8
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(images, IMAGES[:4])
    assert (first != other).any()


def test_about_half_are_shrunk_whole_and_in_proportion():
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0, mirror=False, shrink=0.5).astype(int)
    columns, rows = changed[:, 0, :, 0], changed[:, :, 0, 1]
    # Only the margins repeat the first and the last column, so the rest show the scale.
    widths = ((columns > 0) & (columns < 99)).sum(axis=1) / 98
    heights = ((rows > 0) & (rows < 49)).sum(axis=1) / 48
    assert 0.35 < (changed != IMAGES).any(axis=(1, 2, 3)).mean() < 0.65
    assert 0.49 <= widths.min() < 0.55
    np.testing.assert_allclose(widths, heights, atol=0.035)
    assert (np.diff(columns) >= 0).all() and (np.diff(rows) >= 0).all()
    assert columns[:, 0].max() <= 1 and columns[:, -1].min() >= 98
    assert len(set((columns == 0).sum(axis=1))) > 10


def test_wear_changes_that_share_of_the_images_a_little():
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0, mirror=False, wear=0.3)
    errors = np.abs(changed - IMAGES.astype(int)).mean(axis=(1, 2, 3))
    assert 0.2 < (errors > 0).mean() < 0.4
    assert errors.max() < 10
