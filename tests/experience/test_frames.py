from itertools import islice

import numpy as np
import pytest

from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import (
    captioned_frames,
    close_ups,
    frames_showing,
    stack,
    unlabeled_frames,
)
from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv

SEEDS = world_seeds("train", "captions")
ORB = {"shape": "sphere", "center": [0, 0.5, 0], "size": [1, 1, 1], "color": "main"}
UNFAMILIAR = {*HELD_OUT, "orb"}


@pytest.fixture(scope="module")
def env():
    return ToyhouseEnv(extra_objects=[{"name": "orb", "parts": [ORB]}])


def shown(frame):
    return {thing["kind"] for thing in frame.objects if thing["pixels"]}


def test_unlabeled_frames_show_unfamiliar_kinds_in_passing(env):
    frames = list(islice(unlabeled_frames(env, SEEDS), 300))
    assert UNFAMILIAR <= set().union(*map(shown, frames))
    assert {frame.caption for frame in frames} == {""}


def test_held_out_toys_can_be_made_rare():
    def counts(share):
        env = ToyhouseEnv(held_out_share=share)
        houses = [env.reset(seed=seed, options={"task": "free"})[1] for seed in range(300)]
        return sum(toy["kind"] in HELD_OUT for house in houses for toy in house["objects"])

    assert counts(0) == 0
    assert counts(1 / 3) == pytest.approx(counts(1) / 3, rel=0.3)
    _, info = ToyhouseEnv(held_out_share=0).reset(options={"task": "lift", "target": "drum"})
    assert set(HELD_OUT) <= {toy["kind"] for toy in info["objects"]}
    with pytest.raises(ValueError, match="held_out_share must"):
        ToyhouseEnv(held_out_share=4)


def test_captioned_frames_neither_show_nor_name_them(env):
    frames = list(islice(captioned_frames(env, SEEDS), 300))
    assert len(frames) == 300
    for frame in frames:
        assert frame.caption
        assert not UNFAMILIAR & {*shown(frame), *frame.caption.split()}


@pytest.mark.parametrize("kind", sorted(UNFAMILIAR))
def test_a_new_words_frames_show_and_name_it_and_no_other(env, kind):
    frames = list(islice(frames_showing(env, kind, SEEDS), 20))
    assert len(frames) == 20
    for frame in frames:
        assert UNFAMILIAR & shown(frame) == UNFAMILIAR & set(frame.caption.split()) == {kind}


def test_the_seeds_decide_the_frames(env):
    first, again = (stack(captioned_frames(env, SEEDS), 10) for _ in range(2))
    np.testing.assert_equal(first, again)
    assert (first[0].shape, first[0].dtype) == ((10, 72, 96, 3), np.uint8)
    assert first[1] != stack(captioned_frames(env, world_seeds("validation", "captions")), 10)[1]


def test_stack_stops_with_its_frames(env):
    frames = list(islice(captioned_frames(env, SEEDS), 3))
    images, captions = stack(frames, 50)
    np.testing.assert_array_equal(images, [frame.image for frame in frames])
    assert captions == [frame.caption for frame in frames]


def test_close_ups_name_a_large_toy_and_show_nothing_unfamiliar(env):
    frames = list(islice(close_ups(env, SEEDS), 200))
    largest = []
    for frame in frames:
        words = set(frame.caption.split())
        assert not UNFAMILIAR & {*shown(frame), *words}
        largest.append(max(thing["pixels"] for thing in frame.objects if thing["kind"] in words))
    assert min(largest) >= 120 and np.median(largest) > 250
    again = stack(close_ups(env, SEEDS), 200)
    assert again[1] == [frame.caption for frame in frames]
