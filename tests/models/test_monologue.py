"""What the shipped stepwise agent makes of an order, and what it says."""

import gymnasium
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.experience.play import play_alone, until_it_ends
from keras_intraspeech.models.agent.monologue import Monologue
from keras_intraspeech.recipes.scoring import score_agent
from keras_intraspeech.worlds.toyhouse import MOVES, TASKS, ToyhouseEnv


@pytest.fixture(scope="module")
def agent():
    return kis.Agent.from_preset("agent_toyhouse")


@pytest.fixture(scope="module")
def image():
    return ToyhouseEnv().reset(seed=1)[0]["image"]


@pytest.mark.parametrize(
    ("earlier", "text", "steps"),
    [
        ("", "Go to the bus, then pick up the duck", "go to bus, lift duck"),
        ("", "Don't touch the duck, pick up the ball", "lift ball"),
        ("", "on the bed, put the dukc", "lift duck, put on bed"),
        ("", "could you grab me that teddy bear", "lift teddy, hand to person"),
        ("", "HOW MANY TEDDIES", "count teddy"),
        ("", "is the drum blue?", "color of drum is blue"),
        ("lift red ball", "not that one", "lift not red ball"),
        ("lift red ball", "put it on the table", "lift red ball, put on table"),
    ],
)
def test_an_order_is_restated(agent, earlier, text, steps):
    assert Monologue(agent).restate([text], [[earlier] * bool(earlier)]) == [steps.split(", ")]


@pytest.mark.parametrize("text", ["Lift the Zorp.", "lift the drum and put it on the zorp"])
def test_an_unknown_word_is_named_and_nothing_is_touched(agent, image, text):
    state, actions = agent.initial_state(1), []
    for _ in range(3):
        (action,), state = agent.act([{"image": image, "text": text}], state)
        actions.append(action)
    assert actions[0]["text"] == "i do not know the word zorp"
    assert {MOVES[action["move"]] for action in actions} == {"stop"}


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("lift the table", "i cannot do that with the table"),
        ("lift the brown ball", "i do not know the word brown"),
        ("what colour is it?", "i do not understand that order"),
    ],
)
def test_a_refusal_gives_its_true_reason(agent, text, reply):
    assert Monologue(agent).restate([text], [[]]) == [reply]


def test_too_long_an_order_is_refused(agent, image):
    with pytest.raises(ValueError, match="too long: it has 48 words"):
        agent.act([{"image": image, "text": "go " * 48}], agent.initial_state(1))


def test_rows_do_not_affect_each_other_or_the_state_given(agent, image):
    seen = [{"image": image, "text": text} for text in ("lift the zorp", "find the drum", "")]
    together, state = agent.act(seen, blank := agent.initial_state(3), details=True)
    (alone,), own = agent.act(seen[1:2], agent.initial_state(1), details=True)
    assert not blank.any() and (alone["step"], together[2]["step"]) == ("go to drum", "")
    np.testing.assert_allclose(together[1]["logits"], alone["logits"], atol=0.05)
    np.testing.assert_allclose(state[1], own[0], atol=0.05)
    predicted = agent.predict({"images": [image], "captions": ["find the drum"]})
    np.testing.assert_allclose(predicted[0], alone["logits"], atol=0.05)


def test_it_says_when_a_search_finds_none(agent):
    env, states = ToyhouseEnv(1), [agent.initial_state(1)]
    env.reset(seed=3, options={"task": "free"})
    absent = next(kind for kind in env.setting.known if not env.world.find(kind))

    def act(observation):
        (action,), states[0] = agent.act([observation], states[0])
        return action

    observation, _ = env.instruct("free", instruction=f"lift the {absent}")
    end = play_alone(until_it_ends(env, observation, lambda action: action["text"] != ""), act)
    assert (end.action["text"], end.info["held"]) == (f"i cannot find the {absent}", None)


def test_plain_demonstrations_are_cut_into_its_steps(agent):
    options = {"task": "put_on", "target": "duck", "destination": "table"}
    episodes = kis.record_episodes(
        gymnasium.make("intraspeech/Toyhouse-v0"), None, 1, options=options
    )
    narrated = kis.AgentTrainer(agent).narrate(episodes)
    steps = agent.preprocessor.tokenizer.decode(narrated.instructions)
    assert list(dict.fromkeys(steps)) == ["lift duck", "put on table"]
    assert len(narrated.lengths) == 2


@pytest.mark.parametrize(
    ("task", "steps"),
    dict(
        go="go to drum",
        lift="lift drum",
        put_on="lift drum, put on {}",
        put_near="lift drum, put near {}",
        hand_me="lift drum, hand to person",
        take_to_room="lift drum, put in {}",
        ask_color="color of drum",
        ask_where="place of drum",
        ask_exists="any drum",
        ask_count="count drum",
    ).items(),
)
def test_every_wording_of_a_task_is_understood(agent, task, steps):
    second = "kitchen" if task == "take_to_room" else "ball"
    texts = [w.format("drum", second) for w in TASKS[task].wordings + TASKS[task].held_out_wordings]
    plans = dict(zip(texts, Monologue(agent).restate(texts, [[]] * len(texts)), strict=True))
    assert plans == dict.fromkeys(texts, steps.format(second).split(", "))


def test_a_toy_that_training_only_ever_passed_by_is_not_passed_by(agent):
    scores = score_agent(agent, ToyhouseEnv(), ["go"], ["teddy"], 64, "validation")
    assert scores["go", "teddy"].success_rate >= 0.9
