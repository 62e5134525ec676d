import functools

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.data.examples import caption_batches
from tests import tiny

PREPROCESSOR = kis.data.Preprocessor(tiny.TOKENIZER, 5, (8, 12))
IMAGES, CAPTIONS = tiny.pictures(8)


def numbered(count, start=0):
    return np.arange(start, start + count, dtype=np.uint8).repeat(12).reshape(count, 2, 2, 3)


def numbers(batches, name, steps):
    return [int(image[0, 0, 0]) for step in steps for image in batches.batch(step)[name]]


def mixed(**options):
    return kis.data.mix((numbered(8), list("01234567")), numbered(24, 100), 4, **options)


def test_an_epoch_shows_each_unlabeled_image_once_and_repeats_the_labeled():
    batches = mixed()
    assert len(batches) == len(list(batches)) == 6
    assert sorted(numbers(batches, "unlabeled", range(6))) == list(range(100, 124))
    assert sorted(numbers(batches, "images", range(6))) == sorted([*range(8)] * 3)
    assert numbers(batches, "unlabeled", range(6)) != numbers(batches, "unlabeled", range(6, 12))


def test_captions_stay_with_their_images():
    for batch in mixed():
        assert [str(image[0, 0, 0]) for image in batch["images"]] == list(batch["captions"])


def test_a_batch_depends_on_the_seed_and_the_step_only():
    def batches(seed):
        mix = kis.data.mix((IMAGES, CAPTIONS), IMAGES, 4, augment=kis.data.jitter, seed=seed)
        return caption_batches(mix, None, PREPROCESSOR)

    used = batches(0)
    earlier = [used.batch(step) for step in range(9)]
    np.testing.assert_equal(earlier[5], batches(0).batch(5))
    np.testing.assert_equal(earlier[1], used.batch(1))
    assert tiny.changed(earlier[5]["images"], batches(1).batch(5)["images"])


def test_sizes_can_be_chosen_and_never_exceed_the_data():
    batches = mixed(unlabeled_batch_size=1000, steps_per_epoch=2)
    assert (len(batches), len(batches[0]["images"]), len(batches[0]["unlabeled"])) == (2, 4, 24)


def test_augmentation_reaches_every_image_and_spares_the_source():
    def blank(images, rng):
        return 0 * images

    mix = kis.data.mix((IMAGES, CAPTIONS), IMAGES, 4, augment=blank)
    batch = caption_batches(mix, None, PREPROCESSOR)[0]
    assert not batch["images"].any() and not batch["unlabeled"].any()
    assert batch["captions"].any() and IMAGES.all()


def test_every_form_of_data_gives_the_same_batch(tmp_path):
    import tensorflow as tf

    paths = [tmp_path / f"{index}.png" for index in range(8)]
    for image, path in zip(IMAGES, paths, strict=True):
        Image.fromarray(image).save(path)
    data_set = tf.data.Dataset.from_tensor_slices((IMAGES, CAPTIONS)).batch(8)
    forms = [(IMAGES, CAPTIONS), ((paths, CAPTIONS), None), (data_set, None)]
    expected = sorted(zip(map(bytes, IMAGES), CAPTIONS, strict=True))
    for x, y in [*forms, (kis.data.mix((list(IMAGES), CAPTIONS), []), None)]:
        batches = caption_batches(x, y, PREPROCESSOR)
        (batch,) = batches.epoch(0, 0, None)
        images, captions = np.asarray(batch["images"]), tiny.TOKENIZER.decode(batch["captions"])
        assert sorted(zip(map(bytes, images), captions, strict=True)) == expected
        assert not batches.has_unlabeled
    assert caption_batches(mixed(), None, PREPROCESSOR).has_unlabeled


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IMAGES,), "must be a pair"),
        (((IMAGES, CAPTIONS[:3]),), "8 images but 3 captions"),
        (((IMAGES[:0], []),), "at least one example"),
        (((IMAGES, CAPTIONS), None, 0), "at least 1"),
        (((IMAGES, CAPTIONS), IMAGES / 255), "uint8"),
    ],
)
def test_bad_data_is_named_before_training(arguments, message):
    with pytest.raises(ValueError, match=message):
        caption_batches(kis.data.mix(*arguments), None, PREPROCESSOR)


@pytest.mark.parametrize("rows", [lambda df: df.sort_values("text"), lambda df: df[df.index > 2]])
def test_a_table_s_columns_are_paired_by_position(rows):
    table = rows(pd.DataFrame({"image": list(numbered(8)), "text": list("74265130")}))
    (batch,) = kis.data.mix((table.image, table.text), table.image)
    shown = [int(image[0, 0, 0]) for image in batch["images"]]
    assert sorted(zip(shown, batch["captions"], strict=True)) == sorted(table.text.items())
    assert sorted(int(image[0, 0, 0]) for image in batch["unlabeled"]) == sorted(table.index)


@pytest.mark.parametrize("augment", [kis.data.jitter, functools.partial(kis.data.jitter, zoom=0)])
def test_an_image_whose_caption_takes_a_side_is_not_mirrored(augment):
    images = np.zeros((4, 8, 12, 3), np.uint8)
    images[:, :, :4] = 255
    captions = ["on the LEFT", "rightmost", "à gauche", "a bright ball"]
    mix = kis.data.mix((images, captions), augment=augment)
    batches = caption_batches(mix, None, kis.data.Preprocessor(tiny.TOKENIZER, 20, (8, 12)))
    drawn = [batches.but(shuffle=False).batch(step)["images"][:, 0, -1, 0] for step in range(20)]
    assert np.any(drawn, axis=0).tolist() == [False, False, False, True]


def test_a_checksum_follows_a_file_s_content_and_not_its_place(tmp_path):
    def checksum(name, image):
        Image.fromarray(image).save(tmp_path / name)
        return kis.data.mix(([str(tmp_path / name)], ["red"])).checksums()

    assert (
        checksum("a.png", IMAGES[0]) == checksum("b.png", IMAGES[0]) != checksum("a.png", IMAGES[1])
    )
