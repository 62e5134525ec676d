import json
import shutil
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from keras_intraspeech.evaluation import Share, caption_metrics, metric_words, naming_scores
from keras_intraspeech.evaluation.metrics import cider, mentions


def coco_metrics(candidates, references):
    theirs, ours = dict(enumerate(references)), {i: [text] for i, text in enumerate(candidates)}
    bleus, _ = Bleu().compute_score(theirs, ours, verbose=0)
    return {
        "cider": Cider().compute_score(theirs, ours)[0],
        **{f"bleu_{size}": value for size, value in enumerate(bleus, 1)},
        "rouge_l": Rouge().compute_score(theirs, ours)[0],
    }


def test_real_captions_score_as_in_the_coco_evaluation(shared_data):
    oracle = json.loads((shared_data / "metric-oracle" / "ptb_tokenized.json").read_bytes())
    references = list(oracle["references"].values())[:1000]
    candidates = [oracle["candidates"][image][0] for image in oracle["references"]][:1000]
    expected = coco_metrics(candidates, references)
    assert caption_metrics(candidates, references) == pytest.approx(expected, abs=1e-9)


def test_small_sets_of_short_and_repetitive_captions_do_too():
    rng = np.random.default_rng(0)

    def text(least):
        return " ".join(rng.choice(list("abcd"), rng.integers(least, 9)))

    for count in rng.integers(1, 6, 200):
        candidates = [text(0) for _ in range(count)]
        references = [[text(1) for _ in range(rng.integers(1, 4))] for _ in range(count)]
        expected = coco_metrics(candidates, references)
        assert caption_metrics(candidates, references) == pytest.approx(expected, abs=1e-9)


def test_raw_text_in_other_scripts_is_scored():
    references = [["一只狗在草地上跑。"], ["Un café à côté du pont."]]
    same = caption_metrics(["一只狗在草地上跑", "un CAFÉ à côté du pont"], references)
    assert same == pytest.approx(dict.fromkeys(same, 1) | {"cider": 10})
    near = caption_metrics(["一只猫在草地上跑", "un cafè à côté du pont"], references)
    assert near["bleu_1"] == pytest.approx(12 / 14)


def test_the_interval_is_that_of_a_mean_over_images():
    references = [[f"a{n} b{n} c{n} d{n}"] for n in range(400)]
    candidates = [texts[0] for texts in references[:200]] + ["nothing"] * 200
    figures = caption_metrics(candidates, references, interval=True)
    # Half score 10 and half 0, so the standard error is 5 / 20.
    bounds = figures["cider_low"], figures["cider_high"]
    assert bounds == pytest.approx((5 - 1.96 / 4, 5 + 1.96 / 4), abs=0.05)
    assert caption_metrics(candidates[::-1], references[::-1], interval=True) == figures


@pytest.mark.parametrize(
    "candidates, references, cause",
    [
        ([], [], "no captions"),
        (["a", "b"], [["a"]], "2 images but 1 lists"),
        (["a dog"], ["a dog"], "references of image 0 must be a list"),
        ("a", [["a"]], "candidates must be a list"),
        ([["a"]], [["a"]], "candidates must be a list"),
        (["a", "b"], [["a"], []], "Image 1 has no reference"),
    ],
)
def test_bad_arguments_are_refused(candidates, references, cause):
    with pytest.raises(ValueError, match=cause):
        caption_metrics(candidates, references)


def test_no_framework_is_loaded():
    code = "import keras_intraspeech as k, sys; k.evaluation.caption_metrics; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"regex", "keras", "tensorflow", "jax"} == {"regex"}


@pytest.mark.slow
def test_cider_of_5000_images_agrees_with_the_coco_evaluation(shared_data):
    oracle = json.loads((shared_data / "metric-oracle" / "ptb_tokenized.json").read_bytes())
    references = oracle["references"]
    candidates = [oracle["candidates"][image][0] for image in references]
    assert cider(candidates, list(references.values())) == pytest.approx(1.2346054374, abs=1e-9)


def test_a_copy_scores_ten_and_silence_nothing():
    references = [["a red ball on grass"], ["two dogs in the snow"]]
    assert cider([texts[0] for texts in references], references) == pytest.approx(10)
    assert cider(["", ""], references) == 0
    with pytest.raises(ValueError, match="at least one reference"):
        cider(["a ball"], [[]])


@pytest.mark.parametrize(
    "text, words",
    [
        ('A "Stop" sign -- red, on\nMain St.', "a stop sign red on main st."),
        (
            "It doesn’t fit; the man's dogs' T.V. cannot.",
            "it does n't fit the man 's dogs t.v. can not",
        ),
        (
            "A two-door (red/blue) at 6:30, $1,000...",
            "a two-door -lrb- red/blue -rrb- at 6:30 $ 1,000",
        ),
        (unicodedata.normalize("NFD", "Un CAFÉ, à côté!"), "un café à côté"),
        ("«Собака» бежит.", "собака бежит"),
        ("कुत्ता दौड़ रहा है।", "कुत्ता दौड़ रहा है"),
        ("كلبٌ يركض، بسرعة", "كلبٌ يركض بسرعة"),
        ("강아지가 뛴다.", "강아지가 뛴다"),
        ("一只狗，在跑。", "一 只 狗 在 跑"),
        ("犬がボールとTVを１２回", "犬 が ボ ー ル と tv を 12 回"),
        ("สุนัข", "สุ นั ข"),
        (" ? ! ", ""),
    ],
)
def test_words_in_any_script(text, words):
    assert metric_words(text) == metric_words(words) == words.split()


