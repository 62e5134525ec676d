"""New captions made of the halves of others."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

_SHORTEST_HALF = 2


def spliced(captions: Sequence[str], count: int, rng: np.random.Generator) -> list[str]:
    """Returns up to `count` captions, each crossing from one to another at a word that both have.

    "a black dog runs on grass" and "a boy runs in the snow" give "a black dog runs in the snow".
    """
    cuts = [
        (words, place)
        for words in map(str.split, captions)
        for place in range(_SHORTEST_HALF, len(words) - _SHORTEST_HALF)
    ]
    endings = defaultdict(list)
    for words, place in cuts:
        endings[words[place]].append(words[place:])
    made = []
    for first, second in rng.random((count if cuts else 0, 2)):
        words, place = cuts[int(first * len(cuts))]
        choices = endings[words[place]]
        made.append(" ".join(words[:place] + choices[int(second * len(choices))]))
    return list(dict.fromkeys(made))
