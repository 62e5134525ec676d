"""Training a trunk on thousands of names, so that it can tell apart things it has never seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from keras_intraspeech.data.batching import ArrayBatches, Augment, Batch
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.models import Captioner
from keras_intraspeech.objectives.naming import naming_loss
from keras_intraspeech.objectives.replicas import gathered
from keras_intraspeech.training.step import Figures
from keras_intraspeech.training.supervised import NamingTrainer

_RARE = -10.0
"""The log-odds of naming a patch as a stranger, before training."""


class StrangerTrainer(NamingTrainer):
    """Is a `NamingTrainer` whose captions also name things that the captioner is not to keep.

    Those names have rows in a table of the trainer's own, each an offset from one row that they
    share. That row learns what any thing looks like, which finds a stranger in its first frames.

    Args:
        captioner, **kwargs: See `NamingTrainer`.
        strangers: The names.
        cast: How many of them a step weighs, with those of its own captions first.
    """

    def __init__(
        self, captioner: Captioner, strangers: Sequence[str], cast: int = 64, **kwargs: Any
    ) -> None:
        super().__init__(captioner, **kwargs)
        self.cast, width = min(cast, len(strangers)), captioner.backbone.trunk.output_dim + 1
        self._first = self.preprocessor.tokenizer.vocabulary_size
        self._places = {name: self._first + place for place, name in enumerate(strangers)}.get
        self._names = content_tokens(self.preprocessor.tokenizer)
        self.offsets = self.add_weight((len(strangers), width), "zeros", name="words")
        self.shared = self.add_weight((width,), "zeros", name="shared_bias")

    def batches(
        self, images: np.ndarray, captions: Sequence[str], size: int, augment: Augment
    ) -> ArrayBatches:
        """Returns the data for `fit`. Each word of a caption must be a stranger or one token."""
        words = sorted({word for text in captions for word in text.split()})
        known = self.preprocessor.text(w * (not self._places(w)) for w in words)[:, 0].tolist()
        token = {word: self._places(word, own) for word, own in zip(words, known, strict=True)}
        tokens = np.zeros((len(captions), self.preprocessor.sequence_length), np.int32)
        for row, text in zip(tokens, map(str.split, captions), strict=True):
            row[: len(text)] = [token[word] for word in text]
        self._names = np.intersect1d(self._names, tokens)
        batches = _Augmented({"images": images, "captions": tokens}, size, self.seed)
        return batches.but(augment=augment)

    def prepare(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return x

    def before_fit(self, batches: Any) -> Any:
        return batches

    def compute_objective(self, batch: Batch) -> Figures:
        backbone, tokens = self.captioner.backbone, batch["captions"]
        features, count = backbone.trunk(batch["images"]), self.offsets.shape[0]
        said = ops.reshape(gathered(tokens), (-1, 1)) - self._first
        is_said = ops.any(ops.equal(said, ops.arange(count, dtype="int32")), axis=0)
        turn = (ops.arange(count) + self.cast * ops.cast(self.steps_taken, "int32")) % count
        cast = ops.top_k(count * ops.cast(is_said, "int32") + turn, self.cast)[1]
        rows = ops.cast(ops.take(self.offsets, cast, axis=0) + self.shared, features.dtype)
        flat = ops.matmul(
            ops.reshape(features, (-1, features.shape[-1])), ops.transpose(rows[:, 1:])
        )
        logits = ops.reshape(flat + (rows[:, 0] + _RARE), (-1, features.shape[1], self.cast))
        logits = ops.concatenate([backbone.word_logits(features, self._names), logits], axis=-1)
        words = ops.concatenate([ops.cast(self._names, "int32"), cast + self._first])
        modifiers = backbone.modifier_loss(features, logits, tokens, words)
        losses = naming_loss(logits, words, tokens) + self.modifier_weight * modifiers
        return {"loss": ops.mean(losses)}


class _Augmented(ArrayBatches):
    augment: Any

    def batch(self, step: int) -> Batch:
        batch, rng = super().batch(step), np.random.default_rng([self.seed, 2, step])
        return batch | {"images": self.augment(batch["images"], rng)}
