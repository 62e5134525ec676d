"""BLEU (Papineni et al. 2002) and ROUGE-L (Lin 2004), as the COCO evaluation computes them."""

import math
from collections.abc import Sequence

from keras_intraspeech.evaluation.cider import Words
from keras_intraspeech.evaluation.words import LONGEST_GRAM, grams_of

# The COCO evaluation adds these to each ratio's two sides, which shows on a small set.
_ABOVE, _BELOW = 1e-15, 1e-9
_RECALL_WEIGHT = 1.2**2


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
