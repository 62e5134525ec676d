"""Semi-supervised captioning, with the caption as the latent variable of an image."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from keras import ops

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner, LanguagePrior
from keras_intraspeech.objectives.consistency import VIEW_NOISE, another_view, consistency_loss
from keras_intraspeech.objectives.contrastive import image_log_probability
from keras_intraspeech.objectives.guidance import guidance_loss
from keras_intraspeech.objectives.likelihood import log_likelihood, sequence_kl
from keras_intraspeech.objectives.reinforce import leave_one_out_advantages, reinforce_loss
from keras_intraspeech.objectives.vmpo import vmpo_loss
from keras_intraspeech.training.speech.boost import Boost
from keras_intraspeech.training.speech.latent import LABELED_WEIGHT, LatentTrainer
from keras_intraspeech.training.speech.settings import PAPER, SpeechSettings
from keras_intraspeech.training.step import Figures, weighted_mean


def noun_scores(patch_logits: Tensor, words: Any, captions: Tensor, sharpness: float) -> Tensor:
    """Returns `[B, K]`: how well the nouns of captions `[B, K, L]` pick out their own images.

    The naming head is the listener. An image fits a caption by the summed log-odds of its nouns,
    which come from the `[B, P, W]` of `word_logits`, times `sharpness`.
    """
    odds = ops.logsumexp(patch_logits, 1)
    said = ops.any(ops.equal(captions[..., None], words), axis=2)
    return image_log_probability(sharpness * odds, ops.cast(said, odds.dtype))


def modifier_scores(
    backbone: Any, features: Tensor, patch_logits: Tensor, words: Any, captions: Tensor
) -> Tensor:
    """Returns `[B, K]`: the log-probability of the word before each noun, given where that is."""
    losses = [
        backbone.modifier_loss(features, patch_logits, tokens, words)
        for tokens in ops.unstack(captions, axis=1)
    ]
    return -ops.stack(losses, axis=1)


DUAL_SPEED = 10.0
"""The dual variables are `exp(DUAL_SPEED * weight)`, so that they keep up under one optimiser."""


class Images(NamedTuple):
    """A batch of images: uint8 `[B, H, W, 3]` or a tower's output, and the trunk's `[B, P, D]`.

    `weights` are the `sample_weight` of captioned ones, for the scorer's loss.
    """

    pixels: Tensor
    features: Tensor
    weights: Tensor | None = None


class Viewpoint(NamedTuple):
    """The captioner's backbone or the target network, and what it sees in a batch."""

    backbone: Any
    features: Tensor
    word_logits: Tensor


