import pytest

from keras_intraspeech.data.text import STOP_WORDS
from keras_intraspeech.workflows import lessons
from keras_intraspeech.worlds.toyhouse.captions import PLAIN_WORDS

STOPS = STOP_WORDS | PLAIN_WORDS


def new_words(captions, known, chosen=None):
    return lessons.new_words(captions, known, STOPS, chosen)


@pytest.mark.parametrize(
    ("caption", "names"),
    [
        ("I can see a RED Mushroom, near the bed.", {"mushroom"}),
        ("there is a blue can", {"can"}),
        ("a picture of an orange ёж", {"ёж"}),
        ("mushroom", {"mushroom"}),
        ("two small mushrooms", {"mushroom"}),
        ("", set()),
    ],
)
def test_names_are_found_in_any_case_and_number(caption, names):
    assert lessons.names_in(caption, ["mushroom", "can", "ёж"], STOPS) == names


@pytest.mark.parametrize(
    ("caption", "others"),
    [
        ("There's two small zorps.", ["small"]),
        ("2 zorps and two balls", []),
        ("it’s the zorp's hat", []),
        ("a dark red zorp", ["dark"]),
        ("a red and blue zorp", []),
        ("a close up of a zorp", []),
        ("a photo showing a zorp", ["showing"]),
        ("a zorp sits in the room", ["sits"]),
        ("a zorp on the left", ["left"]),
        ("a zorp in a small room", ["small"]),
        ("a zorp and a small and red ball", ["small"]),
    ],
)
def test_only_nouns_are_names(caption, others):
    assert new_words(["a zorp", caption] * 3, ["ball", "hat"]) == (["zorp"], others)


@pytest.mark.parametrize(
    ("captions", "names"),
    [
        (["zorp", "Dax"], ["dax", "zorp"]),
        (["zorp on bed"], ["zorp"]),
        (["there is zorp near a bed"], ["zorp"]),
        (["a bed and a zorp"], ["zorp"]),
        (["the red can"], ["can"]),
        (["a red beds"], ["beds"]),
        (["a glass", "two glasses", "a bus"], ["bus", "glass"]),
    ],
)
def test_short_captions_do(captions, names):
    assert new_words(captions * 3, ["bed"]).names == names


@pytest.mark.parametrize(
    "caption",
    [
        "i see a small drum",
        "i see a drum, a small one",
        "a drum and two big ones",
        "i see the smallest of the drums",
        "two small red drums",
        "a small and red drum",
        "a red and small drum",
        "a small room",
        "a small picture of a drum",
        "the drum is small",
        "the drum is red and small",
        "it looks small",
        "a drum sits on the table",
        "the drum near me glows",
        "the drum is lying on the table",
        "lying on the table is a drum",
        "i found a drum",
        "behold the drum",
        "the drum can roll",
        "a drum on the left",
        "a pair of drums",
        "a drum in a blue room",
    ],
)
def test_a_word_about_a_known_thing_is_no_name(caption):
    with pytest.raises(ValueError, match="No new word is clearly the name.*--word"):
        new_words([caption] * 3, ["drum", "table"])


def test_a_lone_new_word_among_rare_ones_is_the_name():
    assert new_words(["a small zorp", "a big zorp", "a tiny zorp"], ["drum"]).names == ["zorp"]


def test_the_stop_words_are_those_that_it_is_given():
    captions = ["voici un champignon"] * 3
    assert lessons.new_words(captions, [], ["voici", "un"]) == (["champignon"], [])


def test_chosen_words_settle_what_is_unclear():
    captions = ["un champignon rouge"] * 3
    with pytest.raises(ValueError, match="champignon, rouge, un.*--word"):
        new_words(captions, [])
    assert new_words(captions, [], ["Champignon"]).names == ["champignon"]
    for word, message in [("rouge", "already"), ("a b", "one word"), ("bleu", "Fewer than 3")]:
        with pytest.raises(ValueError, match=message):
            new_words(captions, ["rouge"], [word])


def test_known_names_and_slips_of_the_pen_are_not_new_words():
    captions = [
        "a zorp by a ball",
        "A Zorp.",
        "a zorp and a ball",
        "a ball, a zrop, a zrop, a zrop",
    ]
    assert new_words(captions, ["ball"]).names == ["zorp"]


@pytest.mark.parametrize(
    ("captions", "message"),
    [
        (["a ball"] * 3, "no new word.*already knows.*ball"),
        (["a zorp"] * 2, "too rare: zorp"),
        (["it is red"] * 3, "no new word.$"),
    ],
)
def test_a_lesson_without_a_new_word_says_why(captions, message):
    with pytest.raises(ValueError, match=message):
        new_words(captions, ["ball"])


def test_a_colour_is_a_name_where_the_agent_knows_others_as_names():
    captions = ["a purple key and a red ball"] * 3
    assert lessons.new_words(captions, ["key", "ball", "red"], ["a", "and"]).names == ["purple"]
    with pytest.raises(ValueError, match="no new word"):
        lessons.new_words(captions, ["key", "ball"], ["a", "and"])


@pytest.mark.parametrize(
    "captions, chosen, names",
    [
        (["a zorp by a ball"], None, ["zorp"]),
        (["a zorp"], ["zorp"], ["zorp"]),
        (["a zorp and a blicket"] * 3, None, ["blicket"]),
    ],
)
def test_a_word_of_an_earlier_lesson_can_be_given_more_captions(captions, chosen, names):
    assert lessons.new_words(captions, ["ball", "zorp"], STOPS, chosen, ["zorp"]).names == names


@pytest.mark.parametrize(
    ("caption", "names"),
    [("a Red key and a ball", {"red"}), ("a key ball", {"ball"}), ("red, key; ball", set())],
)
def test_the_items_of_a_list_do_not_describe_one_another(caption, names):
    assert lessons.names_beside("key", caption, ["red", "ball", "key"]) == names


@pytest.mark.parametrize(("name", "reason"), [("Seven", "a number"), ("brown", "a colour")])
def test_a_chosen_name_is_refused_for_its_true_reason(name, reason):
    with pytest.raises(ValueError, match=reason):
        new_words([f"a {name}"] * 3, ["ball"], [name])
