from itertools import islice

import gymnasium
import keras
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import keras_intraspeech as kis
from keras_intraspeech.experience.gridcraft_programs import WORDS, missions
from keras_intraspeech.experience.gridcraft_runs import HISTORY_DIM, Practice
from keras_intraspeech.layers.grid import READERS
from keras_intraspeech.models import EndToEndAgent, EndToEndBackbone, ProgramAgentBackbone
from keras_intraspeech.recipes.program_agent import QueryBatches, labeled_queries
from keras_intraspeech.training import PerceptionTrainer
from keras_intraspeech.worlds.gridcraft import Worlds
from tests import tiny

SLOW = pytest.mark.slow
SMALL = dict(hidden_dim=32, num_layers=2, condition_dim=16, cell_dim=8, num_heads=1)


def small_agent(**sizes):
    keras.utils.set_random_seed(0)
    return kis.ProgramAgent(ProgramAgentBackbone(**SMALL | sizes))


class Bandit:
    """Pays `prize` for the action that the goal's first number names."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, prize):
        self.prize, self.rng = prize, np.random.default_rng(0)
        self.state = Worlds.draw(self.rng, 64).observe()

    def reset(self, seed=None):
        self.goal = self.rng.integers(4, size=(64, 4), dtype=np.int32)
        return {**self.state, "goal": self.goal}, {}

    def step(self, actions):
        rewards, ends = self.prize * (actions == self.goal[:, 0]), np.ones(64, bool)
        return self.reset()[0], rewards, ends, ~ends, {}


@pytest.mark.parametrize(
    ("conditioning", "prize"),
    [
        ("modulation", 1),
        pytest.param("concatenation", 1, marks=SLOW),
        pytest.param("modulation", 0, marks=SLOW),
    ],
)
def test_the_policy_learns_from_reward_and_not_without_it(conditioning, prize):
    agent, bandit = small_agent(conditioning=conditioning), Bandit(prize)
    perception = agent.backbone.perception.get_weights()
    trainer = kis.A2CTrainer(agent, horizon=1)
    trainer.compile(keras.optimizers.AdamW(0.01))
    trainer.fit(bandit, steps_per_epoch=150, verbose=0)
    seen, _ = bandit.reset()
    right = np.mean(agent.act(seen) == seen["goal"][:, 0])
    assert right > 0.9 if prize else right < 0.5
    np.testing.assert_equal(agent.backbone.perception.get_weights(), perception)


@pytest.mark.parametrize(("is_cut", "worth"), [(True, 2), pytest.param(False, 1, marks=SLOW)])
def test_an_episode_that_runs_out_of_time_is_worth_what_would_have_followed(is_cut, worth):
    class Wage(Bandit):
        def step(self, actions):
            seen, ends = self.reset()[0], np.ones(64, bool)
            last = [{key: rows[i] for key, rows in seen.items()} for i in range(64)]
            return seen, np.ones(64), ends ^ is_cut, ends & is_cut, {"final_obs": last}

    agent, wage = small_agent(), Wage(1)
    trainer = kis.A2CTrainer(agent, horizon=1, discount=0.5)
    trainer.compile(keras.optimizers.Adam(0.01))
    trainer.fit(wage, steps_per_epoch=80, verbose=0)
    assert agent.values(wage.reset()[0]).mean() == pytest.approx(worth, abs=0.2)


def test_a_gridcraft_agent_has_the_habits_of_the_others(tmp_path):
    agent, data = small_agent(), labeled_queries(np.random.default_rng(1), 10)
    answers, policy = data.pop("answer"), agent.backbone.policy.get_weights()
    options = dict(validation_split=0.5, sample_weight=np.ones(10), run_dir=tmp_path, verbose=0)
    history = agent.fit(data, answers, batch_size=5, **options).history
    last = {key: rows[5:] for key, rows in data.items()}
    assert history["val_loss"] == pytest.approx([agent.evaluate(last, answers[5:], 2, 0)], 1e-4)
    assert not tiny.changed(policy, agent.backbone.policy.get_weights())
    assert agent.predict(data, verbose=0).shape == (10, 2)


@pytest.mark.slow
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    def trained(folder, **options):
        mode, agent = {"autoreset_mode": "SameStep"}, small_agent()
        envs = gymnasium.make_vec("intraspeech/Gridcraft-v0", 8, vector_kwargs=mode)
        schedule = dict(epochs=2, steps_per_epoch=3, verbose=0, run_dir=tmp_path / folder)
        history = kis.A2CTrainer(agent, horizon=4).fit(envs, **schedule, **options)
        return history.finished, np.concatenate([w.ravel() for w in agent.get_weights()])

    (_, whole), (finished, half) = trained("a"), trained("b", max_minutes=0)
    assert not finished and not np.allclose(half, whole)
    np.testing.assert_allclose(trained("b")[1], whole, atol=1e-5)


def test_an_environment_that_resets_a_step_late_is_refused():
    with pytest.raises(ValueError, match="SameStep"):
        kis.A2CTrainer(small_agent()).fit(gymnasium.make_vec("intraspeech/Gridcraft-v0", 2))


@pytest.mark.parametrize("reader", tiny.quick_first(READERS))
def test_an_end_to_end_agent_trains_reads_its_program_and_is_saved(reader, tmp_path):
    practice = Practice(list(islice(missions("train"), 8)), 1, 8, "program", shaping=0.1)
    agent = EndToEndAgent(EndToEndBackbone(len(WORDS["program"]), HISTORY_DIM, reader, 8, **SMALL))
    kis.A2CTrainer(agent, horizon=2).fit(practice, steps_per_epoch=3, verbose=0)
    agent.save_to_preset(tmp_path)
    seen, loaded = practice.reset(seed=0)[0], EndToEndAgent.from_preset(tmp_path)
    logits = agent.policy_for(seen)(seen)
    padded = seen | {
        "tokens": np.pad(seen["tokens"], ((0, 0), (0, 5))),
        "parents": np.pad(seen["parents"], ((0, 0), (0, 5)), constant_values=-1),
    }
    other = seen | {key: np.roll(seen[key], 1, 0) for key in ("tokens", "parents")}
    np.testing.assert_allclose(loaded.policy_for(padded)(padded), logits, atol=1e-6)
    assert not np.allclose(agent.policy_for(other)(other), logits, atol=1e-6)


@pytest.mark.slow
def test_perception_learns_with_its_trainer_and_with_fit(tmp_path):
    unseen = labeled_queries(np.random.default_rng(0), 1000)
    data = labeled_queries(np.random.default_rng(1), 40_000)
    answers, first, second = data.pop("answer"), small_agent(), small_agent()
    PerceptionTrainer(first).fit(QueryBatches(steps_per_epoch=400), verbose=0)
    second.fit(data, answers, batch_size=100, verbose=0)
    second.save(tmp_path / "agent.keras")
    for agent in (first, keras.saving.load_model(tmp_path / "agent.keras")):
        assert np.mean(agent.perceive(unseen) == unseen["answer"]) > 0.7
