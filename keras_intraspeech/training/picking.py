"""Captions for unlabeled images, picked from all that a captioner said of them and of others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_intraspeech.evaluation import metric_words
from keras_intraspeech.models import Captioner
from keras_intraspeech.models.compiled import chunks
from keras_intraspeech.training.consensus import MOST_IMAGES, Consensus
from keras_intraspeech.training.splicing import spliced

_AT_ONCE = 64
_PARENTS = 8
_NATS_A_WORD = 1.0
"""Forgiven, since likelihood alone prefers the shortest caption."""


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
        nats = captioner.score(np.repeat(features, places.shape[1], axis=0), texts)
        nats += _NATS_A_WORD * np.array([len(metric_words(text)) for text in texts])
        worth = np.take_along_axis(scores, places, 1)
        worth += self.likelihood_weight * nats.reshape(places.shape)
        ranked = np.take_along_axis(places, np.argsort(-worth, kind="stable"), 1)
        return [[self.pool[place] for place in row] for row in ranked]


def _top(scores: np.ndarray, count: int) -> np.ndarray:
    count = min(count, scores.shape[1])
    return np.argpartition(-scores, count - 1)[:, :count]
