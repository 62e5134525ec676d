from itertools import islice

from keras_intraspeech.data.hearing import hear, pieces_of
from keras_intraspeech.worlds.toyhouse import KINDS
from keras_intraspeech.worlds.toyhouse.orders import steps
from keras_intraspeech.worlds.toyhouse.orders.steps import Step
from keras_intraspeech.worlds.toyhouse.orders.wordings import SYNONYMS, random_orders

WRITTEN = {"put_on": ["Move the {color} {toy} (from the {support}) to the {place}."]}
ORDERS = list(islice(random_orders(0, WRITTEN), 3000))
_ALL = {word for order in ORDERS for word in pieces_of(order.text)}


def test_a_seed_decides_the_orders():
    assert ORDERS[:50] == list(islice(random_orders(0, WRITTEN), 50))
    assert ORDERS[:50] != list(islice(random_orders(1, WRITTEN), 50))


def test_no_order_holds_a_toy_that_could_be_held_out():
    said = {SYNONYMS.get(word, word) for order in ORDERS for word in pieces_of(order.text)}
    assert not said & {*KINDS}


def test_each_step_is_about_something_that_was_said():
    for order in ORDERS:
        assert not set("(){}[]<>|") & set(order.text)
        heard = {*" ".join(map(str, order.earlier)).split(), "", "person"}
        heard |= {word for word, _ in hear(order.text, order.names, _ALL, SYNONYMS)}
        for step in order.steps or ():
            assert {step.name, step.color, step.expected} <= heard, order


def test_every_verb_is_used_and_reads_back():
    meant = [step for order in ORDERS for step in order.steps or ()]
    assert {step.verb for step in meant} == {*steps.VERBS}
    assert all(Step.read(str(step)) == step for step in meant if step.name != "is")
