import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from tests import tiny

IMAGES = tiny.pictures(8, seed=3)[0]


def error(vqvae):
    return np.abs(vqvae.decode(vqvae.encode(IMAGES)) - IMAGES.astype(int)).mean()


def test_it_learns_to_reconstruct_new_pictures():
    vqvae = tiny.trained("VQVAE")
    codes = vqvae.encode(IMAGES)
    assert (codes.shape, codes.dtype, vqvae.decode(codes).dtype) == ((8, 4, 6), np.int32, np.uint8)
    assert error(vqvae) < 10 < 50 < error(tiny.model("VQVAE"))
    assert vqvae.decode(vqvae.encode([])).shape == (0, 8, 12, 3)


def test_its_trainer_moves_the_codebook_and_measuring_does_not():
    vqvae = tiny.model("VQVAE")
    trainer = kis.training.VQVAETrainer(vqvae)
    trainer.compile(keras.optimizers.Adam(0.01))
    before = vqvae.backbone.quantiser.get_weights()
    assert trainer.evaluate(IMAGES, verbose=0, return_dict=True)["loss"] > 0
    assert not tiny.changed(before, vqvae.backbone.quantiser.get_weights())
    trainer.fit(IMAGES, steps_per_epoch=200, verbose=0)
    assert tiny.changed(before, vqvae.backbone.quantiser.get_weights())
    assert error(vqvae) < 15


def test_it_fits_a_data_set_of_images_alone():
    tf = pytest.importorskip("tensorflow")
    vqvae, data = tiny.model("VQVAE"), tf.data.Dataset.from_tensor_slices(IMAGES).batch(4)
    losses = vqvae.fit(data, validation_data=IMAGES, epochs=5, verbose=0).history["val_loss"]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        (np.zeros((6, 4), int), r"\[N, 4, 6\]"),
        (np.zeros((1, 4, 6)), "integers"),
        (np.full((1, 4, 6), 16), "between 0 and 15"),
        (np.full((1, 4, 6), -1), "between 0 and 15"),
    ],
)
def test_bad_codes_are_refused(codes, message):
    with pytest.raises(ValueError, match=message):
        tiny.trained("VQVAE").decode(codes)


def test_the_strides_must_divide_the_image():
    with pytest.raises(ValueError, match="multiple of 4"):
        kis.VQVAE.from_sizes(image_size=(70, 96))


@pytest.mark.parametrize(
    "sizes",
    [
        dict(codebook_size=0),
        dict(strides=(2, 2)),
        dict(strides=(0,)),
        dict(image_size=64),
        dict(decoder_blocks=(1, 1)),
    ],
)
def test_a_bad_size_is_named(sizes):
    with pytest.raises(ValueError, match=next(iter(sizes))):
        kis.VQVAE.from_sizes(**sizes)


def test_no_codes_give_no_images():
    assert tiny.model("VQVAE").decode([]).shape == (0, 8, 12, 3)


def test_a_frozen_codebook_learns_nothing():
    backbone = tiny.model("VQVAE").backbone
    before, backbone.trainable = backbone.get_weights(), False
    backbone.quantiser.learn(backbone.losses_on(tiny.pictures(4)[0])[1][0])
    assert not tiny.changed(before, backbone.get_weights())


def test_a_shape_code_ignores_hue_and_both_codes_reach_the_picture():
    vqvae = tiny.model("VQVAE", shapes=True)
    images = np.random.default_rng(0).integers(0, 256, (2, 8, 12, 3), np.uint8)
    codes, turned = vqvae.encode(images), vqvae.encode(np.roll(images, 1, axis=-1))
    np.testing.assert_array_equal(codes // 16, turned // 16)
    assert len(np.unique(codes // 16)) > 1 and (codes % 16 != turned % 16).any()
    drawn = [vqvae.decode(np.full((4, 6), code)).tobytes() for code in (0, 1, 16, 255)]
    assert len(set(drawn)) == 4
    with pytest.raises(ValueError, match="between 0 and 255"):
        vqvae.decode(np.full((4, 6), 256))
