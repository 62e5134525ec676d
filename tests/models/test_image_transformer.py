import itertools

import numpy as np
import pytest

import keras_intraspeech as kis
from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(4, seed=5)


@pytest.fixture(scope="module")
def painter():
    return tiny.trained("ImageTransformer")


def colors(images):
    distances = images.mean(axis=(1, 2))[:, None] - list(tiny.COLORS.values())
    return np.abs(distances).sum(axis=-1).argmin(axis=1).tolist()


def test_an_image_is_likeliest_under_its_own_caption(painter):
    scores = painter.score(IMAGES.repeat(4, axis=0), CAPTIONS * 4).reshape(4, 4)
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_it_draws_what_it_is_told_unless_guidance_is_zero(painter):
    drawn = painter.generate(CAPTIONS * 2, temperature=0.3, guidance=1.5)
    assert (drawn.shape, drawn.dtype, colors(drawn)) == ((8, 8, 12, 3), np.uint8, [0, 1, 2, 3] * 2)
    unguided = [painter.generate([text] * 8, guidance=0) for text in CAPTIONS[:2]]
    np.testing.assert_array_equal(*unguided)
    assert len(set(colors(unguided[0]))) > 1


def test_a_seed_decides_the_samples_and_the_cache_does_not():
    painter = tiny.model("ImageTransformer")
    first = painter.generate(CAPTIONS, seed=1)
    np.testing.assert_array_equal(painter.generate(CAPTIONS, seed=1, cache=False), first)
    np.testing.assert_array_equal(painter.generate(CAPTIONS[:2], seed=1), first[:2])
    assert not np.array_equal(painter.generate(CAPTIONS, seed=2), first)
    likeliest = painter.generate(CAPTIONS, seed=1, temperature=0)
    np.testing.assert_array_equal(painter.generate(CAPTIONS, seed=2, top_k=1), likeliest)


@pytest.mark.parametrize(("tile", "depth"), [(1, 1), (2, 1), (1, 2), (2, 2)])
def test_scores_sum_to_one_and_are_the_chances_of_the_samples(tile, depth):
    sizes = dict(image_size=(4, 8 // depth), codebook_size=2, shapes=depth == 2)
    vqvae = tiny.model("VQVAE", **sizes)
    backbone = tiny.model("ImageTransformer", vqvae=vqvae, tile=tile, reach=depth).backbone
    grids = itertools.product(range(2**depth), repeat=8 // depth)
    grids = np.array(list(grids), np.int32).reshape(256, 2, -1)
    tokens = tiny.TOKENIZER.encode(["a red ball"] * 4000, 5)
    chances = np.exp(tiny.code_scores(backbone, grids, tokens[:256, None]))
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    noise = np.float32(np.random.default_rng(0).gumbel(size=(4000, 8, 2)))
    options = np.ones((4000, 2), np.float32)
    drawn = tiny.compiled(lambda *x: backbone.sample(*x, False, True), tokens, noise, options)
    places = 2 ** np.arange(8 - depth, -1, -depth)
    shares = np.bincount(drawn.reshape(4000, -1) @ places, minlength=256) / 4000
    assert chances.max() > 0.02
    np.testing.assert_allclose(shares, chances, atol=0.015)


def test_several_captions_of_an_image_score_as_each_does_alone(painter):
    together = painter.compare(IMAGES[:2], [CAPTIONS[:2], CAPTIONS[2:]])
    alone = painter.score(IMAGES[:2].repeat(2, axis=0), CAPTIONS)
    np.testing.assert_allclose(together.ravel(), alone, rtol=1e-3)
    for uneven in ([CAPTIONS], [CAPTIONS, CAPTIONS[1:]]):
        with pytest.raises(ValueError, match="equally many captions for each image"):
            painter.compare(IMAGES[:2], uneven)


def test_training_leaves_its_vqvae_as_it_was(painter):
    assert not tiny.changed(painter.as_vqvae().get_weights(), tiny.trained("VQVAE").get_weights())


def test_fitting_its_vqvae_leaves_the_image_transformer_as_it_was(painter):
    before, vqvae = painter.get_weights(), painter.as_vqvae()
    vqvae.fit(IMAGES, verbose=0)
    assert tiny.changed(vqvae.get_weights(), painter.as_vqvae().get_weights())
    assert not tiny.changed(before, painter.get_weights())


def test_bad_arguments_are_named(painter):
    wrong = [dict(temperature=-1), dict(guidance=float("nan")), dict(guidance="8"), dict(seed=-1)]
    for options in [*wrong, dict(top_k=0), dict(top_k=2.5)]:
        with pytest.raises(ValueError, match=next(iter(options))):
            painter.generate(CAPTIONS, **options)
    with pytest.raises(ValueError, match="needs a kis.VQVAE"):
        kis.ImageTransformer.from_tokenizer(tiny.TOKENIZER)
