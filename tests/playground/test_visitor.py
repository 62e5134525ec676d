import pytest

import keras_intraspeech as kis
from keras_intraspeech.playground.conversation import FIGURE_7, Conversation
from keras_intraspeech.playground.visitor import AGENTS, shared


def orders(house, text, name="Ours"):
    agent, ours = (shared(kis.Agent, AGENTS[key]) for key in (name, "Ours"))
    return house.obey(agent, name, text, ours)


def verdict(house, text, name="Ours"):
    list(orders(house, text, name))
    return house.log[-1]


def test_the_agent_does_all_of_figure_7_in_the_opening_house():
    house = Conversation()
    assert [verdict(house, order)[0] for order in FIGURE_7] == ["✓"] * 7, house.log


def test_a_toy_in_hand_counts_for_the_next_agent_too():
    house = Conversation(rooms=1)
    assert verdict(house, "lift the drum").startswith("✓ Ours")
    assert verdict(house, "lift the drum", "The paper's").startswith("✓ The paper's")


def test_a_failure_says_what_happened():
    failure = verdict(house := Conversation(rooms=1), "lift the drum", "Silent")
    assert house.log[1] == "Taken to mean: lift drum."
    assert failure.startswith("✗ Silent failed: it ")


def test_a_visitors_move_ends_the_order():
    shots = orders(house := Conversation(), FIGURE_7[1])
    next(shots)
    house.move("turn_left")
    assert list(shots) == [] and house.log[2:] == ["Ours was stopped."]


@pytest.mark.parametrize(("text", "words"), [("go " * 50, "too long"), ("?!", "Type an order")])
def test_an_order_that_cannot_be_heard_changes_nothing(text, words):
    house = Conversation()
    state = house.env.get_state()
    with pytest.raises(ValueError, match=words):
        next(orders(house, text))
    assert (house.env.get_state(), house.log, house.order) == (state, [], "")
