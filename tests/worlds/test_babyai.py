import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from keras_intraspeech.worlds.babyai import HELD_OUT, MOVES, TASKS, WORDS, BabyAIEnv

LEFT, RIGHT, FORWARD, PICKUP = map(MOVES.index, ("left", "right", "forward", "pickup"))


@pytest.fixture(scope="module")
def env():
    return BabyAIEnv()


def finish(env, moves=()):
    """Makes some moves, and then the bot's. Returns the last reward and info."""
    moves = list(moves)
    while True:
        move = moves.pop(0) if moves else env.expert_action()
        _, reward, terminated, truncated, info = env.step(move)
        if terminated or truncated:
            return reward, info


def test_it_is_a_gymnasium_environment(capsys):
    check_env(gymnasium.make("intraspeech/BabyAI-v0").unwrapped)
    assert capsys.readouterr().out == ""


def test_it_renders_the_whole_room_on_request(env):
    made = gymnasium.make("intraspeech/BabyAI-v0", render_mode="rgb_array")
    for task in TASKS:
        made.reset(seed=0, options={"task": task})
        before = made.render()
        assert (before.shape, before.dtype) == ((224, 224, 3), np.uint8)
    made.step(LEFT)
    assert (made.render() != before).any()
    env.reset(seed=0)
    assert env.render() is None
    with pytest.raises(ValueError, match="rgb_array"):
        BabyAIEnv(render_mode="rgb")


@pytest.mark.parametrize("task", TASKS)
def test_frames_missions_and_rewards_are_minigrids_own(env, task):
    from minigrid.wrappers import RGBImgPartialObsWrapper

    theirs = RGBImgPartialObsWrapper(gymnasium.make(f"BabyAI-{task}-v0"))
    ours, info = env.reset(seed=3, options={"task": task})
    seen, terminated = theirs.reset(seed=info["level_seed"])[0], False
    while not terminated:
        assert ours.keys() == {"image", "text"} and ours["text"] == seen["mission"]
        np.testing.assert_array_equal(ours["image"], seen["image"], strict=True)
        seen, reward, *_ = theirs.step(move := env.expert_action())
        ours, our_reward, terminated, _, info = env.step(move)
        assert our_reward == reward
    assert info["success"]


def test_going_counts_only_within_half_again_the_bots_steps(env):
    verdicts = set()
    for seed in range(40):
        env.reset(seed=seed, options={"task": "GoToLocal"})
        bot = copy.deepcopy(env)
        finish(bot)
        reward, info = finish(env, [LEFT, RIGHT] * (1 + seed % 2))
        assert reward > 0
        assert info["success"] == (2 * env.level.step_count <= 3 * bot.level.step_count)
        verdicts.add(info["success"])
    assert verdicts == {True, False}


def test_the_first_object_picked_up_decides(env):
    rng, verdicts = np.random.default_rng(0), set()
    for seed in range(20):
        env.reset(seed=seed, options={"task": "PickupDist"})
        _, info = finish(env, [env.random_action(rng) for _ in range(49)])
        if (held := env.level.carrying) is not None:
            assert info["success"] == (held in env.level.instrs.desc.obj_set)
            assert env.concerns_held_out or held.color not in HELD_OUT
            verdicts.add(info["success"])
    assert verdicts == {True, False}


def test_a_held_out_colour_is_named_only_on_request_and_then_beside_the_other(env):
    for seed in range(30):
        assert not {*env.reset(seed=seed)[0]["text"].split()} & {*HELD_OUT}
        assert "purple" in env.reset(seed=seed, options={"target": "Purple"})[0]["text"]
        assert {cell.color for cell in env.level.grid.grid if cell} >= {*HELD_OUT}


def test_captions_name_only_what_is_in_view(env):
    rng = np.random.default_rng(0)
    for seed in range(40):
        mission = env.reset(seed=seed)[0]["text"]
        caption = env.caption(rng)
        assert {*f"{mission} {caption}".split()} <= {*WORDS}
        shown = [f"a {color} {kind}" for color, kind in env.in_view()] or ["nothing"]
        assert {*caption.split(" and ")} <= {*shown}


@pytest.mark.parametrize(
    "options, message",
    [
        ({"task": "gotolocl"}, "Did you mean 'GoToLocal'"),
        ({"target": "ball"}, "Unknown target"),
        ({"rooms": 2}, "Unknown option"),
        ({"target": "purple", "present": ["red", "blue", "grey"]}, "four colours"),
    ],
)
def test_bad_options(env, options, message):
    with pytest.raises(ValueError, match=message):
        env.reset(options=options)
