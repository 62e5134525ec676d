import json

import gymnasium
import numpy as np
import pytest

import keras_intraspeech as kis
import keras_intraspeech.worlds  # noqa: F401
from tests import tiny


class Countdown(gymnasium.Env):
    """Lasts 1 to 5 steps. The last move wins if it is the number of steps before it."""

    action_space = gymnasium.spaces.Discrete(5)

    def __init__(self):
        self.info = {}

    def reset(self, *, seed=None, options=None):
        self.number, self.steps, self.options = seed, 0, options or {}
        return {"image": None, "text": ""}, {}

    def step(self, action):
        reward, self.steps = float(action == self.steps), self.steps + 1
        self.info["number"] = self.number
        if "every" in self.options:
            self.info["success"] = np.bool_(self.number % self.options["every"] == 0)
        ends, is_cut = self.steps > self.number % 5, self.number % 2 == 1
        return {"image": None, "text": ""}, reward, ends and not is_cut, ends and is_cut, self.info


class Counter:
    def initial_state(self, count):
        return np.zeros((count, 1), int)

    def act(self, observations, state):
        assert len(observations) == len(state)
        return [{"move": row[0], "text": ""} for row in state], state + 1


@pytest.mark.parametrize("count", [1, 7, 200])
def test_each_episode_is_played_once_with_a_memory_of_its_own(count):
    env, heard = Countdown(), []
    result = kis.evaluate(Counter(), env, count, first_seed=10, on_episode=heard.append)
    expected = [(seed, True, 1 + seed % 5, {"number": seed}) for seed in range(10, 10 + count)]
    assert result.episodes == sorted(heard) == expected
    assert env.info == {}


def test_the_environments_verdict_beats_the_reward():
    result = kis.evaluate(Counter(), Countdown(), 10, options={"every": 4})
    report = json.loads(json.dumps(result.as_dict()))
    assert report.pop("episodes") == [{"seed": n, "success": n in (0, 4, 8)} for n in range(10)]
    assert report == pytest.approx({"success_rate": 0.3, "low": 0.1078, "high": 0.6032}, abs=1e-4)


def test_an_agent_plays_toyhouse_from_pixels_and_text_alone():
    class Still(Counter):
        def act(self, observations, state):
            assert {tuple(sorted(seen)) for seen in observations} == {("image", "text")}
            return [{"move": 0, "text": "red"}] * len(state), state

    env = gymnasium.make("intraspeech/Toyhouse-v0")
    result = kis.evaluate(Still(), env, 100, options={"task": "ask_color", "target": "drum"})
    for outcome in result.episodes:
        (drum,) = [thing for thing in outcome.info["objects"] if thing["kind"] == "drum"]
        assert outcome.success == (drum["color"] == "red")
    assert 0 < result.success_rate < 0.5


def test_at_least_one_episode_is_needed():
    with pytest.raises(ValueError, match="at least 1"):
        kis.evaluate(Counter(), tiny.Doors(), 0)
