import json

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation, TransformReward
from minigrid.wrappers import ActionBonus, PositionBonus, RGBImgPartialObsWrapper

import keras_intraspeech as kis
import keras_intraspeech.worlds  # noqa: F401
from keras_intraspeech.worlds.toyhouse import FURNITURE, KINDS, ROOM_NAMES, TASKS
from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS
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
        seen = {"image": None, "text": ""}
        return seen, reward * ends, ends and not is_cut, ends and is_cut, self.info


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


class Scripted(gymnasium.Env):
    """Gives the rewards that it was made with, and then its last info."""

    action_space = gymnasium.spaces.Discrete(5)

    def __init__(self, rewards, **info):
        self.rewards, self.info = rewards, info

    def reset(self, *, seed=None, options=None):
        self.left = list(self.rewards)
        return {}, {}

    def step(self, action):
        reward = self.left.pop(0)
        return {}, reward, not self.left, False, {} if self.left else self.info


@pytest.mark.parametrize(
    ("env", "rate"),
    [
        (Scripted([0, 0, 0.3]), 1),
        (Scripted([0, 0, 0]), 0),
        (Scripted([-0.1, -0.1, 1]), 1),
        (Scripted([-0.1, -0.1, -1]), 0),
        (Scripted([1, 1, 1], success=False), 0),
        (Scripted([1, 1, 1], is_success=np.float32(0)), 0),
        (Scripted([-1, -1, -1], success=1), 1),
    ],
)
def test_success_is_read_where_it_is_plain(env, rate):
    assert kis.evaluate(Counter(), env, 3).success_rate == rate


@pytest.mark.parametrize(
    "env",
    [
        Scripted([0.1, 0, 0.1]),
        Scripted([0, 1, 0]),
        Scripted([-1, -1, -1]),
        Scripted([-1, -1, 0]),
        Scripted([0], success="False"),
        Scripted([0], success=0.5),
        Scripted([0], success=np.array([True, False])),
    ],
)
def test_success_is_never_guessed(env):
    with pytest.raises(ValueError, match=r'set info\["success"\] to True or False'):
        kis.evaluate(Counter(), env, 3)


def minigrid(pixels=True, bonus=lambda env: env):
    env = gymnasium.make("BabyAI-GoToLocal-v0")
    env = bonus(RGBImgPartialObsWrapper(env) if pixels else env)
    return TransformObservation(env, lambda o: {"image": o["image"], "text": o["mission"]}, None)


@pytest.fixture(scope="module")
def agent():
    return kis.Agent.from_preset("agent_babyai")


def test_minigrids_own_levels_and_costly_steps_get_true_scores(agent):
    plain = kis.evaluate(agent, minigrid(), 8)
    costly = kis.evaluate(agent, TransformReward(minigrid(), lambda reward: reward - 0.01), 8)
    assert plain.episodes == costly.episodes and plain.success_rate > 0.7


@pytest.mark.parametrize(
    ("make_env", "message"),
    [
        (lambda: minigrid(bonus=ActionBonus), "rewards before an episode ends"),
        (lambda: minigrid(bonus=PositionBonus), "rewards before an episode ends"),
        (lambda: minigrid(pixels=False), "symbolic codes.*RGBImgPartialObsWrapper"),
        (lambda: gymnasium.make("BabyAI-GoToLocal-v0"), "'mission'.*TransformObservation"),
        (lambda: gymnasium.make("intraspeech/Toyhouse-v0"), "7 moves.*9: it is for another world"),
        (lambda: gymnasium.make("Pendulum-v1"), "needs a Discrete action space"),
        (lambda: gymnasium.make_vec("intraspeech/BabyAI-v0", 1), "not a vector"),
    ],
)
def test_an_environment_that_would_give_a_false_score_is_refused(agent, make_env, message):
    with pytest.raises(ValueError, match=message):
        kis.evaluate(agent, make_env(), 4)


@pytest.mark.parametrize("preset", ["agent_toyhouse_paper", "agent_toyhouse_silent"])
def test_a_shipped_agent_hears_every_wording_of_its_tasks_whole(preset):
    preprocessor = kis.Agent.from_preset(preset).preprocessor
    count = preprocessor.tokenizer.count
    longest = max((*KINDS, *FURNITURE, *ROOM_NAMES), key=count)
    for task in map(TASKS.get, DEFAULT_TASKS):
        for wording in (*task.wordings, *task.held_out_wordings):
            assert count(wording.format(longest, longest)) < preprocessor.sequence_length


def test_a_task_without_a_goal_and_a_name_for_an_agent_are_refused():
    env = gymnasium.make("intraspeech/Toyhouse-v0")
    with pytest.raises(ValueError, match="no goal"):
        kis.evaluate(Counter(), env, 1, options={"task": "free"})
    with pytest.raises(ValueError, match="from_preset"):
        kis.evaluate("agent_toyhouse", env, 1)


@pytest.mark.parametrize(
    ("make_env", "message"),
    [
        (lambda: minigrid(pixels=False), "symbolic codes"),
        (lambda: gymnasium.make("BabyAI-GoToLocal-v0"), "TransformObservation"),
        (lambda: TransformObservation(minigrid(), lambda o: {**o, "text": 7}, None), "a string"),
    ],
)
def test_what_no_agent_could_read_is_not_recorded(make_env, message):
    with pytest.raises(ValueError, match=message):
        kis.record_episodes(make_env(), lambda _: 0, 1)


def test_an_agents_actions_are_recorded_whatever_the_rewards(agent):
    def expert(seen):
        return agent.act([seen], agent.initial_state(1))[0][0]

    (episode,) = kis.record_episodes(minigrid(bonus=ActionBonus), expert, 1)
    assert all(step["reward"] > 0 for step in episode["steps"][:-1])
