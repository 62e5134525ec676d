import pytest

from keras_intraspeech.workflows.new_words import names_in, new_words


@pytest.mark.parametrize(
    ("caption", "names"),
    [
        ("I can see a RED Mushroom, near the bed.", {"mushroom": "red"}),
        ("there is a blue can", {"can": "blue"}),
        ("a picture of an orange ёж", {"ёж": "orange"}),
        ("mushroom", {"mushroom": ""}),
        ("two small mushrooms", {"mushroom": "small"}),
        ("", {}),
    ],
)
def test_names_come_with_the_word_before_them(caption, names):
    assert names_in(caption, ["mushroom", "can", "ёж"]) == names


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
    ],
)
def test_only_nouns_are_names(caption, others):
    assert new_words(["a zorp", caption] * 3, ["ball", "hat"]) == (["zorp"], others)


@pytest.mark.parametrize(
    ("captions", "names"),
    [
        (["zorp", "Dax"], ["dax", "zorp"]),
        (["zorp on bed"], ["zorp"]),
        (["the red can"], ["can"]),
        (["a red beds"], ["beds"]),
        (["a glass", "two glasses", "a bus"], ["bus", "glass"]),
    ],
)
def test_short_captions_do(captions, names):
    assert new_words(captions * 3, ["bed"]).names == names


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
