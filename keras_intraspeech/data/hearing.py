"""From the words that a person typed to those that an agent knows. This loads no Keras."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

import regex

from keras_intraspeech.data.text import plain_texts, singular

_COMMON = 500
"""A word that the dictionary has counted so often is meant, as "cat" is, and is no typo."""
_SHORTEST_TYPO, _LONGEST_TYPO = 2, 30


def pieces_of(text: str) -> list[str]:
    """Returns a text's words in lower case, and the marks that end a clause."""
    return regex.findall(r"[\p{L}\p{M}\p{N}]+|[,.;?!]", plain_texts([text])[0])


def hear(
    text: str, names: Collection[str], words: Collection[str], synonyms: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Returns what each word of a text is taken for, and what was typed.

    A plural, a synonym or a word with one wrong letter becomes the word that is known. One that is
    still unknown stays as it is.

    Args:
        text: An order.
        names: Of things. They come first, so a taught name is never taken for another word.
        words: The others that are known, with the likeliest first.
        synonyms: Maps one or two words to a known one.
    """

    def meant(typed: str) -> str:
        if typed in names:
            return typed
        word = singular(typed, names)
        if word not in names and (word := singular(typed, synonyms)) in synonyms:
            return synonyms[word]
        if word in names or word in words or not _SHORTEST_TYPO <= len(word) <= _LONGEST_TYPO:
            return word
        if _dictionary()[word] >= _COMMON:
            return word
        near = _dictionary().edit_distance_1(word)
        near = near | {singular(each, names) for each in near}
        found = next((known for known in (*names, *synonyms, *words) if known in near), word)
        return found if found in names else synonyms.get(found, found)

    heard, pieces = [], pieces_of(text)
    while pieces:
        pair = singular(" ".join(pieces[:2]), synonyms)
        count = 2 if len(pieces) > 1 and pair in synonyms else 1
        typed, pieces = " ".join(pieces[:count]), pieces[count:]
        heard.append((synonyms[pair] if count == 2 else meant(typed), typed))
    return heard


@cache
def _dictionary() -> Any:
    from spellchecker import SpellChecker

    return SpellChecker()
