"""What the trainers share that take the caption for the latent variable of an unlabeled image."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner, LanguagePrior
from keras_intraspeech.models.base import SpeechModel
from keras_intraspeech.models.compiled import under_xla
from keras_intraspeech.models.optimizer import default_optimizer
from keras_intraspeech.objectives.consistency import VIEW_NOISE, another_view
from keras_intraspeech.training.supervised import CaptionTrainer, PairTrainer, PriorTrainer

WARM_UP_EPOCHS, WARM_UP_STEPS = 20, 400
"""A prior or listener that the trainer made is first fitted for the shorter of these."""
LABELED_WEIGHT = 0.5
"""Beside resampled captions. At full weight the few true ones are learned by heart."""


class LatentTrainer(CaptionTrainer):
    """Holds a frozen prior, and a target network that follows the captioner.

    Args:
        captioner: q(y|x). It is trained in place.
        prior: p(y). For None, one is fitted to the labeled captions.
        target_rate: How far the target network moves at each step, or None to have none.
        metric_names, seed: See `Trainer`.
        mirror: Whether a view may be mirrored. Leave it off if captions say "left" or "right".
    """

    default_monitor, uses_unlabeled = "val_caption_loss", True

    def __init__(
        self,
        captioner: Captioner,
        prior: LanguagePrior | None,
        target_rate: float | None,
        metric_names: Sequence[str],
        seed: int,
        mirror: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(captioner, metric_names, seed, **kwargs)
        self._prior_is_new, self.target_rate, self.mirror = prior is None, target_rate, mirror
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
        differences = {
            "tokenizer": theirs.tokenizer.proto != ours.tokenizer.proto,
            f"sequence length of {ours.sequence_length}": theirs.sequence_length
            != ours.sequence_length,
            "image size": theirs.image_size is not None and theirs.image_spec != ours.image_spec,
        }
        if wrong := " and ".join(filter(differences.get, differences)):
            raise ValueError(
                f"The {cls.__name__} must have the captioner's {wrong}. Build one so, with "
                f"{cls.__name__}.from_tokenizer()."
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

    def view(self, images: Tensor, stream: int) -> Tensor:
        """In training, rescales and shifts images, and changes the light of any that are pixels."""
        if not self.is_training:
            return images
        noise = self.noise((ops.shape(images)[0], VIEW_NOISE + 5), stream)
        view = another_view(images, noise)
        if len(images.shape) == 3:
            return view
        side, light, tint = ops.split(2 * noise[:, None, None, VIEW_NOISE:] - 1, [1, 2], axis=-1)
        view = ops.where(side < 0, ops.flip(view, 2), view) if self.mirror else view
        return ops.clip(ops.cast(view, "float32") * (1 + 0.1 * light + 0.03 * tint), 0, 255)

    def proposals(self, seen: Tensor, count: int) -> Tensor:
        """Draws `count` of the target network's captions for each image, `[B * count, L]`."""
        noise = self.noise((ops.shape(seen)[0] * count, self.preprocessor.sequence_length))
        tokens = under_xla(self.target.sample)(seen, noise)
        return ops.stop_gradient(ops.reshape(tokens, ops.shape(noise)))

    def resampled(self, rewards: Tensor, temperature: float = 1.0) -> Tensor:
        """Draws a proposal's row for each image, by exp(`rewards` `[B, K]` / `temperature`)."""
        # The highest of the rewards, each with Gumbel's noise, is such a draw.
        luck = -ops.log(-ops.log(self.noise(ops.shape(rewards), 3) + 1e-9))
        best = ops.cast(ops.argmax(rewards + temperature * luck, axis=1), "int32")
        return best + rewards.shape[1] * ops.arange(ops.shape(best)[0], dtype="int32")

    def imitation_loss(self, seen: Tensor, features: Tensor, tokens: Tensor) -> Tensor:
        """Returns -log q(y|x), as the mean of the image as it was `seen` and of another view.

        Only the image as it is shows the decoder why this caption was the one chosen.
        """
        return sum(self.captioner.caption_loss(x, tokens) for x in (features, seen)) / 2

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