def test_the_tokenised_oracle_is_left_as_it_is(shared_data):
    oracle = json.loads((shared_data / "metric-oracle" / "ptb_tokenized.json").read_bytes())
    texts = [text for side in oracle.values() for texts in side.values() for text in texts]
    assert len(texts) == 30_010
    assert [text for text in texts if metric_words(text) != text.split()] == []


# Each raw text, and what pycocoevalcap's tokeniser makes of it.
TREEBANK = {
    "I'm gonna, wanna, gotta; lemme, wannabe.": "i 'm gon na wan na got ta lem me wannabe",
    "black&white": "black & white",
    "A b&w photo of AT&T &amp; M&M's.": "a b & w photo of at&t & m&m 's",
    "It is -3, not +3.5 or .5 or 3-4 or a-3.": "it is -3 not +3.5 or .5 or 3-4 or a-3",
    "At 5:30pm, a 3.5mm plug, a 5.5-inch fan": "at 5:30 pm a 3.5 mm plug a 5.5-inch fan",
    "'Tis rock'n'roll of the '90s, ma'am": "'t is rock 'n' roll of the '90s ma'am",
    "Get 'em at 5 o'clock, y'all!!": "get 'em at 5 o'clock y' all !!",
    "He shouldn't've, O'Neil's dogs'": "he should n't 've o'neil 's dogs",
    "a man's/woman's": "a man 's / woman 's",
    "No. 5 costs US$5 or 50¢ in Jan. now": "no. 5 costs us$ 5 or 50 cents in jan. now",
    "At #hash <unk> :)": "at #hash <unk> :-rrb-",
    "See www.a.com, a@b.com or http://a.com/b?c=1.": "see www.a.com a@b.com or http://a.com/b?c=1",
}


@pytest.mark.parametrize(("text", "words"), TREEBANK.items())
def test_english_is_divided_as_in_the_treebank_and_only_once(text, words):
    assert metric_words(text) == words.split()
    # In lower case, a spaced "b & w" and a joined "at&t" both stay as they are.
    assert metric_words(words) == words.split()


@pytest.mark.skipif(not shutil.which("java"), reason="pycocoevalcap's tokeniser needs Java")
def test_the_expected_words_are_those_of_the_coco_tokeniser():
    found = PTBTokenizer().tokenize({text: [{"caption": text}] for text in TREEBANK})
    assert found == {text: [words] for text, words in TREEBANK.items()}


def test_a_series_is_read_by_position():
    texts = ["a red ball on grass", "two dogs in the snow", "a man rides a horse", "a tall tree"]
    frame = pd.DataFrame({"said": texts, "right": [[text] for text in texts]}).iloc[[3, 0, 2]]
    for references in (frame.right, list(frame.right), frame.right.map(np.array)):
        assert caption_metrics(frame.said, references)["rouge_l"] == 1
        assert cider(frame.said, references) == cider(list(frame.said), list(frame.right))


KINDS, COLORS = ("ball", "drum", "duck"), ("red", "blue")


def view(*things):
    return [dict(zip(("color", "kind", "pixels"), thing, strict=True)) for thing in things]


def test_a_colour_belongs_to_the_word_right_after_it():
    caption = "A Red ball, a drumstick on a blue table and a duck. Blue drum!"
    assert mentions(caption, KINDS, COLORS) == [("red", "ball"), (None, "duck"), ("blue", "drum")]
    assert mentions("", KINDS, COLORS) == []


def test_a_worked_case_of_naming():
    # Of 1,000 pixels, 10 are clearly in view, 2 are in view, and 1 is not.
    cases = [
        ("a red ball and a blue drum", view(("red", "ball", 50), ("red", "drum", 10))),
        ("a red drum", view(("red", "drum", 1), ("blue", "ball", 30))),
        ("a duck on a red table", view(("red", "duck", 40), ("blue", "drum", 9))),
        ("a red table", view(("red", "table", 500))),
        ("a blue drum", view(("blue", "drum", 2))),
        ("", view(("blue", "drum", 99))),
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
    truth = view(("red", "ball", 50), ("blue", "duck", 50))
    scores = naming_scores(["a blue ball"], [truth], KINDS, COLORS, 1000, ["ball", "ball"])
    assert (scores["pair_precision"], scores["ball_recall"]) == (Share(0, 1), Share(1, 1))


def test_bad_arguments_of_naming_are_named():
    with pytest.raises(ValueError, match="1 frames but 2 captions"):
        naming_scores(["a", "b"], [[]], KINDS, COLORS, 1000)
    with pytest.raises(ValueError, match="Did you mean 'drum'"):
        naming_scores([], [], KINDS, COLORS, 1000, ["drums"])
