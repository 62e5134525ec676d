import json
import unicodedata

import pytest

from keras_intraspeech.evaluation import metric_words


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
        (" ?! ", ""),
    ],
)
def test_words_in_any_script(text, words):
    assert metric_words(text) == metric_words(words) == words.split()


def test_tokenised_text_is_left_as_it_is(shared_data):
    oracle = json.loads((shared_data / "metric-oracle" / "ptb_tokenized.json").read_bytes())
    texts = [text for side in oracle.values() for texts in side.values() for text in texts]
    assert len(texts) == 30_010
    assert [text for text in texts if metric_words(text) != text.split()] == []
