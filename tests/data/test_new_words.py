import pytest

from keras_intraspeech.data.new_words import names_in, new_words


@pytest.mark.parametrize(
    ("caption", "names"),
    [
        ("I can see a RED Mushroom, near the bed.", {"mushroom": "red", "bed": "the"}),
        ("there is a blue can", {"can": "blue"}),
        ("a picture of an orange ёж", {"ёж": "orange"}),
        ("zorp", {"zorp": ""}),
        ("", {}),
    ],
)
def test_names_come_with_the_word_before_them(caption, names):
    assert names_in(caption) == names


def test_known_names_and_slips_of_the_pen_are_not_new_words():
    captions = [
        "a zorp by a ball",
        "A Zorp.",
        "a zorp and a ball",
        "a ball, a zrop, a zrop, a zrop",
    ]
    assert new_words(captions, ["ball"]) == ["zorp"]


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
