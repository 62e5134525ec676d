"""What is settled before a lesson is taught: its new names, and where the result may go.

Importing this loads no Keras, so that bad input is refused at once.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from keras_intraspeech.data import read_lesson
from keras_intraspeech.data.text import plain_texts, singular, words_of
from keras_intraspeech.experience.frames import DEFINITIONS
from keras_intraspeech.files import check_output
from keras_intraspeech.presets import check_destination, is_preset
from keras_intraspeech.worlds.toyhouse import COLORS
from keras_intraspeech.worlds.toyhouse.objects import dump_objects, load_objects

MIN_CAPTIONS = 3
_CLITICS = re.compile(r"(?<=\w)['’](s|re|m|ve|ll|d)\b", re.IGNORECASE)
_BREAKS = re.compile(r"[,;.:/|\n]")
_COLORS = frozenset([*COLORS, "brown", "gray", "grey"])
_NUMBERS = frozenset("one two three four five six seven eight nine ten".split())
_DETERMINERS = _NUMBERS | frozenset("a an the this some my your his her its their".split())
_CONJUNCTIONS = frozenset("and or but".split())
_BEFORE_NO_NOUN = _CONJUNCTIONS | frozenset(
    "am is are was were be been look looks can could do does i me you we he she it they".split()
)
_SCENERY = frozenset("room picture photo image".split())
"""Stop words that are nouns, so that an adjective can stand before them."""
_NO_THINGS = frozenset(
    """
    left right top bottom middle centre center side edge corner back background foreground
    distance room view pair couple group few lot bit little other same
    """.split()
)
"""Words for places and amounts, which stand as nouns do: "on the left", "a pair of boots"."""


def check_taught_folder(out: Path, overwrite: bool) -> None:
    """Raises unless a taught agent may be saved here. An earlier lesson's is a trained model."""
    check_destination(out)
    advice = (
        f"Choose a new folder. To add this lesson to what the agent in {out} has learned, teach "
        f"that agent: --preset {out} --out NEW_FOLDER"
    )
    check_output(out, lambda _: not is_preset(out), overwrite, (), "holds a model", advice)


def definitions_for(lesson: Any, objects: Any) -> list[dict[str, Any]]:
    """Returns `objects` as data that names no file, or else those that lie beside a lesson."""
    if objects is None and isinstance(lesson, str | os.PathLike):
        objects = path if (path := Path(lesson, DEFINITIONS)).is_file() else None
    return [] if objects is None else dump_objects(load_objects(objects))


class NewWords(NamedTuple):
    """A lesson's new names, and its other frequent new words, such as "small"."""

    names: list[str]
    others: list[str]


class _Use(NamedTuple):
    """A word in a caption.

    Attributes:
        is_one: It follows "a" or "an", so it is no plural.
        is_noun: It clearly stands as a noun: "a red zorp is", but not "a small zorp".
        may_be_noun: Nothing shows it to be an adjective or a verb, as "a small drum", "it is
            small" and "the drum sits" do.
    """

    word: str
    is_one: bool
    is_noun: bool
    may_be_noun: bool


def names_in(caption: str, names: Collection[str], stop_words: Collection[str]) -> set[str]:
    """Returns those of `names` that a caption uses, in the plural too."""
    return {*_counts([list(_uses(caption, names, stop_words))], names)} & {*names}


def names_beside(word: str, caption: str, names: Collection[str]) -> set[str]:
    """Returns those of `names` that stand next to a word in one phrase, and not as in a list."""
    pairs = (pair for phrase in _BREAKS.split(caption) for pair in pairwise(words_of(phrase)))
    return {name for pair in pairs if word in pair for name in pair if name in names} - {word}


def new_words(
    captions: Iterable[str],
    known: Collection[str],
    stop_words: Collection[str],
    chosen: Iterable[str] | None = None,
    taught: Collection[str] = (),
) -> NewWords:
    """Finds the nouns that are not `known` and that `MIN_CAPTIONS` captions use, or raises.

    `chosen` words are taken instead, wherever they stand. Known words that earlier lessons `taught`
    may be chosen, and are taken if the captions have no new one.
    """
    stems = set() if chosen is None else checked_names(chosen, {*known} - {*taught}, stop_words)
    uses = [list(_uses(caption, {*known, *stems}, stop_words)) for caption in captions]
    if stems:
        counts = _counts(uses, stems)
        if rare := [w for w in stems if counts[w] < (1 if w in taught else MIN_CAPTIONS)]:
            raise ValueError(f"Fewer than {MIN_CAPTIONS} captions use the name {min(rare)!r}.")
        return NewWords(sorted(stems), [])
    stems = {*known, *(use.word for caption in uses for use in caption)}
    counts = _counts(uses, stems)
    as_noun = _counts([[use for use in caption if use.is_noun] for caption in uses], stems)
    possibly = _counts([[use for use in caption if use.may_be_noun] for caption in uses], stems)
    unknown = sorted(word for word in counts if word not in known)
    frequent = [word for word in unknown if counts[word] >= MIN_CAPTIONS]
    candidates = [w for w in frequent if possibly[w] >= MIN_CAPTIONS and w not in _NO_THINGS]
    nouns = [word for word in candidates if as_noun[word] >= MIN_CAPTIONS]
    if names := candidates if len(candidates) == len(frequent) == 1 else nouns:
        return NewWords(names, [word for word in frequent if word not in names])
    if frequent:
        raise ValueError(
            f"No new word is clearly the name of a thing. The captions' new words are: "
            f"{', '.join(frequent[:10])}. If any is a name, say so with --word or words=."
        )
    if again := sorted({*taught} & {*counts}):
        return NewWords(again, [])
    if unknown:
        few = ", ".join(unknown[:10])
        raise ValueError(
            f"No new word is in {MIN_CAPTIONS} captions or more. These are too rare: {few}."
        )
    commonest = ", ".join(word for word, _ in counts.most_common(5))
    hint = f" The agent already knows every name in them, such as: {commonest}." if counts else ""
    raise ValueError(f"The captions hold no new word.{hint}")


