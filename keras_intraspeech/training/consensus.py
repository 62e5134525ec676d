"""A listener that needs no training: it asks what similar images were called."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from keras_intraspeech.evaluation.cider import LENGTH_SPREAD
from keras_intraspeech.evaluation.words import LONGEST_GRAM, grams_of, metric_words

MOST_IMAGES = 6000
"""Its memory grows with the square of the captioned images, so it keeps the first of them."""
_SHARPNESS, _RIDGE = 2.0, 1.0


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
