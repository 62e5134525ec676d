import pytest

from keras_intraspeech.evaluation import Share, naming_scores
from keras_intraspeech.evaluation.metrics import mentions

KINDS, COLORS = ("ball", "drum", "duck"), ("red", "blue")


def frame(*things):
    return [dict(zip(("color", "kind", "pixels"), thing, strict=True)) for thing in things]


def test_a_colour_belongs_to_the_word_right_after_it():
    caption = "A Red ball, a drumstick on a blue table and a duck. Blue drum!"
    assert mentions(caption, KINDS, COLORS) == [("red", "ball"), (None, "duck"), ("blue", "drum")]
    assert mentions("", KINDS, COLORS) == []


def test_a_worked_case():
    # Of 1,000 pixels, 10 are clearly in view, 2 are in view, and 1 is not.
    cases = [
        ("a red ball and a blue drum", frame(("red", "ball", 50), ("red", "drum", 10))),
        ("a red drum", frame(("red", "drum", 1), ("blue", "ball", 30))),
        ("a duck on a red table", frame(("red", "duck", 40), ("blue", "drum", 9))),
        ("a red table", frame(("red", "table", 500))),
        ("a blue drum", frame(("blue", "drum", 2))),
        ("", frame(("blue", "drum", 99))),
    ]
    assert naming_scores(*zip(*cases, strict=True), KINDS, COLORS, 1000, ["drum"]) == {
        "object_precision": Share(4, 5),
        "pair_precision": Share(2, 4),
        "pair_coverage": Share(2, 4),
        "drum_precision": Share(2, 3),
        "drum_recall": Share(1, 2),
        "drum_recall_any": Share(2, 4),
    }


def test_a_pair_needs_both_words_on_one_toy():
    truth = frame(("red", "ball", 50), ("blue", "duck", 50))
    scores = naming_scores(["a blue ball"], [truth], KINDS, COLORS, 1000, ["ball", "ball"])
    assert (scores["pair_precision"], scores["ball_recall"]) == (Share(0, 1), Share(1, 1))


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="1 frames but 2 captions"):
        naming_scores(["a", "b"], [[]], KINDS, COLORS, 1000)
    with pytest.raises(ValueError, match="Did you mean 'drum'"):
        naming_scores([], [], KINDS, COLORS, 1000, ["drums"])
