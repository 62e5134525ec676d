import keras
import numpy as np
import pytest

from tests import tiny
from tests.training.every import TRAINERS, assert_same, two_steps

IS_JAX = keras.backend.backend() == "jax"


@pytest.mark.parametrize(
    "name", tiny.quick_first(sorted(TRAINERS, key=lambda name: name != "dropout"))
)
def test_a_step_under_xla_agrees_with_one_without(name):
    assert_same(two_steps(name, jit_compile=not IS_JAX), two_steps(name))


def both_ways(name, call, **options):
    model, results = tiny.model(name), []
    model.set_weights(tiny.trained(name).get_weights())
    for xla in (False, True):
        model.compile(jit_compile=xla, **options)
        results.append(call(model))
        assert {function.xla for function in model.kept.functions.values()} == {xla}
    return results


@pytest.mark.parametrize("sampler", tiny.quick_first(["greedy", "beam"]))
def test_captions_agree(sampler):
    images, captions = tiny.pictures(4)
    assert both_ways("Captioner", lambda m: m.generate(images), sampler=sampler) == [captions] * 2


@pytest.mark.slow
def test_captions_drawn_with_the_same_noise_agree():
    plain, compiled = both_ways("Captioner", lambda m: m.sample(tiny.FOG, np.random.default_rng(0)))
    assert plain == compiled and len(set(plain)) > 2


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["random", "top_k", "top_p"])
def test_random_samplers_compile(sampler):
    for drawn in both_ways("Captioner", lambda m: m.generate(tiny.FOG), sampler=sampler):
        assert len(set(drawn) & set(tiny.FOG_CAPTIONS)) > 2


@pytest.mark.slow
def test_images_agree():
    plain, compiled = both_ways("ImageTransformer", lambda m: m.generate(["a red ball"] * 4))
    np.testing.assert_allclose(plain.astype(int), compiled, atol=1)


@pytest.mark.slow
def test_actions_and_inner_speech_agree():
    seen = [tiny.Doors().reset(seed=seed)[0] for seed in range(4)]
    plain, compiled = both_ways("Agent", lambda m: m.act(seen, m.initial_state(4), details=True))
    assert [a["inner_speech"] for a in plain[0]] == [a["inner_speech"] for a in compiled[0]]
    np.testing.assert_allclose(plain[1], compiled[1], atol=1e-5)
