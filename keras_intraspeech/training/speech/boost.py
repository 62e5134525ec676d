"""Raising a teacher's odds of a rare word, which it would otherwise seldom pass on."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.objectives.replicas import gathered

_SPEED, _MOST = 4.0, 1.5
"""A step adds this multiple of the share of false claims that is unspent, up to so many nats."""


class Boost(keras.Layer):
    """Holds the `nats` that are added to the logits of each of `words`.

    They grow until a word's false claims on captioned images are `tolerance` times its claims on
    unlabeled ones. Captions often leave out a common thing, so its word gets no boost.
    """

    def __init__(self, words: np.ndarray, tolerance: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._words, self.tolerance = words, tolerance
        self.nats = self.add_weight(words.shape, "zeros", trainable=False, name="nats")
        self.built = True

    def room(self, unlabeled: Tensor, labeled: Tensor, captions: Tensor) -> Tensor:
        """Returns each word's unspent share, from the `word_logits` of the two kinds of image."""
        is_absent = ops.all(ops.not_equal(captions[..., None], self._words), axis=1)
        false = ops.mean(ops.where(is_absent, self._claims(labeled), 0.0), axis=0)
        return self.tolerance * ops.mean(self._claims(unlabeled), axis=0) - false

    def learn(self, room: Tensor) -> None:
        """Takes one step, given what `room` returned on each device."""
        step = _SPEED * ops.mean(gathered(room[None]), axis=0)
        self.nats.assign(ops.clip(self.nats + step, 0, _MOST))

    def _claims(self, patch_logits: Tensor) -> Tensor:
        """Is 1 where a word would more likely be said of an image than not."""
        return ops.cast(ops.logsumexp(patch_logits + self.nats, axis=1) > 0, "float32")
