"""Semi-supervised captioning, with the caption as the latent variable of an image."""

from typing import Any, NamedTuple

import keras
from keras import ops

from keras_intraspeech.arguments import check_range
from keras_intraspeech.data.batching import MixedBatches
from keras_intraspeech.data.stop_words import content_tokens
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner, LanguagePrior
from keras_intraspeech.models.base import SpeechModel, default_optimizer
from keras_intraspeech.names import unknown_name
from keras_intraspeech.objectives.likelihood import log_likelihood, sequence_kl
from keras_intraspeech.objectives.reinforce import leave_one_out_advantages, reinforce_loss
from keras_intraspeech.objectives.vmpo import vmpo_loss
from keras_intraspeech.training.captions import CaptionTrainer

ESTIMATORS = ("vmpo", "reinforce")
WARM_UP_EPOCHS, WARM_UP_STEPS = 20, 400
"""A prior or listener that the trainer made is first fitted for the shorter of these."""

DUAL_SPEED = 10.0
"""The dual variables are `exp(DUAL_SPEED * weight)`, so that they keep up under one optimiser."""


class Images(NamedTuple):
    """A batch of images: uint8 `[B, H, W, 3]`, and the captioner's trunk's `[B, P, D]`."""

    pixels: Tensor
    features: Tensor


