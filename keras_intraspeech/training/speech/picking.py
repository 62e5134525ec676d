"""Captions for unlabeled images, picked from all that a captioner said of them and of others."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from keras_intraspeech.evaluation.metrics import LENGTH_SPREAD, LONGEST_GRAM, grams_of, metric_words
from keras_intraspeech.models import Captioner
from keras_intraspeech.models.compiled import chunks

MOST_IMAGES = 6000
"""Its memory grows with the square of the captioned images, so it keeps the first of them."""
_SHARPNESS, _RIDGE = 2.0, 1.0
_SHORTEST_HALF, _PARENTS, _AT_ONCE = 2, 8, 64
_NATS_A_WORD = 1.0
"""Forgiven, since likelihood alone prefers the shortest caption."""


class Consensus:
    """Predicts how well a caption would agree with those that people would write for an image.

    CIDEr-D is nearly linear in the references' weighted n-grams. Kernel ridge regression predicts
    those from an image's vector, so a caption's expected CIDEr-D is a dot product.

    Args:
        vectors: `[N, D]` for captioned images, as from `Captioner.embed`.
        references: Each one's captions.
    """

    def __init__(self, vectors: NDArray[np.float32], references: Sequence[Sequence[str]]) -> None:
        vectors, references = vectors[:MOST_IMAGES], references[:MOST_IMAGES]
        self._centre = vectors.mean(axis=0)
        self._anchors = self._directions(vectors)
        kernel = self._kernel(vectors)
        kernel[np.diag_indices_from(kernel)] += _RIDGE
        self._factor = linalg.cho_factor(kernel.T, overwrite_a=True)

        worded = [[metric_words(text) for text in texts] for texts in references]
        images_with = Counter(
            gram
            for texts in worded
            for gram in dict.fromkeys(
                g for words in texts for size in grams_of(words) for g in size
            )
        )
        self._unseen = math.log(len(worded) + 1)
        self._grams = {
            gram: (column, self._unseen - math.log(count))
            for column, (gram, count) in enumerate(images_with.items())
        }
        shares = sparse.block_diag([np.full((1, len(texts)), 1 / len(texts)) for texts in worded])
        written = [words for texts in worded for words in texts]
        self._said = (shares @ self._weighted(written)).T.tocsr().astype("f")
        self._lengths = np.unique(list(map(len, written)), return_counts=True)

    def scorer(
        self, captions: Sequence[str]
    ) -> Callable[[NDArray[np.float32]], NDArray[np.float32]]:
        """Returns a map from `[B, D]` images to the expected CIDEr-D of K captions, `[B, K]`."""
        worded, (lengths, counts) = [metric_words(text) for text in captions], self._lengths
        gaps = np.array(list(map(len, worded)))[:, None] - lengths
        usual = np.exp(-(gaps**2) / (2 * LENGTH_SPREAD**2)) @ counts / counts.sum()
        offered = sparse.diags_array(usual * 10 / LONGEST_GRAM) @ self._weighted(worded)
        used = np.unique(offered.indices)
        offered, said = offered[:, used].astype("f"), self._said[used]

        def score(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
            heed = linalg.cho_solve(self._factor, self._kernel(vectors).T, check_finite=False)
            return (offered @ (said @ heed)).T

        return score

    def _directions(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        centred = vectors - self._centre
        return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)

    def _kernel(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        likeness = self._directions(vectors) @ self._anchors.T
        likeness -= 1
        likeness *= _SHARPNESS
        return np.exp(likeness, out=likeness)

    def _weighted(self, captions: Sequence[Sequence[str]]) -> sparse.csr_array:
        """Returns a row for each caption. A repeated n-gram adds to its norm, and earns once."""
        rows, columns, values = [], [], []
        for row, words in enumerate(captions):
            for grams in grams_of(words):
                known = [self._grams.get(gram, (-1, self._unseen)) for gram in grams]
                norm = math.hypot(*(n * k[1] for n, k in zip(grams.values(), known, strict=True)))
                for column, rarity in known:
                    if column >= 0:
                        rows.append(row)
                        columns.append(column)
                        values.append(rarity / norm)
        shape = len(captions), len(self._grams)
        return sparse.csr_array((values, (rows, columns)), shape, np.float32)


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


class Picker:
    """Lets a `Consensus` listener shortlist captions from a pool, and the captioner check them.

    The listener counts n-grams, so its favourite can be nonsense such as "a man in a young boy in
    a pool". The captioner's likelihood rules that out, as the paper's language prior does.

    Args:
        captioner: One that sees through a tower.
        images, references: The captioned images, and the captions of each.
        pool: The captions to pick from.
        shortlist: How many the captioner checks for each image.
        likelihood_weight: The expected CIDEr-D that one nat of log q(y|x) is worth.
    """

    def __init__(
        self,
        captioner: Captioner,
        images: Any,
        references: Sequence[Sequence[str]],
        pool: Sequence[str],
        shortlist: int,
        likelihood_weight: float,
    ) -> None:
        self.captioner, self.likelihood_weight = captioner, likelihood_weight
        self.pool, self.shortlist = list[str](), shortlist
        self.listener = Consensus(captioner.embed(images[:MOST_IMAGES]), references)
        self._add(pool)

    def splice(self, images: Any, count: int, rng: np.random.Generator) -> None:
        """Adds to the pool up to `count` crosses between the captions that suit `images` best.

        A sample is seldom right in both its subject and its setting.
        """
        parts = (self.captioner.embed(images[part]) for part in chunks(images, _AT_ONCE))
        best = np.unique(np.concatenate([_top(self._score(part), _PARENTS) for part in parts]))
        self._add(spliced([self.pool[place] for place in best], count, rng))

    def pick(self, images: Any, count: int) -> list[list[str]]:
        """Returns up to `count` captions for each image, the best first."""
        parts = chunks(images, _AT_ONCE)
        return [texts[:count] for part in parts for texts in self._ranked(images[part])]

    def _add(self, captions: Sequence[str]) -> None:
        self.pool = list(dict.fromkeys([*self.pool, *captions]))
        self._score = self.listener.scorer(self.pool)

    def _ranked(self, images: Any) -> list[list[str]]:
        captioner = self.captioner
        features = captioner.preprocessor.images(images)
        scores = self._score(captioner.embed(features))
        places = _top(scores, self.shortlist)
        texts = [self.pool[place] for place in places.ravel()]
        # A sample that never ended, or a splice, can be longer than the captioner reads.
        nats = captioner.score(np.repeat(features, places.shape[1], axis=0), texts, truncate=True)
        nats += _NATS_A_WORD * np.array([len(metric_words(text)) for text in texts])
        worth = np.take_along_axis(scores, places, 1)
        worth += self.likelihood_weight * nats.reshape(places.shape)
        ranked = np.take_along_axis(places, np.argsort(-worth, kind="stable"), 1)
        return [[self.pool[place] for place in row] for row in ranked]


def _top(scores: np.ndarray, count: int) -> np.ndarray:
    count = min(count, scores.shape[1])
    return np.argpartition(-scores, count - 1)[:, :count]
