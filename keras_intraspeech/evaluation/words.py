"""The words and n-grams by which captions are compared."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import regex

LONGEST_GRAM = 4

Grams = Counter[tuple[str, ...]]

_BRACKETS = dict(zip("()[]{}", "-lrb- -rrb- -lsb- -rsb- -lcb- -rcb-".split(), strict=True))
_SPELLINGS = str.maketrans(
    {"’": "'", "‐": "-", "\u00ad": "", **{mark: f" {name} " for mark, name in _BRACKETS.items()}}
)
_ABBREVIATIONS = "mr|mrs|ms|dr|prof|jr|sr|st|ave|blvd|rd|mt|ft|inc|ltd|co|corp|bros|vs|etc"
# Line_Break=SA is Thai, Lao, Khmer, Burmese and their kin.
_UNSPACED = r"[[\p{L}\p{Nl}]&&[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=SA}]]"
_FIRST = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_RUN = rf"{_FIRST}[{_FIRST}\p{{M}}\u200c\u200d]*+"
_CLITIC = regex.compile(r"(?<=\w)(n't|'(?:s|d|m|re|ll|ve)|(?<=\bcan)not)\b(?![-'])")
_WORD = regex.compile(
    rf"""
      -[lr][rsc]b-
    | '(?:s|d|m|re|ll|ve)(?![\w'-])
    | (?:(?:[a-z]\.){{1,9}}|(?:{_ABBREVIATIONS})\.)(?![\w.])
    | {_RUN}(?:(?:[-./&'_]|(?<=\d)[:,](?=\d)){_RUN})*+
    | {_UNSPACED}\p{{M}}*
    | [[\p{{S}}/&%\#@*]--[`]]
    """,
    regex.VERBOSE | regex.VERSION1,
)


def metric_words(text: str) -> list[str]:
    """Returns a caption's words in lower case, without punctuation.

    English is divided as by the COCO evaluation's Penn Treebank tokeniser: "don't" is "do" and
    "n't". In scripts that have no spaces, such as Chinese and Japanese, each character is a word.
    """
    text = unicodedata.normalize("NFKC", text).lower().translate(_SPELLINGS)
    return _WORD.findall(_CLITIC.sub(r" \1", text) if "'" in text or "cannot" in text else text)


def grams_of(words: Sequence[str]) -> list[Grams]:
    """Counts the n-grams of each size, from single words up."""
    tails = [words[start:] for start in range(LONGEST_GRAM)]
    return [Counter(zip(*tails[:size], strict=False)) for size in range(1, LONGEST_GRAM + 1)]
