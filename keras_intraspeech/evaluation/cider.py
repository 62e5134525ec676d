"""CIDEr-D (Vedantam, Zitnick and Parikh 2015), as the COCO evaluation computes it."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from keras_intraspeech.evaluation.words import LONGEST_GRAM, Grams, grams_of

LENGTH_SPREAD = 6.0

Words = Sequence[str]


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
