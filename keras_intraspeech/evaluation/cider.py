"""CIDEr-D (Vedantam, Zitnick and Parikh 2015), as the COCO evaluation computes it."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

_LONGEST_GRAM = 4
_LENGTH_SPREAD = 6.0

Grams = Counter[tuple[str, ...]]


def cider(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Returns the mean CIDEr-D of one caption for each image, against its references.

    Words are what spaces separate. An n-gram weighs more the fewer images' references hold it,
    so a score compares only with those of the same references.
    """
    if len(candidates) != len(references) or not len(references) or not all(map(len, references)):
        raise ValueError("CIDEr needs one candidate and at least one reference for each image.")
    images_with = Counter(
        gram for texts in references for gram in {g for text in texts for g in _grams(text)}
    )

    def weighted(text: str) -> list[dict[tuple[str, ...], float]]:
        by_size: list[dict[tuple[str, ...], float]] = [{} for _ in range(_LONGEST_GRAM)]
        for gram, count in _grams(text).items():
            rarity = math.log(len(references) / max(images_with[gram], 1))
            by_size[len(gram) - 1][gram] = count * rarity
        return by_size

    def score(candidate: str, texts: Sequence[str]) -> float:
        ours, length = weighted(candidate), _pairs(candidate)
        return 10 * fmean(
            fmean(map(_clipped_cosine, ours, weighted(text)))
            * math.exp(-((length - _pairs(text)) ** 2) / (2 * _LENGTH_SPREAD**2))
            for text in texts
        )

    return fmean(map(score, candidates, references))


def _grams(text: str) -> Grams:
    words = text.split()
    sizes = range(1, _LONGEST_GRAM + 1)
    return Counter(tuple(words[i : i + n]) for n in sizes for i in range(len(words) - n + 1))


def _pairs(text: str) -> int:
    # The COCO evaluation measures a length in bigrams.
    return max(len(text.split()) - 1, 0)


def _clipped_cosine(
    ours: dict[tuple[str, ...], float], theirs: dict[tuple[str, ...], float]
) -> float:
    shared = sum(min(ours.get(gram, 0), weight) * weight for gram, weight in theirs.items())
    return shared and shared / (math.hypot(*ours.values()) * math.hypot(*theirs.values()))
