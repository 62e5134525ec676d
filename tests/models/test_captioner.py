import collections

import keras
import numpy as np
import pytest
from PIL import Image

from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(8, seed=5)


@pytest.fixture(scope="module")
def captioner():
    return tiny.trained("Captioner")


def with_sampler(sampler):
    captioner = tiny.model("Captioner")
    captioner.set_weights(tiny.trained("Captioner").get_weights())
    captioner.compile(sampler=sampler)
    return captioner


def test_it_learns_to_describe_new_pictures(captioner):
    assert captioner.generate(IMAGES) == CAPTIONS


@pytest.mark.slow
def test_it_does_not_when_captions_belong_to_other_pictures():
    images, captions = tiny.pictures(64)
    # Each colour gets each caption equally often.
    captions = [captions[index // 4] for index in range(64)]
    captioner = tiny.model("Captioner")
    captioner.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0))
    captioner.fit(images, captions, batch_size=60, steps_per_epoch=300, verbose=0)
    images, truths = tiny.pictures(64, seed=5)
    said = captioner.generate(images)
    assert set(said) <= set(truths)
    assert np.mean(np.array(said) == truths) < 0.5


def test_images_may_have_any_size_or_be_paths(captioner, tmp_path):
    large = IMAGES.repeat(7, axis=1).repeat(3, axis=2)
    Image.fromarray(large[0]).save(tmp_path / "first.png")
    Image.fromarray(large[1]).save(tmp_path / "second.jpg")
    mixed = [tmp_path / "first.png", str(tmp_path / "second.jpg"), large[2], IMAGES[3, :2, :3]]
    assert captioner.generate(large) == CAPTIONS
    assert captioner.generate(mixed) == CAPTIONS[:4]
    assert (captioner.score(mixed, CAPTIONS[:4]) > -1).all()


@pytest.mark.parametrize("empty", [[], IMAGES[:0]], ids=["list", "array"])
def test_no_images_give_no_captions(captioner, empty):
    assert captioner.generate(empty) == []
    assert captioner.score(empty, []).shape == (0,)


def test_max_length_cuts_a_caption(captioner):
    assert captioner.generate(IMAGES, max_length=2) == [c.removesuffix(" ball") for c in CAPTIONS]
    assert captioner.generate(IMAGES, max_length=1000) == CAPTIONS


def test_score_is_the_log_of_how_often_the_caption_was_given(captioner):
    chances = np.exp(captioner.score(tiny.FOG[:4], ["go to", "a red", "a blue", "ball a"]))
    np.testing.assert_allclose(chances, [0.4, 0.2, 0.2, 0], atol=0.06)
    assert captioner.score(IMAGES, CAPTIONS).min() > -0.1
    assert captioner.score(IMAGES, CAPTIONS[::-1]).max() < -3


def test_beam_search_finds_a_caption_that_greedy_misses(captioner):
    images = np.concatenate([tiny.FOG[:1], IMAGES[:7]])
    greedy, beam = captioner.generate(images), with_sampler("beam").generate(images)
    assert greedy[0] in ("a red", "a green", "a blue")
    assert beam == ["go to", *CAPTIONS[:7]]
    assert (captioner.score(images, beam) >= captioner.score(images, greedy)).all()


@pytest.mark.parametrize("method", ["generate", "sample"])
def test_samples_follow_the_scores_and_the_seed(captioner, method):
    speaker, images = with_sampler("random"), tiny.FOG[:1].repeat(1024, axis=0)

    def draw(seed):
        if method == "sample":
            return speaker.sample(images, np.random.default_rng(seed))
        return speaker.generate(images, seed=seed)

    said, options = draw(0), sorted(set(tiny.FOG_CAPTIONS))
    shares = [collections.Counter(said)[option] / len(said) for option in options]
    np.testing.assert_allclose(shares, np.exp(captioner.score(images[:4], options)), atol=0.06)
    assert said == draw(0) != draw(1)
    assert said[:256] != said[256:512]


@pytest.mark.parametrize("sampler", ["top_k", "top_p"])
def test_truncated_samplers_vary_only_where_the_model_is_unsure(sampler):
    said = with_sampler(sampler).generate([*IMAGES, *tiny.FOG])
    assert said[:8] == CAPTIONS
    assert len(set(said[8:])) > 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.generate(IMAGES / 255), "uint8"),
        (lambda c: c.generate(IMAGES, max_length=0), "at least 1"),
        (lambda c: c.score(IMAGES, CAPTIONS[:2]), "8 images but 2 captions"),
        (lambda c: c.score(IMAGES[:1], "a ball"), "list of captions"),
        (lambda c: c.compile(sampler="bean"), "Did you mean 'beam'"),
        (lambda c: c.fit(CAPTIONS), "needs images and captions"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(tiny.model("Captioner"))


def test_a_sampler_s_own_options_are_used():
    import keras_hub

    def drawn(**options):
        captioner.compile(sampler=keras_hub.samplers.TopKSampler(**options))
        return captioner.generate(tiny.FOG)

    captioner = tiny.model("Captioner")
    captioner.set_weights(tiny.trained("Captioner").get_weights())
    assert drawn(seed=1) != drawn(seed=2) == captioner.generate(tiny.FOG, seed=2)
    assert "go to" in drawn(seed=1) and "go to" not in drawn(seed=1, temperature=1e-3)
    samplers = keras_hub.samplers
    for sampler, cause in [
        (samplers.ContrastiveSampler(), "cannot use a ContrastiveSampler"),
        (samplers.BeamSampler(return_all_beams=True), "return_all_beams"),
        (samplers.TopKSampler(k=9999), "k=9999"),
        (samplers.TopKSampler, "must be a name or a keras-hub sampler"),
    ]:
        with pytest.raises(ValueError, match=cause):
            captioner.compile(sampler=sampler)


def test_a_caption_that_fills_every_place_can_be_scored_and_a_longer_one_is_refused():
    captioner, images = tiny.trained("Captioner"), tiny.FOG[:1]
    assert np.isfinite(captioner.score(images, ["go to a red ball"])).all()
    with pytest.raises(ValueError, match="too long"):
        captioner.score(images, ["go to a red red ball"])
