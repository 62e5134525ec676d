"""Text in its plain form, and the words that name no thing. Importing this loads no Keras."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from keras_intraspeech.data.tokenizer import Tokenizer


def words_of(text: str) -> list[str]:
    """Returns a text's words in lower case, without punctuation or symbols."""
    letters = plain_texts([text])[0]
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split()


def singular(word: str, stems: Collection[str]) -> str:
    """Returns the one of `stems` whose English plural a word is, or else the word."""
    forms = word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)
    return next((form for form in forms if form != word and form in stems), word)


def plain_texts(texts: Iterable[str]) -> list[str]:
    """Returns texts in lower case, with single spaces."""
    if isinstance(texts, str):
        raise ValueError(f"Expected a list of strings, but got one string: pass [{texts[:40]!r}].")
    if isinstance(texts, bytes) or not isinstance(texts, Iterable):
        raise ValueError(f"Expected a list of strings, but got {type(texts).__name__}.")
    normalized = []
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"Text {index} must be a string, but is {type(text).__name__}.")
        normalized.append(" ".join(unicodedata.normalize("NFKC", text).lower().split()))
    return normalized


STOP_WORDS = frozenset(
    """
    a an the this that these those some any its his her their my your i me you we he she it they
    am is are was were be been has have had can could do does and or but while as there here
    of to in on at by for from with into onto up down over under near next beside close front
    behind picture photo image
    """.split()
)
"""English words that name no thing in a caption. A `Tokenizer` can be given a list of its own."""


def content_tokens(tokenizer: "Tokenizer") -> NDArray[np.int32]:
    """Returns the ids of the pieces that are words and not stop words, or else of every piece."""
    ids = np.arange(tokenizer.vocabulary_size, dtype=np.int32)
    stops = set(tokenizer.stop_words)
    kept = [
        piece.isalpha() and piece not in stops and (len(piece) > 1 or not piece.isascii())
        for piece in tokenizer.decode(ids[:, None])
    ]
    return ids[kept] if any(kept) else ids


def named_tokens(tokenizer: "Tokenizer", captions: NDArray[np.int32]) -> list[int]:
    """Returns the content tokens that at least one in 5,000 of some tokenised captions holds."""
    counts = np.bincount(captions.ravel(), minlength=tokenizer.vocabulary_size)
    return [int(word) for word in content_tokens(tokenizer) if 5000 * counts[word] >= len(captions)]


MAX_CHARACTERS = 1000


def read_prompt(text: str) -> str:
    """Returns the words to draw, without punctuation."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    if not (words := words_of(text)):
        raise ValueError('The text has no word to draw. Try "a red drum".')
    return " ".join(words)


def doubts_about(prompt: str, preprocessor: Any) -> list[str]:
    """Says which of a prompt's words a model may not know."""
    strange = [
        word for word in dict.fromkeys(prompt.split()) if preprocessor.tokenizer.count(word) > 1
    ]
    return [f"It has no token for: {', '.join(strange)}. It may not know them."] if strange else []