class SpeechTrainer(CaptionTrainer):
    """Trains a captioner on a few captions and many images that have none.

    On labeled pairs it maximises `log q(y|x)`. On unlabeled images it samples captions, and
    rewards each with `log p(x|y) + kl_weight * (log p(y) - log q(y|x))`. A subclass says what
    `log p(x|y)` is, in `score_captions`.

    Args:
        captioner: q(y|x). It is trained in place.
        estimator: "vmpo" or "reinforce".
        prior: p(y), which stays frozen. By default one is fitted to the labeled captions.
        num_samples: Captions drawn for each image. They are each other's baseline.
        kl_weight: The pull towards the prior; 1 in the paper's bound.
        unlabeled_weight: The weight of the estimator's loss.
        naming_reward: Adds to the scorer's judgement this multiple of the naming head's log-odds
            of each of the caption's nouns. With few captions that head knows shapes better than
            a scorer does. Much above 1 it drowns the reward for the other words.
        modifier_reward: Adds this multiple of the naming head's log-probability of the word
            before each noun. `naming_reward` alone pays for a ball in view whatever colour it is
            given, so a scorer that is poor at matching colours to toys needs this beside it.
        target_rate: How far V-MPO's target network moves towards the captioner at each step.
        temperature_bound, kl_bound: V-MPO's eps_eta and eps_alpha.
        seed: Decides the samples.
    """

    default_monitor = "val_caption_loss"

    def __init__(
        self,
        captioner: Captioner,
        estimator: str = "vmpo",
        prior: LanguagePrior | None = None,
        *,
        num_samples: int = 4,
        kl_weight: float = 0.3,
        unlabeled_weight: float = 1.0,
        naming_reward: float = 0.0,
        modifier_reward: float = 0.0,
        target_rate: float = 0.05,
        temperature_bound: float = 0.1,
        kl_bound: float = 0.3,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        if estimator not in ESTIMATORS:
            raise unknown_name("estimator", estimator, ESTIMATORS)
        if num_samples < 2:
            raise ValueError("num_samples must be at least 2: samples are each other's baseline.")
        check_range(0, 1, target_rate=target_rate)
        check_range(0, 1000, kl_weight=kl_weight, unlabeled_weight=unlabeled_weight)
        check_range(0, 1000, naming_reward=naming_reward, modifier_reward=modifier_reward)
        check_range(0, 1000, temperature_bound=temperature_bound, kl_bound=kl_bound)
        names = ["caption_loss", "naming_loss", "scorer_loss", "reward", "image_score"]
        names += ["prior_score", "entropy", "kl", "temperature"]
        super().__init__(captioner, names, seed, **kwargs)
        self.estimator, self.num_samples = estimator, num_samples
        self.kl_weight, self.unlabeled_weight = kl_weight, unlabeled_weight
        self.naming_reward, self.modifier_reward = naming_reward, modifier_reward
        self.target_rate = target_rate
        self.temperature_bound, self.kl_bound = temperature_bound, kl_bound
        self._prior_is_new = prior is None
        self.prior = self.companion(prior, LanguagePrior)
        if estimator == "vmpo":
            self.target = type(captioner.backbone).from_config(captioner.backbone.get_config())
            self.target.trainable = False
            self.target.set_weights(captioner.backbone.get_weights())
            self.duals = self.add_weight(name="duals", shape=(2,), initializer="zeros")

    def score_captions(self, images: Images, captions: Tensor) -> tuple[Tensor, Tensor]:
        """Scores K captions `[B, K, L]` for each of B images.

        It is called on the labeled pairs, with K = 1, and on the sampled captions.

        Returns:
            log p(x|y) as `[B, K]`, and a scalar loss that trains the scorer (0 for a fixed one).
        """
        raise NotImplementedError

    def naming_vectors(self, images: Images, captions: Tensor) -> tuple[Tensor, Tensor]:
        """Returns `[B, N]` for the images and `[B, K, N]` for the captions: see `naming_reward`."""
        words = content_tokens(self.captioner.preprocessor.tokenizer)
        odds = ops.logsumexp(self.captioner.backbone.word_logits(images.features, words), 1)
        said = ops.any(ops.equal(captions[..., None], words), axis=2)
        return self.naming_reward * odds, ops.cast(said, odds.dtype)

    def modifier_scores(self, images: Images, captions: Tensor) -> Tensor:
        """Returns `[B, K]` for captions `[B, K, L]`: see `modifier_reward`."""
        backbone, words = self.captioner.backbone, content_tokens(self.preprocessor.tokenizer)
        logits = backbone.word_logits(images.features, words)
        losses = [
            backbone.modifier_loss(images.features, logits, tokens, words)
            for tokens in ops.unstack(captions, axis=1)
        ]
        return -self.modifier_reward * ops.stack(losses, axis=1)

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
        ) or theirs.image_size not in (None, ours.image_size):
            raise ValueError(
                f"The {cls.__name__} must have the captioner's tokenizer, sequence length and "
                f"image size. Build one with {cls.__name__}.from_tokenizer()."
            )
        return model

    def warm_up(self, model: SpeechModel, batches: Any) -> None:
        """Fits a new companion to the labeled data, so that its first rewards mean something."""
        if isinstance(batches, MixedBatches):
            batches = batches.labeled_only()
            steps = min(WARM_UP_EPOCHS * len(batches), WARM_UP_STEPS)
        else:
            batches, steps = batches.repeat(WARM_UP_EPOCHS).take(WARM_UP_STEPS), None
        model.compile(default_optimizer(5e-3))
        model.fit(batches, steps_per_epoch=steps, verbose=0)

    def frozen_layers(self) -> list[keras.Layer]:
        return [self.prior]

    def before_first_step(self, batches: Any) -> None:
        if self._prior_is_new:
            self.warm_up(self.prior, batches)
        if self.estimator == "vmpo":
            self.target.set_weights(self.captioner.backbone.get_weights())

    def after_update(self, statistics: Any = None) -> None:
        if self.estimator == "vmpo":
            for slow, fast in zip(
                self.target.weights, self.captioner.backbone.weights, strict=True
            ):
                slow.assign_add(self.target_rate * (fast - slow))

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        backbone, captions = self.captioner.backbone, batch["captions"]
        images = Images(batch["images"], backbone.trunk(batch["images"]))
        _, scorer_loss = self.score_captions(images, captions[:, None])
        labeled = {
            "caption_loss": ops.mean(self.captioner.caption_loss(images.features, captions)),
            "naming_loss": ops.mean(self.captioner.naming_loss(images.features, captions)),
            "scorer_loss": scorer_loss,
        }
        figures = self._unlabeled_objective(batch["unlabeled"]) if "unlabeled" in batch else {}
        return {**labeled, **figures, "loss": sum(labeled.values()) + figures.get("loss", 0.0)}

    def _unlabeled_objective(self, pixels: Tensor) -> dict[str, Tensor]:
        online, samples = self.captioner.backbone, self.num_samples
        length = self.captioner.preprocessor.sequence_length
        images = Images(pixels, online.trunk(pixels))
        is_vmpo = self.estimator == "vmpo"
        speaker = self.target if is_vmpo else online
        seen = ops.stop_gradient(speaker.trunk(pixels) if is_vmpo else images.features)
        noise = self.noise((ops.shape(pixels)[0] * samples, length))
        tokens = ops.stop_gradient(speaker.sample(seen, noise))

        def by_image(values: Tensor) -> Tensor:
            return ops.reshape(values, (-1, samples))

        logits = online.logits(images.features, tokens)
        speaker_logits = ops.stop_gradient(speaker.logits(seen, tokens) if is_vmpo else logits)
        log_q = by_image(log_likelihood(logits, tokens))
        log_speaker = by_image(log_likelihood(speaker_logits, tokens)) if is_vmpo else log_q
        log_prior = by_image(self.prior.backbone(tokens))
        captions = ops.reshape(tokens, (-1, samples, length))
        score, scorer_loss = self.score_captions(images, captions)
        if self.modifier_reward:
            score += self.modifier_scores(images, captions)
        reward = ops.stop_gradient(score + self.kl_weight * (log_prior - log_speaker))
        advantages = leave_one_out_advantages(reward)
        figures = {
            "reward": ops.mean(reward),
            "image_score": ops.mean(score),
            "prior_score": ops.mean(log_prior),
            "entropy": -ops.mean(log_speaker),
        }
        if is_vmpo:
            kl = sequence_kl(speaker_logits, logits, tokens)
            temperature, multiplier = ops.unstack(ops.exp(DUAL_SPEED * self.duals) + 1e-8, 2)
            bounds = self.temperature_bound, self.kl_bound
            loss = sum(vmpo_loss(log_q, advantages, kl, temperature, multiplier, *bounds))
            figures |= {"kl": ops.mean(kl), "temperature": temperature}
        else:
            loss = reinforce_loss(log_q, advantages)
        return {**figures, "loss": self.unlabeled_weight * loss + scorer_loss}
