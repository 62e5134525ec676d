"""What the trainers share that take the caption for the latent variable of an unlabeled image."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras

from keras_intraspeech.models import Captioner, LanguagePrior
from keras_intraspeech.models.base import SpeechModel
from keras_intraspeech.models.optimizer import default_optimizer
from keras_intraspeech.training.supervised import CaptionTrainer, PairTrainer, PriorTrainer

WARM_UP_EPOCHS, WARM_UP_STEPS = 20, 400
"""A prior or listener that the trainer made is first fitted for the shorter of these."""


class LatentTrainer(CaptionTrainer):
    """Holds a frozen prior, and a target network that follows the captioner.

    Args:
        captioner: q(y|x). It is trained in place.
        prior: p(y). For None, one is fitted to the labeled captions.
        target_rate: How far the target network moves at each step, or None to have none.
        metric_names, seed: See `Trainer`.
    """

    default_monitor, uses_unlabeled = "val_caption_loss", True

    def __init__(
        self,
        captioner: Captioner,
        prior: LanguagePrior | None,
        target_rate: float | None,
        metric_names: Sequence[str],
        seed: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(captioner, metric_names, seed, **kwargs)
        self._prior_is_new, self.target_rate = prior is None, target_rate
        self.prior = self.companion(prior, LanguagePrior)
        if target_rate is not None:
            self.target = type(captioner.backbone).from_config(captioner.backbone.get_config())
            self.target.trainable = False
            self.target.set_weights(captioner.backbone.get_weights())

    def companion(self, model: Any, cls: type[SpeechModel], **sizes: Any) -> Any:
        """Returns `model` if it reads the captioner's tokens, or for None a new `cls` that does."""
        ours = self.captioner.preprocessor
        if model is None:
            sizes |= dict(sequence_length=ours.sequence_length, dtype=self.captioner.dtype_policy)
            return cls.from_tokenizer(ours.tokenizer, **sizes)
        theirs = model.preprocessor
        if (theirs.tokenizer.proto, theirs.sequence_length) != (
            ours.tokenizer.proto,
            ours.sequence_length,
        ) or (theirs.image_size is not None and theirs.image_spec != ours.image_spec):
            raise ValueError(
                f"The {cls.__name__} must have the captioner's tokenizer, sequence length and "
                f"image size. Build one with {cls.__name__}.from_tokenizer()."
            )
        return model

    def warm_up(
        self, trainer: PairTrainer, batches: Any, optimizer: keras.Optimizer | None = None
    ) -> None:
        """Fits a new companion to the labeled data, so that its first rewards mean something."""
        batches = batches.labeled_only()
        if isinstance(getattr(batches, "source", None), Iterator):
            raise ValueError("A generator can be read only once. Pass a data set or arrays.")
        steps = min(WARM_UP_EPOCHS * (batches.steps_per_epoch or WARM_UP_STEPS), WARM_UP_STEPS)
        trainer.compile(optimizer or default_optimizer(5e-3))
        trainer.fit(batches, steps_per_epoch=steps, verbose=0)

    def frozen_layers(self) -> list[keras.Layer]:
        return [self.prior]

    def before_first_step(self, batches: Any) -> None:
        if self._prior_is_new:
            self.warm_up(PriorTrainer(self.prior), batches)
        if self.target_rate is not None:
            self.target.set_weights(self.captioner.backbone.get_weights())

    def after_update(self, statistics: Any = None) -> None:
        if self.target_rate is not None:
            pairs = zip(self.target.weights, self.captioner.backbone.weights, strict=True)
            for slow, fast in pairs:
                slow.assign_add(self.target_rate * (fast - slow))