def _uses(caption: str, known: Collection[str], stop_words: Collection[str]) -> Iterator[_Use]:
    """Yields the words that may name a thing. A stop word may in "a red can", not "i can see"."""

    def is_thing(word: str) -> bool:
        return word in _SCENERY or _singular(word, known) in known

    def ends_a_phrase(word: str) -> bool:
        is_plain = word in stop_words and word not in _COLORS and not is_thing(word)
        return is_plain or not word or word in _DETERMINERS

    # In BabyAI a colour picks a thing out as a noun does.
    colors_name = not _COLORS.isdisjoint(known)
    words = ["", "", *words_of(_CLITICS.sub("", caption)), "", ""]
    for place, word in enumerate(words):
        if colors_name and word in _COLORS and word not in stop_words:
            yield _Use(word, True, True, True)
        if not word or word in _COLORS or word in _NUMBERS or word.isdigit():
            continue
        earlier, before, _, after, later = words[place - 2 : place + 3]
        article = earlier if before in _COLORS else before
        is_one, is_last = article in ("a", "an"), ends_a_phrase(after)
        if word in stop_words:
            has_article = is_one or (before in _COLORS and article in _DETERMINERS)
            if has_article and is_last and after not in ("of", "up"):
                yield _Use(word, is_one, True, True)
            continue
        # The phrase is this word and its neighbours, as "small red drum" in "a small red drum".
        start = next(i for i in range(place, 0, -1) if ends_a_phrase(words[i - 1]))
        end = next(i for i in range(place + 1, len(words)) if ends_a_phrase(words[i]))
        opener = words[start - 1]
        is_predicate = opener in _BEFORE_NO_NOUN and words[start - 2] not in ("there", "here")
        is_bare_verb = opener not in _DETERMINERS and (
            words[end] in _DETERMINERS or word.endswith(("ing", "ed"))
        )
        # In "a small and shiny drum", "small" belongs to the phrase that follows.
        is_listed = after in _CONJUNCTIONS and not (ends_a_phrase(later) or later.isdigit())
        # "A small one" and "the smallest of the drums" describe things that they do not name.
        is_listed |= after in ("one", "ones") or (before, word[-3:], after) == ("the", "est", "of")
        is_first = before in _DETERMINERS or before in _COLORS or before.isdigit()
        is_noun = is_last and not is_listed and (is_first or not before + after)
        describes = is_listed or any(map(is_thing, words[start:end]))
        may_be_noun = is_noun or not (describes or is_predicate or is_bare_verb)
        yield _Use(word, is_one, is_noun, may_be_noun)


def _counts(uses: list[list[_Use]], stems: Collection[str]) -> Counter[str]:
    """Counts the captions that use each word."""
    sets = ({_singular(use.word, stems, use.is_one) for use in caption} for caption in uses)
    return Counter(word for words in sets for word in words)


def _singular(word: str, stems: Collection[str], is_one: bool = False) -> str:
    return word if is_one else singular(word, stems)


def checked_names(
    chosen: Iterable[str], known: Collection[str], stop_words: Collection[str]
) -> set[str]:
    """Returns the chosen names in lower case, if an agent with those `known` can learn them."""
    names = set()
    for text in [chosen] if isinstance(chosen, str) else chosen:
        if len(words := words_of(text)) != 1:
            raise ValueError(f"A name is one word, and {text[:50]!r} is not.")
        if words[0] in known:
            raise ValueError(f"The agent already knows the name {text!r}.")
        if words[0] in _NUMBERS or words[0].isdigit():
            raise ValueError(f"{text!r} is a number, so it cannot name a thing.")
        if words[0] in _COLORS and words[0] in stop_words:
            raise ValueError(f"{text!r} is a colour, so it cannot name a thing.")
        names.add(words[0])
    if not names:
        raise ValueError("The list of words to teach is empty.")
    return names


def read_pairs(lesson: Any, *columns: str | None) -> tuple[Any, list[str]]:
    """Returns the images and captions of a folder, or of `(images, captions)`."""
    if isinstance(lesson, str | os.PathLike):
        lesson = read_lesson(lesson, *columns)
    elif len(lesson) != 2:
        raise ValueError("Expected a folder, or two lists: (images, captions).")
    # As lists, both go by position. A pandas Series would go by its index.
    pictures, captions = lesson[0], plain_texts(lesson[1])
    if len(pictures) != len(captions):
        raise ValueError(f"There are {len(pictures)} images but {len(captions)} captions.")
    return pictures, captions
