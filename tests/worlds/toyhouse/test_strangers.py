import numpy as np

from keras_intraspeech.worlds.toyhouse import KINDS, ToyhouseEnv, vocabulary
from keras_intraspeech.worlds.toyhouse.strangers import random_toys


def toys(seed, count):
    return random_toys(np.random.default_rng(seed), count)


def test_the_generator_decides_and_no_two_are_alike():
    assert toys(0, 5) == toys(0, 5)
    many = toys(0, 100) + toys(1, 100)
    assert len({toy.name for toy in many}) == len({toy.parts for toy in many}) == 200
    assert not {toy.name for toy in many} & {*KINDS, *vocabulary()}


def test_each_has_a_colour_and_stands_on_the_floor_within_the_limits_of_a_users_toy():
    for toy in toys(0, 300):
        assert toy.has_main_color
        centers, sizes = (
            np.array([getattr(p, key) for p in toy.parts]) for key in ("center", "size")
        )
        low, high = (centers - sizes / 2).min(axis=0), (centers + sizes / 2).max(axis=0)
        assert abs(low[1]) < 0.02 and 0.5 < high[1] <= 1.5
        assert (np.abs([low[::2], high[::2]]) <= 1).all()


def test_each_can_be_seen_and_lifted():
    strangers = toys(0, 8)
    env = ToyhouseEnv(extra_objects=strangers)
    for seed, toy in enumerate(strangers):
        env.reset(seed=seed, options={"task": "lift", "target": toy.name})
        terminated = truncated = False
        while not (terminated or truncated):
            *_, terminated, truncated, info = env.step(env.expert_action())
        assert info["success"]
