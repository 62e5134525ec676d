"""Which words of some captions are new names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from keras_intraspeech.data.text import STOP_WORDS as ENGLISH
from keras_intraspeech.data.text import words_of
from keras_intraspeech.worlds.toyhouse import COLORS
from keras_intraspeech.worlds.toyhouse.captions import PLAIN_WORDS

COLOR_WORDS = {*COLORS, "brown", "gray", "grey"}
STOP_WORDS = ENGLISH | PLAIN_WORDS

MIN_CAPTIONS = 3
_CLITICS = re.compile(r"(?<=\w)['’](s|re|m|ve|ll|d)\b", re.IGNORECASE)
_NUMBERS = frozenset("one two three four five six seven eight nine ten".split())
_DETERMINERS = _NUMBERS | frozenset("a an the this some my your his her its their".split())
_CHOOSE = "Say which words are names, with --word or words=."


class Vocabulary(NamedTuple):
    """A lesson's new names, and its other frequent new words, such as "small"."""

    names: list[str]
    others: list[str]


class _Use(NamedTuple):
    word: str
    before: str
    is_one: bool
    is_noun: bool
    """Whether it clearly stands as one: "a red zorp is", but not "a small zorp"."""


def names_in(caption: str, names: Collection[str]) -> dict[str, str]:
    """Maps each of `names` that a caption uses, in the plural too, to the word before it."""
    found: dict[str, str] = {}
    for use in _uses(caption):
        if (word := _singular(use, names)) in names:
            found.setdefault(word, use.before)
    return found


def new_words(
    captions: Iterable[str], known: Collection[str], chosen: Iterable[str] | None = None
) -> Vocabulary:
    """Finds the nouns that are not `known` and that `MIN_CAPTIONS` captions use, or raises.

    `chosen` words are taken instead, wherever they stand.
    """
    uses = [list(_uses(caption)) for caption in captions]
    if chosen is not None:
        stems = _checked(chosen, known)
        counts = _counts(uses, stems)
        if rare := [word for word in stems if counts[word] < MIN_CAPTIONS]:
            raise ValueError(f"Fewer than {MIN_CAPTIONS} captions use the name {min(rare)!r}.")
        return Vocabulary(sorted(stems), [])
    stems = {*known, *(use.word for caption in uses for use in caption)}
    counts = _counts(uses, stems)
    as_noun = _counts([[use for use in caption if use.is_noun] for caption in uses], stems)
    unknown = sorted(word for word in counts if word not in known)
    frequent = [word for word in unknown if counts[word] >= MIN_CAPTIONS]
    nouns = [word for word in frequent if as_noun[word] >= MIN_CAPTIONS]
    names = frequent if len(frequent) == 1 else nouns
    if names:
        return Vocabulary(names, [word for word in frequent if word not in names])
    if frequent:
        raise ValueError(f"It is unclear which is a name: {', '.join(frequent[:10])}. {_CHOOSE}")
    if unknown:
        few = ", ".join(unknown[:10])
        raise ValueError(
            f"No new word is in {MIN_CAPTIONS} captions or more. These are too rare: {few}."
        )
    commonest = ", ".join(word for word, _ in counts.most_common(5))
    hint = f" The agent already knows every name in them, such as: {commonest}." if counts else ""
    raise ValueError(f"The captions hold no new word.{hint}")


def _uses(caption: str) -> Iterator[_Use]:
    """Yields the words that may name a thing. A stop word may in "a red can", not "i can see"."""
    words = ["", "", *words_of(_CLITICS.sub("", caption)), ""]
    for earlier, before, word, after in zip(words, words[1:], words[2:], words[3:], strict=False):
        is_last = not after or (after in STOP_WORDS and after not in COLOR_WORDS)
        article = earlier if before in COLOR_WORDS else before
        is_one = article in ("a", "an")
        if word in COLOR_WORDS or word in _NUMBERS or word.isdigit():
            continue
        if word not in STOP_WORDS:
            is_first = before in _DETERMINERS or before in COLOR_WORDS or before.isdigit()
            yield _Use(word, before, is_one, is_last and (is_first or not before + after))
            continue
        has_article = is_one or (before in COLOR_WORDS and article in _DETERMINERS)
        if has_article and is_last and after not in ("of", "up"):
            yield _Use(word, before, is_one, True)


def _counts(uses: list[list[_Use]], stems: Collection[str]) -> Counter[str]:
    """Counts the captions that use each word."""
    return Counter(word for caption in uses for word in {_singular(use, stems) for use in caption})


def _singular(use: _Use, stems: Collection[str]) -> str:
    if use.is_one:
        return use.word
    word = use.word
    forms = word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)
    return next((form for form in forms if form != word and form in stems), word)


def _checked(chosen: Iterable[str], known: Collection[str]) -> set[str]:
    names = set()
    for text in [chosen] if isinstance(chosen, str) else chosen:
        if len(words := words_of(text)) != 1:
            raise ValueError(f"A name is one word, and {text!r} is not.")
        if words[0] in known:
            raise ValueError(f"The agent already knows the name {text!r}.")
        names.add(words[0])
    if not names:
        raise ValueError("The list of words to teach is empty.")
    return names
