"""Which words of some captions are new names."""

from collections import Counter
from collections.abc import Collection, Iterable

from keras_intraspeech.data.stop_words import COLOR_WORDS, STOP_WORDS
from keras_intraspeech.data.tokenizer import words_of

MIN_CAPTIONS = 3


def names_in(caption: str) -> dict[str, str]:
    """Maps each word that may name a thing to the word before it, or to `""`.

    A stop word counts where it stands as a noun does: "a red can", but not "i can see".
    """
    words = ["", "", *words_of(caption), ""]
    names: dict[str, str] = {}
    for earlier, before, word, after in zip(words, words[1:], words[2:], words[3:], strict=False):
        article = earlier if before in COLOR_WORDS else before
        is_noun = article in ("a", "an") and word not in COLOR_WORDS and after != "of"
        if word not in STOP_WORDS or is_noun:
            names.setdefault(word, before)
    return names


def new_words(captions: Iterable[str], known: Collection[str]) -> list[str]:
    """Returns the names that are not `known` and that `MIN_CAPTIONS` captions use, or raises."""
    counts = Counter(name for caption in captions for name in names_in(caption))
    unknown = {word: count for word, count in sorted(counts.items()) if word not in known}
    if words := [word for word, count in unknown.items() if count >= MIN_CAPTIONS]:
        return words
    if unknown:
        rare = ", ".join(list(unknown)[:10])
        raise ValueError(
            f"No new word is in {MIN_CAPTIONS} captions or more. These are too rare: {rare}."
        )
    commonest = ", ".join(word for word, _ in counts.most_common(5))
    hint = f" The agent already knows every name in them, such as: {commonest}." if counts else ""
    raise ValueError(f"The captions hold no new word.{hint}")
