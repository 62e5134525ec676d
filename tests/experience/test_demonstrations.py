import gymnasium
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.worlds.toyhouse import HELD_OUT


class Corridor(gymnasium.Env):
    """Move 1 walks on. It draws every frame into the same array."""

    def __init__(self):
        self.observation = {"image": np.zeros((1, 1, 3), np.uint8), "text": ""}

    def reset(self, *, seed=None, options=None):
        self.observation["image"][:], self.observation["text"] = 0, (options or {}).get("text", "")
        self.moves = 0
        return self.observation, {}

    def step(self, action):
        self.observation["image"] += action == 1
        self.moves += 1
        arrived = self.observation["image"].max() == 3
        return self.observation, float(arrived), arrived, self.moves == 50, {}


def column(episode, name):
    return [step[name] for step in episode["steps"]]


def test_steps_are_laid_out_as_in_rlds():
    (episode,) = kis.record_episodes(Corridor(), lambda _: 1, 1)
    assert [seen["image"].max() for seen in column(episode, "observation")] == [0, 1, 2, 3]
    assert column(episode, "reward")[:3] == [0, 0, 1]
    assert column(episode, "is_first") == [True, False, False, False]
    assert column(episode, "is_last") == column(episode, "is_terminal") == [False] * 3 + [True]


def test_an_episode_that_is_cut_off_is_not_terminal():
    (episode,) = kis.record_episodes(Corridor(), lambda _: 0, 1)
    assert column(episode, "is_last") == [False] * 50 + [True]
    assert not any(column(episode, "is_terminal"))


def test_options_take_turns_and_seeds_come_from_the_split():
    options = [{"text": "a"}, {"text": "b"}]
    episodes = kis.record_episodes(
        Corridor(), lambda _: 1, 3, options=options, split="validation", seed=2
    )
    assert [column(episode, "observation")[0]["text"] for episode in episodes] == ["a", "b", "a"]
    assert [e["episode_id"] for e in episodes] == list(world_seeds("validation", seed=2)[:3])


def test_noise_changes_the_path_but_not_the_labels():
    episodes = kis.record_episodes(Corridor(), lambda _: 1, 200, noise=0.25, noise_moves=[0])
    assert {action for episode in episodes for action in column(episode, "action")} == {1}
    assert np.mean([len(e["steps"]) - 1 for e in episodes]) == pytest.approx(3 / 0.75, abs=0.25)


def test_toyhouses_expert_succeeds_repeatably_and_never_hears_a_held_out_word():
    env = gymnasium.make("intraspeech/Toyhouse-v0")
    options = [{"task": task} for task in ("go", "lift", "ask_color")]
    episodes = kis.record_episodes(env, episodes=30, options=options)
    assert np.mean([sum(column(episode, "reward")) for episode in episodes]) > 0.9
    assert all(episode["episode_id"] in world_seeds("train") for episode in episodes)
    texts = [seen["text"] for episode in episodes for seen in column(episode, "observation")]
    assert not any(word in text for word in HELD_OUT for text in texts)
    np.testing.assert_equal(kis.record_episodes(env, episodes=3, options=options), episodes[:3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(episodes=0), "at least 1"),
        (dict(noise=0.1), "noise_moves"),
        (dict(noise=10, noise_moves=[0]), "from 0 to 1"),
        (dict(expert=None), "pass an expert"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        kis.record_episodes(Corridor(), **{"expert": lambda _: 1} | options)
