from itertools import islice

import numpy as np

from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import VIEWS_PER_HOUSE, shows
from keras_intraspeech.experience.variety import STRANGERS, house_with_strangers, varied_frames
from keras_intraspeech.worlds.toyhouse import FURNITURE, GOALS, HELD_OUT, KINDS

SEEDS = world_seeds("train", "frames")


def strangers(frames):
    return {thing["kind"] for frame in frames for thing in frame.objects} - {*KINDS, *FURNITURE}


def test_each_seed_has_strangers_of_its_own():
    first, again, other = (set(house_with_strangers(seed).setting.extra) for seed in (0, 0, 1))
    assert first == again and len(first) == STRANGERS and not first & other


def test_no_task_is_drawn_about_a_stranger():
    env, met = house_with_strangers(0, rooms=2), set()
    for seed, task in enumerate(GOALS * 2):
        _, first = env.reset(seed=seed, options={"task": task})
        met |= {thing["kind"] for thing in first["objects"]}
        for info in (first, env.instruct()[1]):
            assert not {info["target"], info["destination"]} & {*env.setting.extra, *HELD_OUT}
    assert met >= set(env.setting.extra)


def test_unlabeled_views_are_all_kept_and_the_strangers_keep_changing():
    frames = list(varied_frames(SEEDS[:65]))
    assert len(frames) == 65 * VIEWS_PER_HOUSE
    assert any(shows(frame, HELD_OUT) for frame in frames)
    assert not any(frame.caption for frame in frames)
    assert len(strangers(frames)) > 5 * STRANGERS
    assert {len({thing["room"] for thing in frame.objects}) for frame in frames} == {1, 2}
    for frame, again in zip(frames, islice(varied_frames(SEEDS), 8), strict=False):
        np.testing.assert_array_equal(frame.image, again.image)


def test_captioned_views_show_no_held_out_toy_and_name_no_stranger():
    frames = list(varied_frames(SEEDS[:30], ["ball"], captions=True))
    unnamed = strangers(frames)
    assert sum(shows(frame, unnamed, 50) for frame in frames) > 10
    assert any(shows(frame, HELD_OUT) for frame in frames)
    for frame in frames:
        assert frame.caption and not shows(frame, ["ball"])
        assert not set(frame.caption.split()) & {*unnamed, "ball"}
