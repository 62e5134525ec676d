"""Scores of captions: against references, and against what is in view."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import regex

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.evaluation.intervals import Share, mean_interval

LONGEST_GRAM = 4
LENGTH_SPREAD = 6.0
METRIC_NAMES = {
    "cider": "CIDEr-D",
    **{f"bleu_{size}": f"BLEU-{size}" for size in (1, 2, 3, 4)},
    "rouge_l": "ROUGE-L",
}

IN_VIEW = 2
"""The pixels of a thing that is in view: more than one, as in the paper."""
CLEARLY_IN_VIEW = 0.01
"""The share of the frame that a thing fills when it is clearly in view."""

Words = Sequence[str]
Grams = Counter[tuple[str, ...]]

# The COCO evaluation adds these to each ratio's two sides, which shows on a small set.
_ABOVE, _BELOW = 1e-15, 1e-9
_RECALL_WEIGHT = 1.2**2

_BRACKETS = str.maketrans(
    dict(zip("()[]{}", "-lrb- -rrb- -lsb- -rsb- -lcb- -rcb-".split(), strict=True))
)
_SPELLINGS = str.maketrans(
    {"’": "'", "‐": "-", "⁄": "/", "\u00ad": "", "€": "$", "£": " # ", "¢": " cents "}
)
_ABBREVIATIONS = (
    r"mr|mrs|ms|dr|prof|jr|sr|st|ste|ave|blvd|rd|mt|ft|sq|inc|ltd|co|corp|bros|vs|etc|gen|sgt|capt"
    r"|lt|col|gov|rev|sen|rep|pres|dept|univ|bldg|est|ph\.d|jan|feb|mar|apr|jun|jul|aug|sept?|oct"
    r"|nov|dec|mon|tues?|wed|thu|thurs|fri|calif|fla"
)
# Line_Break=SA is Thai, Lao, Khmer, Burmese and their kin.
_UNSPACED = r"[[\p{L}\p{Nl}]&&[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=SA}]]"
_FIRST = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_RUN = rf"{_FIRST}[{_FIRST}\p{{M}}\u200c\u200d]*+"
_PART = rf"(?:[dDoOlL]'(?=\w\w))?{_RUN}"
_CONTRACTION = re.compile(
    r"(?i)\b(can(?=not\b)|(gon|wan)(?=na\b)|got(?=ta\b)|(lem|gim)(?=me\b))(?!\w+-)"
    r"|\w(?=n't\b)|(?<!\w)'t(?=(is|was)\b)"
)
_INITIALS = re.compile(r"\b[a-z]{1,2}(?:[&+][a-z]{1,2})+\b")
# In order: plain words; tags, addresses, clitics, "5.5-inch" and abbreviations; AT&T; numbers;
# "O'Neil" and "ma'am"; "a.com"; words with hyphens or slashes; characters; and symbols.
_WORD = regex.compile(
    rf"""
      [A-Za-z]++(?!\S)
    | (?i: -[lr][rsc]b- | [:;=]-?(?:[()dp]|-[lr]rb-)(?!\w) | </?[a-z]\w*+/?>
        | https?://[^\s"<>()]*[^\s"<>().!?,-] | \w[\w.]{{0,63}}+@\w++(?:\.\w++)*+
        | (?:n't|'(?:s|d|m|re|ll|ve|em|till?|cause|[2-9]0s)|c'mon|c'est|o'o|c\+\+|c\#)(?!\w)
        | 'n' | '(?:n|\d\d)(?!\S) | 't(?=\ (?:is|was)\b) | (?:ol|[yj])'(?!(?:s|d|m|re|ll|ve)\b)
        | [a-z\d][a-z\d.,]{{0,30}}+(?<=[.,]\w*)(?:-[a-z\d]++)++
        | (?:(?:[a-z]\.){{1,9}}|(?:{_ABBREVIATIONS})\.)(?!\p{{L}}|\.\.) | no\.(?=\ ?\d)
        | [\#@][a-z]\w*+ | us\$ )
    | [A-Z]++(?:[&+][A-Z]++)++
    | [-+]?\d*+(?:[.:,]\d++)++ | (?<!-)[-+]\d++
    | (?:[A-HJ-XZn]'(?=\p{{L}}{{2}})|\p{{L}}++(?<=\w[aeiouy])'(?=[aeiou]))
        (?!(?i:re|ll|ve|em)\b){_RUN}
    | (?=\p{{L}}){_RUN}(?:[.!?](?=\p{{L}}){_RUN})++
    | {_PART}(?:(?:[-/_]|'(?=[^\0-\u024f])){_PART})*+
    | {_UNSPACED}\p{{M}}*
    | [!?]{{2,}} | \*++ | \#++ | _++ | [[\p{{S}}/\\&%@()\[\]{{}}]--[`]]
    """,
    regex.VERBOSE | regex.VERSION1,
)


def metric_words(text: str) -> list[str]:
    """Returns a caption's words in lower case, without punctuation.

    English is divided as by the COCO evaluation's Penn Treebank tokeniser, and text from that
    tokeniser is left as it is. In scripts that have no spaces, such as Chinese and Japanese, each
    character is a word.

    >>> kis.evaluation.metric_words("It's gonna be -3, in black&white.")
    ['it', "'s", 'gon', 'na', 'be', '-3', 'in', 'black', '&', 'white']
    """
    text = unicodedata.normalize("NFKC", text).translate(_SPELLINGS).replace("&amp;", "&")
    # The tokeniser keeps AT&T whole for its capitals, which text that it has written has lost.
    if text.islower() and not text.endswith("."):
        text = _INITIALS.sub(lambda initials: initials[0].upper(), text)
    words = _WORD.findall(_CONTRACTION.sub(r"\g<0> ", text))
    return " ".join(words).lower().translate(_BRACKETS).split()


def grams_of(words: Sequence[str]) -> list[Grams]:
    """Counts the n-grams of each size, from single words up."""
    tails = [words[start:] for start in range(LONGEST_GRAM)]
    return [Counter(zip(*tails[:size], strict=False)) for size in range(1, LONGEST_GRAM + 1)]


def cider(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Returns the mean CIDEr-D of one caption for each image, against its references.

    Words are what spaces separate. An n-gram weighs more the fewer images' references hold it,
    so a score compares only with those of the same references.
    """
    if len(candidates) != len(references) or not len(references) or not all(map(len, references)):
        raise ValueError("CIDEr needs one candidate and at least one reference for each image.")
    theirs = [[text.split() for text in texts] for texts in references]
    return fmean(cider_by_image([text.split() for text in candidates], theirs))


def cider_by_image(
    candidates: Sequence[Words], references: Sequence[Sequence[Words]]
) -> list[float]:
    """Returns each image's CIDEr-D, for captions that are already divided into words."""
    images_with: Grams = Counter()
    for texts in references:
        images_with.update(set().union(*(grams for words in texts for grams in grams_of(words))))
    rarities = {gram: math.log(len(references) / count) for gram, count in images_with.items()}
    unseen = math.log(len(references))

    def norm(grams: Grams) -> float:
        return math.hypot(*[count * rarities.get(gram, unseen) for gram, count in grams.items()])

    def score(candidate: Words, texts: Sequence[Words]) -> float:
        sized = [(grams, norm(grams)) for grams in grams_of(candidate)]
        total = 0.0
        for words in texts:
            penalty = math.exp(-((_pairs(candidate) - _pairs(words)) ** 2) / 2 / LENGTH_SPREAD**2)
            for (ours, our_norm), theirs in zip(sized, grams_of(words), strict=True):
                shared = sum(
                    min(count, theirs[gram]) * theirs[gram] * rarities[gram] ** 2
                    for gram, count in ours.items()
                    if gram in theirs
                )
                if shared:
                    total += penalty * shared / (our_norm * norm(theirs))
        return 10 * total / (LONGEST_GRAM * len(texts))

    return list(map(score, candidates, references))


def _pairs(words: Words) -> int:
    # The COCO evaluation measures a length in bigrams.
    return max(len(words) - 1, 0)


def bleu(candidates: Sequence[Words], references: Sequence[Sequence[Words]]) -> list[float]:
    """Returns BLEU-1 to BLEU-4 of the whole set, which is not a mean over its images."""
    right, said = [0] * LONGEST_GRAM, [0] * LONGEST_GRAM
    expected_length = 0
    for candidate, texts in zip(candidates, references, strict=True):
        expected_length += min((abs(len(words) - len(candidate)), len(words)) for words in texts)[1]
        by_size = zip(grams_of(candidate), *map(grams_of, texts), strict=True)
        for size, (ours, *theirs) in enumerate(by_size):
            said[size] += ours.total()
            for gram, count in ours.items():
                right[size] += min(count, max([grams.get(gram, 0) for grams in theirs]))
    brevity = math.exp(min(0, 1 - (expected_length + _BELOW) / (said[0] + _ABOVE)))
    precisions = [(a + _ABOVE) / (b + _BELOW) for a, b in zip(right, said, strict=True)]
    return [brevity * math.prod(precisions[:n]) ** (1 / n) for n in range(1, LONGEST_GRAM + 1)]


def rouge_l(candidate: Words, references: Sequence[Words]) -> float:
    """Returns one image's ROUGE-L. Precision and recall each take their best reference."""
    common = [_longest_common(candidate, words) for words in references]
    if not any(common):
        return 0.0
    precision = max(common) / len(candidate)
    recall = max(n / len(words) for n, words in zip(common, references, strict=True) if n)
    return (1 + _RECALL_WEIGHT) * precision * recall / (recall + _RECALL_WEIGHT * precision)


def _longest_common(first: Words, second: Words) -> int:
    """The length of the longest common subsequence.

    A row of the usual table is held as the bits of one integer, with a 0 wherever it steps up,
    so that even captions of thousands of words are quick.
    """
    places: dict[str, int] = {}
    for place, word in enumerate(first):
        places[word] = places.get(word, 0) | 1 << place
    row = ones = (1 << len(first)) - 1
    for word in second:
        matches = row & places.get(word, 0)
        row = (row + matches | row - matches) & ones
    return len(first) - row.bit_count()


def caption_metrics(
    candidates: Sequence[str], references: Sequence[Sequence[str]], interval: bool = False
) -> dict[str, float]:
    """Returns `cider` (CIDEr-D), `bleu_1` to `bleu_4`, and `rouge_l`.

    Args:
        candidates: One caption for each image.
        references: A list of one or more captions for each image.
        interval: Also return `cider_low` and `cider_high`, a 95% bootstrap interval over images.
    """
    _check_texts(candidates, "The candidates")
    check_references(references, len(candidates))
    ours = [metric_words(text) for text in candidates]
    theirs = [[metric_words(text) for text in texts] for texts in references]
    ciders = cider_by_image(ours, theirs)
    values = [fmean(ciders), *bleu(ours, theirs), fmean(map(rouge_l, ours, theirs))]
    figures = dict(zip(METRIC_NAMES, values, strict=True))
    if interval:
        figures["cider_low"], figures["cider_high"] = mean_interval(ciders)
    return figures


def evaluate_captioner(
    captioner: Any, images: Any, references: Sequence[Sequence[str]], interval: bool = False
) -> dict[str, float]:
    """Returns the `caption_metrics` of what a captioner says, with its compiled sampler.

    Args:
        captioner: A `kis.Captioner`.
        images: Whatever its `generate` takes, with each image once.
        references: A list of one or more captions for each image.
        interval: Also return `cider_low` and `cider_high`, a 95% bootstrap interval over images.
    """
    check_references(references, len(images))
    return caption_metrics(captioner.generate(images), references, interval)


def check_references(references: Sequence[Sequence[str]], images: int) -> None:
    """Raises unless there is a list of captions for each of this many images."""
    if len(references) != images:
        raise ValueError(
            f"There are {images:,} images but {len(references):,} lists of references."
        )
    if not images:
        raise ValueError("There are no captions to score.")
    for index, texts in enumerate(references):
        _check_texts(texts, f"The references of image {index}")
        if not len(texts):
            raise ValueError(f"Image {index} has no reference. Each needs at least one.")


def _check_texts(texts: Any, subject: str) -> None:
    is_list = hasattr(texts, "__len__") and not isinstance(texts, str | dict)
    if not (is_list and all(isinstance(text, str) for text in texts)):
        raise ValueError(f"{subject} must be a list of strings, not {texts!r:.60}.")


def mentions(
    caption: str, kinds: Collection[str], colors: Collection[str]
) -> list[tuple[str | None, str]]:
    """Returns each kind that a caption names, with the colour just before it or None."""
    words = re.findall(r"\w+", caption.lower())
    return [
        (before if before in colors else None, word)
        for before, word in zip(["", *words], words, strict=False)
        if word in kinds
    ]


def naming_scores(
    captions: Sequence[str],
    truths: Sequence[Sequence[Mapping[str, Any]]],
    kinds: Collection[str],
    colors: Collection[str],
    frame_pixels: int,
    words: Iterable[str] = (),
) -> dict[str, Share]:
    """Scores one caption for each frame.

    Args:
        captions: What was said.
        truths: Each frame's objects, with `kind`, `color` and `pixels`.
        kinds: The kinds that count: toys, not furniture.
        colors: The colour words.
        frame_pixels: Height times width.
        words: Kinds whose own recall and precision are wanted.

    Returns:
        `object_precision` and `pair_precision`: the named kinds, and colour-kind pairs, that are
        in view. `pair_coverage`: frames that show a toy clearly and for which a pair is named.
        For each of `words`, `WORD_precision`, `WORD_recall` (frames that show it clearly) and
        `WORD_recall_any` (frames in which it is in view at all).
    """
    if len(captions) != len(truths):
        raise ValueError(f"There are {len(truths)} frames but {len(captions)} captions.")
    words = list(dict.fromkeys(words))
    for word in words:
        if word not in kinds:
            raise unknown_name("kind", word, kinds)
    names = ["object_precision", "pair_precision", "pair_coverage"]
    names += [f"{w}_{figure}" for w in words for figure in ("precision", "recall", "recall_any")]
    outcomes: dict[str, list[bool]] = {name: [] for name in names}
    for caption, objects in zip(captions, truths, strict=True):
        toys = [toy for toy in objects if toy["kind"] in kinds and toy["pixels"] >= IN_VIEW]
        pairs = {(toy["color"], toy["kind"]) for toy in toys}
        shown = {toy["kind"] for toy in toys}
        clear = {toy["kind"] for toy in toys if toy["pixels"] >= CLEARLY_IN_VIEW * frame_pixels}
        named = mentions(caption, kinds, colors)
        outcomes["object_precision"] += [kind in shown for _, kind in named]
        outcomes["pair_precision"] += [pair in pairs for pair in named if pair[0]]
        if clear:
            outcomes["pair_coverage"].append(any(color for color, _ in named))
        for word in words:
            said = any(kind == word for _, kind in named)
            if said:
                outcomes[f"{word}_precision"].append(word in shown)
            if word in clear:
                outcomes[f"{word}_recall"].append(said)
            if word in shown:
                outcomes[f"{word}_recall_any"].append(said)
    return {name: Share(sum(hits), len(hits)) for name, hits in outcomes.items()}
