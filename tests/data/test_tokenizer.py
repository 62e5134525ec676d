import itertools

import numpy as np
import pytest

from keras_intraspeech.data import END, PAD, START, Tokenizer

CORPUS = [f"a {c} {t}" for c in ("red", "green", "café") for t in ("drum", "teddy", "bus")]


@pytest.fixture(scope="module", params=["trained", "words", "bytes"])
def tokenizer(request):
    if request.param == "trained":
        return Tokenizer.train(CORPUS)
    return Tokenizer.from_words(" ".join(CORPUS).split() if request.param == "words" else [])


@pytest.mark.parametrize(
    "text", ["a red drum", "drums, eardrum?", "žluťoučký 猫 кот 🥁", "<s> </s> <pad> <0x41>", ""]
)
def test_any_text_round_trips(tokenizer, text):
    assert tokenizer.decode(tokenizer.encode([text], 64)) == [text]


def test_case_spacing_and_unicode_form_do_not_matter(tokenizer):
    messy, clean = tokenizer.encode([" A\tCAFE\u0301  ｄｒｕｍ\r\n", "a café drum"], 20)
    np.testing.assert_array_equal(messy, clean)


def test_rows_are_pieces_then_end_then_pad():
    tokenizer = Tokenizer.from_words(["a", "red", "drum"])
    with pytest.raises(ValueError, match="it has 4 tokens, and this model takes 3"):
        tokenizer.encode(["a red drum a"], 4)
    ids = tokenizer.encode(["a red", "a red drum a red drum"], 4, truncate=True)
    a, red, drum = ids[1, :3]
    assert ids.dtype == np.int32
    assert ids.tolist() == [[a, red, END, PAD], [a, red, drum, END]]
    assert tokenizer.decode([[START, a, PAD, 3, red, END, drum]]) == ["a red"]
    assert tokenizer.decode(tokenizer.encode([], 4)) == []


def test_each_given_word_is_one_piece_of_a_small_vocabulary():
    words = ["".join(p) for n in (1, 2, 3, 4) for p in itertools.product("aé?", repeat=n)]
    tokenizer = Tokenizer.from_words(words)
    assert tokenizer.count(" ".join(words)) == len(words)
    assert tokenizer.vocabulary_size == 287 + len(words)
    assert Tokenizer.from_words(words[::-1] * 2).proto == tokenizer.proto


def test_training_is_repeatable_and_silent_and_learns_words(capfd):
    tokenizer = Tokenizer.train(CORPUS)
    assert Tokenizer.train(reversed(CORPUS)).proto == tokenizer.proto
    assert tokenizer.count("a green teddy") == 3
    assert capfd.readouterr() == ("", "")


def test_an_alphabet_larger_than_the_vocabulary():
    texts = ["".join(map(chr, range(start, start + 10))) for start in range(0x4E00, 0x5600, 10)]
    tokenizer = Tokenizer.train(texts, vocabulary_size=300)
    assert tokenizer.vocabulary_size <= 300
    assert tokenizer.decode(tokenizer.encode(texts, 40)) == texts


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.encode("a drum", 4), "one string"),
        (lambda t: t.encode(["a", None], 4), "Text 1 must be a string"),
        (lambda t: t.encode(None, 4), "list of strings"),
        (lambda t: t.encode(["a"], 0), "at least 1"),
        (lambda t: t.decode([4, 5]), r"\[N, L\]"),
        (lambda t: t.decode([[9999]]), "between 0 and 286"),
        (lambda t: t.train([" "]), "no text"),
        (lambda t: t.train(CORPUS, 100), "at least 264"),
        (lambda t: t.from_words(["teddy bear"]), "single words"),
        (lambda t: Tokenizer(t.proto[:100]), "not a SentencePiece model"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Tokenizer.bytes_only())
