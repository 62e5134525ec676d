import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.playground.tabs import house_with
from keras_intraspeech.playground.visitor import FIGURE_7, Conversation, recognise, shared
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


@pytest.mark.parametrize(
    ("text", "task"),
    [
        *zip(
            FIGURE_7,
            [
                "ask_color drum",
                "put_near drum guitar",
                "put_on drum table",
                "ask_where drum",
                "hand_me drum",
                "take_to_room drum bedroom",
                "put_on guitar drum",
            ],
            strict=True,
        ),
        ("HOW MANY TEDDIES are there", "ask_count teddy"),
        ("is the drum red", ""),
        ("lift the drum and the teddy", ""),
        ("put the drum under the table", ""),
        ("sing me a song", ""),
        ("the drum is my favourite thing in the world", ""),
    ],
)
def test_an_order_is_recognised(text, task):
    assert recognise(text, ToyhouseEnv()) == tuple(task.split())


@pytest.mark.slow
def test_the_agent_can_be_given_all_of_figure_7_in_turn():
    house, agent = Conversation(), shared(kis.Agent, "agent_toyhouse")
    verdicts = [list(house.obey(agent, order))[-1].success for order in FIGURE_7]
    assert None not in verdicts and sum(verdicts) >= 5, house.log


def test_a_visitors_move_ends_the_order():
    house = Conversation()
    shots = house.obey(shared(kis.Agent, "agent_toyhouse"), FIGURE_7[0])
    next(shots)
    house.move("turn_left")
    assert list(shots) == [] and len(house.log) == 1


class Curt:
    """An agent that refuses an order of more than four words."""

    def initial_state(self, count):
        return np.zeros((count, 1))

    def act(self, observations, state, **options):
        if len(observations[0]["text"].split()) > 4:
            raise ValueError("Too long.")
        return [{"move": 3, "text": "no", "inner_speech": "", "match_map": None}], state


@pytest.mark.parametrize(("text", "words"), [(FIGURE_7[1], "Too long"), ("?!", "Type an order")])
def test_an_order_that_cannot_be_heard_changes_nothing(text, words):
    house = Conversation()
    state = house.env.get_state()
    with pytest.raises(ValueError, match=words):
        next(house.obey(Curt(), text))
    assert (house.env.get_state(), house.log, house.order) == (state, [], "")


def test_an_agent_can_take_over_from_one_that_hears_longer_orders():
    house = Conversation()
    next(house.obey(shared(kis.Agent, "agent_toyhouse"), FIGURE_7[1]))
    house.look(Curt())
    assert (house.order, house.env.task.name) == ("", "free")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "line 1, column 2"),
        ("[]", "one toy"),
        ('"toys.json"', "object 1"),
        ("[" * 9999, "too deeply"),
    ],
)
def test_a_bad_toy_is_named(text, words):
    with pytest.raises(ValueError, match=words):
        house_with(text)
