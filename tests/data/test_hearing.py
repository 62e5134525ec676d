import pytest

from keras_intraspeech.data.hearing import hear

NAMES, WORDS = ["bus", "car", "duck", "teddy", "lounge"], ["pick", "up", "the", "color", "is"]
SYNONYMS = {"bear": "teddy", "teddy bear": "teddy", "living room": "lounge", "colour": "color"}


def heard(text, names=NAMES):
    return " ".join(word for word, _ in hear(text, names, WORDS, SYNONYMS))


@pytest.mark.parametrize(
    "text, meant",
    [
        ("Pick UP the  Duck!", "pick up the duck !"),
        ("buses, teddies; ducks", "bus , teddy ; duck"),
        ("dukc duc duckk dyck teddys", "duck duck duck duck teddy"),
        ("pcik teh colur", "pick the color"),
        ("teddy bears living room bear colour", "teddy lounge teddy color"),
        ("cat dock bud", "cat dock bud"),
        ("zorp 鼓 é", "zorp 鼓 é"),
    ],
)
def test_words_become_those_that_are_known(text, meant):
    assert heard(text) == meant


def test_a_taught_name_is_never_taken_for_another_word():
    assert heard("bear bears duc colour", [*NAMES, "bear", "duc"]) == "bear bear duc color"


def test_what_was_typed_is_kept():
    assert hear("Teddy bear dukc", NAMES, WORDS, SYNONYMS) == [
        ("teddy", "teddy bear"),
        ("duck", "dukc"),
    ]
