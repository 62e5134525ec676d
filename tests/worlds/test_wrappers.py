import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from keras_intraspeech.worlds.toyhouse import GOALS
from keras_intraspeech.worlds.wrappers import PADDING, UNKNOWN, TokensAndDiscreteActions


@pytest.fixture
def env():
    return TokensAndDiscreteActions(gymnasium.make("intraspeech/Toyhouse-v0"))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_check_env(env):
    check_env(env)


def test_tokens_spell_the_instruction(env):
    observation, _ = env.reset(seed=0, options={"instruction": "Lift the DRUM, matey!"})
    tokens = observation["tokens"].tolist()
    assert [env.words[token] for token in tokens[:3]] == ["lift", "the", "drum"]
    assert tokens[3:] == [UNKNOWN] + [PADDING] * 12


@pytest.mark.parametrize("task", GOALS)
def test_discrete_actions_can_win(env, task):
    for seed in range(10):
        observation, _ = env.reset(seed=seed, options={"task": task})
        assert UNKNOWN not in observation["tokens"]
        terminated = truncated = False
        while not (terminated or truncated):
            _, reward, terminated, truncated, _ = env.step(env.expert_action())
        assert reward == 1.0


def test_bad_input(env):
    with pytest.raises(ValueError, match="17 words"):
        env.reset(options={"instruction": "go " * 17})
    with pytest.raises(ValueError, match="integer from 0 to 29"):
        env.step(30)