class SpeechTrainer(LatentTrainer):
    """Trains a captioner on a few captions and many images that have none.

    On labeled pairs it maximises `log q(y|x)`. On unlabeled images it samples captions, and
    rewards each with `log p(x|y) + kl_weight * (log p(y) - log q(y|x))`. A subclass says what
    `log p(x|y)` is, in `score_captions`. By default the captioner's naming heads help too; pass
    `**SpeechTrainer.PAPER` for the paper's objective alone.

    Args:
        captioner: q(y|x). It is trained in place.
        estimator: "vmpo", "reinforce", "resampling" or "self_training".
        prior: p(y), which stays frozen. By default one is fitted to the labeled captions.
        seed: Decides the samples.
        mirror: Whether resampling may mirror a view. Leave it off if captions say "left".
        **settings: The other fields of `kis.training.SpeechSettings`, which explains each.
    """

    PAPER: ClassVar[Mapping[str, Any]] = PAPER

    def __init__(
        self,
        captioner: Captioner,
        estimator: str = "vmpo",
        prior: LanguagePrior | None = None,
        *,
        seed: int = 0,
        mirror: bool = False,
        **settings: Any,
    ) -> None:
        own = {key: settings.pop(key) for key in ("name", "dtype") if key in settings}
        known = SpeechSettings().trainer_options()
        for key in settings.keys() - known.keys():
            raise unknown_name("setting", key, known)
        names = ["caption_loss", "naming_loss", "scorer_loss", "consistency_loss", "guidance_loss"]
        names += ["reward", "image_score", "prior_score", "entropy", "kl", "temperature"]
        options = SpeechSettings(estimator, **settings)
        options.trainer_options()
        has_target = estimator != "reinforce" or options.consistency_weight > 0
        rate = options.target_rate if has_target else None
        super().__init__(captioner, prior, rate, names, seed, mirror, **own)
        self.options = options
        if estimator == "vmpo":
            self.duals = self.add_weight(name="duals", shape=(2,), initializer="zeros")
        if options.boost_tolerance:
            self.boost = Boost(content_tokens(self.preprocessor.tokenizer), options.boost_tolerance)

    def score_captions(self, images: Images, captions: Tensor) -> tuple[Tensor, Tensor]:
        """Scores K captions `[B, K, L]` for each of B images.

        It is called on the labeled pairs, with K = 1, and on the sampled captions.

        Returns:
            log p(x|y) as `[B, K]`, and a scalar loss that trains the scorer (0 for a fixed one).
        """
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return super().settings() | self.options.trainer_options()

    def after_update(self, statistics: Any = None) -> None:
        super().after_update()
        if statistics is not None:
            self.boost.learn(statistics)

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        backbone, captions = self.captioner.backbone, batch["captions"]
        resamples = self.options.estimator == "resampling"
        pixels = self.view(batch["images"], 1) if resamples else batch["images"]
        images = Images(pixels, backbone.trunk(pixels), batch.get("weights"))
        _, scorer_loss = self.score_captions(images, captions[:, None])
        labeled = {
            "caption_loss": weighted_mean(
                self.captioner.caption_loss(images.features, captions), batch
            ),
            "naming_loss": weighted_mean(self._naming_loss(images.features, captions), batch),
            "scorer_loss": scorer_loss,
        }
        if "unlabeled" not in batch:
            return {**labeled, "loss": sum(labeled.values())}
        if resamples:
            figures, weight = self._resampled_objective(batch["unlabeled"]), LABELED_WEIGHT
        else:
            figures, weight = self._unlabeled_objective(batch["unlabeled"], images, captions), 1
        return {**labeled, **figures, "loss": weight * sum(labeled.values()) + figures["loss"]}

    def _resampled_objective(self, pixels: Tensor) -> dict[str, Tensor]:
        options, judge = self.options, self._look(self.target, pixels)
        seen, tokens = judge.features, self.proposals(judge.features, options.num_samples)
        captions = ops.reshape(tokens, (-1, options.num_samples, tokens.shape[1]))
        score, _ = self._judge(Images(pixels, seen), judge, captions)
        log_prior, log_speaker = (
            ops.reshape(log_likelihood(logits, tokens), (-1, options.num_samples))
            for logits in (
                self.prior.backbone.decoder.logits(tokens),
                self.target.logits(seen, tokens),
            )
        )
        reward = ops.stop_gradient(score + options.kl_weight * (log_prior - log_speaker))
        chosen = ops.take(tokens, self.resampled(reward, options.kl_weight), axis=0)
        features = self.captioner.backbone.trunk(self.view(pixels, 2))
        naming = self._naming_loss(features, chosen)
        loss = ops.mean(self.imitation_loss(seen, features, chosen) + naming)
        figures = {"reward": reward, "image_score": score, "prior_score": log_prior}
        return {k: ops.mean(v) for k, v in figures.items()} | {
            "loss": options.unlabeled_weight * loss
        }

    def _unlabeled_objective(self, pixels: Tensor, labeled: Images, captions: Tensor) -> Figures:
        online, length = self.captioner.backbone, self.preprocessor.sequence_length
        extra = VIEW_NOISE if self.options.consistency_weight else 0
        noise = self.noise((ops.shape(pixels)[0] * self.options.num_samples, length + extra))
        view = (
            another_view(pixels, noise[:: self.options.num_samples, length:]) if extra else pixels
        )
        own = self._look(online, view)
        images = Images(view, own.features)
        target = own if self.target_rate is None else self._look(self.target, pixels)
        boosting = {}
        if self.options.boost_tolerance:
            seen = online.word_logits(labeled.features, content_tokens(self.preprocessor.tokenizer))
            boosting["statistics"] = self.boost.room(target.word_logits, seen, captions)
            target = target._replace(word_logits=target.word_logits + self.boost.nats)
        if self.options.estimator == "self_training":
            figures = {
                "loss": self.options.unlabeled_weight * self._self_training_loss(images, target)
            }
        else:
            speaker = target if self.options.estimator == "vmpo" else own
            judge = target if self.options.consistency_weight else own
            figures = self._rewarded_objective(images, speaker, judge, noise[:, :length])
        if self.options.consistency_weight:
            losses = consistency_loss(own.word_logits, target.word_logits)
            figures["consistency_loss"] = ops.mean(losses)
            figures["loss"] += self.options.consistency_weight * figures["consistency_loss"]
        return figures | boosting

    def _naming_loss(self, features: Tensor, tokens: Tensor) -> Tensor:
        return self.options.naming_weight * self.captioner.naming_loss(features, tokens)

    def _look(self, backbone: Any, pixels: Tensor) -> Viewpoint:
        features, words = backbone.trunk(pixels), content_tokens(self.preprocessor.tokenizer)
        return Viewpoint(backbone, features, backbone.word_logits(features, words))

    def _self_training_loss(self, images: Images, teacher: Viewpoint) -> Tensor:
        rows, length = ops.shape(images.features)[0], self.preprocessor.sequence_length
        patches = teacher.backbone.patches(teacher.features)
        tokens = ops.stop_gradient(teacher.backbone.decoder.write(rows, length, patches))
        losses = self.captioner.caption_loss, self._naming_loss
        return sum(ops.mean(loss(images.features, tokens)) for loss in losses)

    def _rewarded_objective(
        self, images: Images, speaker: Viewpoint, judge: Viewpoint, noise: Tensor
    ) -> dict[str, Tensor]:
        is_vmpo, seen = self.options.estimator == "vmpo", ops.stop_gradient(speaker.features)
        tokens = ops.stop_gradient(speaker.backbone.sample(seen, noise))

        def by_image(values: Tensor) -> Tensor:
            return ops.reshape(values, (-1, self.options.num_samples))

        logits = self.captioner.backbone.logits(images.features, tokens)
        spoken = ops.stop_gradient(speaker.backbone.logits(seen, tokens) if is_vmpo else logits)
        log_q = by_image(log_likelihood(logits, tokens))
        log_speaker = by_image(log_likelihood(spoken, tokens)) if is_vmpo else log_q
        expected = self.prior.backbone.decoder.logits(tokens)
        log_prior = by_image(log_likelihood(expected, tokens))
        captions = ops.reshape(tokens, (-1, self.options.num_samples, noise.shape[1]))
        score, scorer_loss = self._judge(images, judge, captions)
        reward = ops.stop_gradient(score + self.options.kl_weight * (log_prior - log_speaker))
        advantages = leave_one_out_advantages(reward)
        figures = {
            "reward": ops.mean(reward),
            "image_score": ops.mean(score),
            "prior_score": ops.mean(log_prior),
            "entropy": -ops.mean(log_speaker),
        }
        if is_vmpo:
            kl = sequence_kl(spoken, logits, tokens)
            temperature, multiplier = ops.unstack(ops.exp(DUAL_SPEED * self.duals) + 1e-8, 2)
            bounds = self.options.temperature_bound, self.options.kl_bound
            loss = sum(vmpo_loss(log_q, advantages, kl, temperature, multiplier, *bounds))
            figures |= {"kl": ops.mean(kl), "temperature": temperature}
        else:
            loss = reinforce_loss(log_q, advantages)
        loss = self.options.unlabeled_weight * loss + scorer_loss
        if self.options.guidance_weight:
            words = content_tokens(self.preprocessor.tokenizer)
            seen_as = judge.word_logits, judge.backbone.modifier_head(judge.features)
            guided = guidance_loss(logits, spoken, expected, tokens, words, *seen_as)
            figures["guidance_loss"] = ops.mean(guided)
            loss += self.options.guidance_weight * figures["guidance_loss"]
        return {**figures, "loss": loss}

    def _judge(self, images: Images, judge: Viewpoint, captions: Tensor) -> tuple[Tensor, Tensor]:
        score, loss = (
            self.score_captions(images, captions) if self.options.scorer_weight else (0.0, 0.0)
        )
        score *= self.options.scorer_weight
        words = content_tokens(self.preprocessor.tokenizer)
        if self.options.naming_reward:
            score += noun_scores(judge.word_logits, words, captions, self.options.naming_reward)
        if self.options.modifier_reward:
            score += self.options.modifier_reward * modifier_scores(*judge, words, captions)
        return score, loss
