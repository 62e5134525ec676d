import copy

import numpy as np
import pytest

import keras_intraspeech as kis
from tests import tiny

OBSERVATIONS = [tiny.Doors().reset(seed=seed)[0] for seed in range(4)]


@pytest.fixture(scope="module")
def agent():
    return tiny.trained("Agent")


@pytest.mark.parametrize("task", ["go", "ask"])
def test_its_own_fit_clones_moves_and_words(agent, task):
    assert kis.evaluate(agent, tiny.Doors(), 8, options={"task": task}).success_rate == 1


def test_its_loss_is_a_mean_over_real_steps():
    learner = tiny.model("Agent")
    learner.compile("sgd")
    long, other = tiny.demonstrations(2)
    short = {"steps": other["steps"][:1]}
    both = learner.evaluate([long, short], verbose=0)
    longs, shorts = learner.evaluate([long], verbose=0), learner.evaluate([short], verbose=0)
    assert both == pytest.approx((2 * longs + shorts) / 3, rel=1e-5)


def test_acting_is_repeatable_and_leaves_its_inputs_alone(agent):
    observations, state = copy.deepcopy(OBSERVATIONS), agent.initial_state(4)
    first, after = agent.act(observations, state)
    second, again = agent.act(observations, state)
    assert first == second == [{"move": 2, "text": ""}] * 4
    assert type(first[0]["move"]) is int
    np.testing.assert_equal([again, observations, state], [after, OBSERVATIONS, 0 * after])
    assert after.any()


def test_an_episode_does_not_depend_on_the_others_in_its_batch(agent):
    together, states = agent.act(OBSERVATIONS, agent.initial_state(4), details=True)
    pair, state = agent.act(OBSERVATIONS[:1:-1], agent.initial_state(2), details=True)
    np.testing.assert_allclose(pair[0]["logits"], together[3]["logits"], atol=1e-4)
    np.testing.assert_allclose(state[0], states[3], atol=1e-5)
    assert pair[0]["inner_speech"] == together[3]["inner_speech"]
    assert pair[0]["text"] == ""


def test_images_of_another_size_are_resized(agent):
    large = [{**o, "image": o["image"].repeat(9, axis=0)} for o in OBSERVATIONS]
    states = [agent.act(seen, agent.initial_state(4))[1] for seen in (OBSERVATIONS, large)]
    np.testing.assert_allclose(*states, atol=1e-5)


def test_no_observations_give_no_actions(agent):
    actions, state = agent.act([], agent.initial_state(0))
    assert (actions, len(state)) == ([], 0)


@pytest.mark.parametrize(
    ("observations", "rows", "message"),
    [
        (OBSERVATIONS[0], 1, r"pass \[observation\]"),
        ([{"image": OBSERVATIONS[0]["image"]}], 1, '"image" and "text"'),
        (OBSERVATIONS, 3, r"initial_state\(4\)"),
        ([{**OBSERVATIONS[0], "text": None}], 1, "must be a string"),
    ],
)
def test_bad_observations_are_named(agent, observations, rows, message):
    with pytest.raises(ValueError, match=message):
        agent.act(observations, agent.initial_state(rows))
