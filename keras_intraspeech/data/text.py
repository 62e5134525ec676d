"""Text in its plain form. Importing this loads no Keras."""

import unicodedata
from collections.abc import Iterable


def words_of(text: str) -> list[str]:
    """Returns a text's words in lower case, without punctuation or symbols."""
    letters = plain_texts([text])[0]
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split()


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
