"""The latent-caption objective, with a listener that judges each word."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import check_counts, check_range
from keras_intraspeech.data.batching import Batch
from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.words import WordListener
from keras_intraspeech.models import Captioner, LanguagePrior
from keras_intraspeech.models.base import IMAGES
from keras_intraspeech.models.compiled import Compiled, under_xla
from keras_intraspeech.objectives.likelihood import (
    log_likelihood,
    sequence_kl,
    written_mask,
)
from keras_intraspeech.objectives.replicas import gathered
from keras_intraspeech.training.speech.latent import LABELED_WEIGHT, WARM_UP_STEPS, LatentTrainer
from keras_intraspeech.training.step import Figures, weighted_mean
from keras_intraspeech.training.supervised import PairTrainer

_EXACT_SAMPLES, _DESCRIBED_AT_ONCE = 2, 64
_LEEWAY = 2.0
"""A word is out of place where the prior finds it this many nats less likely than usual."""
_MARGIN = 0.3
"""A word is worth adding if it has this many nats more evidence than usual."""
_RECORDED = 6
_MEMORY = 0.98
"""How much of each word's record is kept at a step."""
_FIRST_PASSES, _FIRST_STEPS = 50, 600
"""A slow start lasts for the longer of so many passes over the true captions, and so many steps."""


class WordSpeech(LatentTrainer):
    """Trains a captioner together with a `WordListener`, which reads the captioner's patches.

    The target network draws captions for an unlabeled image, and each gets the paper's reward,
    `log p(x|y) + log p(y) - log q(y|x)`. One is then drawn in proportion to `exp(reward)`, and if
    it is clear, the captioner and the listener learn it from another view of the image. The decoder
    also learns it from the image as it is.

    A captioner that is new to its captions starts slowly, or it would learn its own guesses. It is
    at first supervised, and the views and the unlabeled images come in by degrees.

    Args:
        captioner: q(y|x). It is trained in place.
        prior: p(y), which stays frozen. By default one is fitted to the labeled captions.
        num_samples: Captions drawn for each image.
        sharpness: Adds to log p(x|y) this multiple of how much more evidence each word has than it
            usually has. The captioner then names what it sees best, and not all that it can guess.
        exact_weight: Of a second estimate of the objective without `sharpness`, which is exact over
            each next word. It has no noise from sampling, and keeps the wording like the labels'.
        self_training: True is the control. The target network's greedy caption takes the place of
            the rewarded one, with the same views, and there is no listener.
        mirror: Whether a view may be mirrored. Leave it off if captions say "left" or "right".
        target_rate: How far the target network moves towards the captioner at each step.
        seed: Decides the samples and the views.

    Example:
        >>> trainer = kis.training.WordSpeech(
        ...     kis.Captioner.from_preset("captioner_toyhouse"),
        ...     kis.LanguagePrior.from_preset("prior_toyhouse"),
        ... )
        >>> history = trainer.fit(images, captions, unlabeled=unlabeled, verbose=0)
    """

    def __init__(
        self,
        captioner: Captioner,
        prior: LanguagePrior | None = None,
        *,
        num_samples: int = 8,
        sharpness: float = 10.0,
        exact_weight: float = 0.7,
        self_training: bool = False,
        mirror: bool = False,
        target_rate: float = 0.03,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        check_counts(_EXACT_SAMPLES, num_samples=num_samples)
        check_range(0, 1000, sharpness=sharpness, exact_weight=exact_weight)
        check_range(0, 1, target_rate=target_rate)
        names = ["caption_loss", "listener_loss", "reward", "image_score", "prior_score"]
        super().__init__(captioner, prior, target_rate, names, seed, mirror, **kwargs)
        self.num_samples, self.sharpness, self.exact_weight = num_samples, sharpness, exact_weight
        self.self_training = self_training
        size = captioner.backbone.config["vocabulary_size"]
        self.listener = WordListener(size, captioner.backbone.trunk.output_dim)
        # Of each word in recent samples: how often it came, and the sums of its evidence, of what
        # it added to log p(x|y), and of its log-probability under the prior. Then the sums of
        # the first two's means over its rivals, the words that the prior would allow in its place.
        self.record = self.add_weight((_RECORDED, size), "zeros", trainable=False, name="record")
        self.slow_start = self.add_weight((), "zeros", trainable=False, name="slow_start")

    def describe(self, images: Any, seed: int = 0) -> Any:
        """Returns the best rewarded of `num_samples` captions of each image.

        These are more often true than the captioner's own, and `SentenceTrainer` can teach it them.
        """
        if not ops.any(self.record[0] > 0):
            raise ValueError("describe() needs a listener. Fit with unlabeled images first.")
        rng, shape = (
            np.random.default_rng(seed),
            (self.num_samples, self.preprocessor.sequence_length),
        )

        def best(images: Tensor, noise: Tensor) -> Tensor:
            seen, noise = self.target.trunk(images), ops.reshape(noise, (-1, shape[1]))
            tokens = ops.reshape(under_xla(self.target.sample)(seen, noise), ops.shape(noise))
            rewards = ops.reshape(under_xla(self._judge)(seen, tokens)[0], (-1, shape[0]))
            places = ops.argmax(rewards, axis=1)[:, None, None]
            return ops.take_along_axis(ops.reshape(tokens, (-1, *shape)), places, axis=1)[:, 0]

        choose, decode = Compiled(self, best), self.preprocessor.tokenizer.decode

        def run(images: np.ndarray) -> np.ndarray:
            return choose(images, rng.random((len(images), *shape), np.float32))

        return self.captioner._over(run, IMAGES, images, then=decode, size=_DESCRIBED_AT_ONCE)

    def before_first_step(self, batches: Any) -> None:
        super().before_first_step(batches)
        if batches.has_unlabeled and not self.self_training:
            # Without so strong a decay, the listener learns its few images by heart.
            rate = keras.optimizers.schedules.CosineDecay(1e-2, WARM_UP_STEPS)
            optimizer = keras.optimizers.AdamW(rate, weight_decay=4.0)
            optimizer.exclude_from_weight_decay(var_names=["bias"])
            self.warm_up(
                _ListenerFit(self.captioner, self.prior, self.listener), batches, optimizer
            )
            if self._is_new_to(labeled := batches.labeled_only()):
                passes = _FIRST_PASSES * (labeled.steps_per_epoch or 0)
                self.slow_start.assign(max(passes, _FIRST_STEPS))

    def _is_new_to(self, labeled: Any) -> bool:
        """Says if the captioner guesses the true captions worse than the prior, which is blind."""
        batch = next(labeled.in_order())[0]
        images, captions = (ops.convert_to_tensor(batch[key]) for key in ("images", "captions"))
        loss = self.captioner.caption_loss(self.captioner.backbone.trunk(images), captions)
        blind = -log_likelihood(self.prior.backbone.decoder.logits(captions), captions)
        return bool(ops.mean(loss - blind) > 0)

    def after_update(self, statistics: Any = None) -> None:
        super().after_update()
        if statistics is not None:
            self.record.assign(_MEMORY * self.record + ops.sum(gathered(statistics[None]), axis=0))

    def compute_objective(self, batch: Batch) -> Figures:
        captioner, captions = self.captioner, batch["captions"]
        progress = (ops.cast(self.steps_taken, "float32") + 1) / (self.slow_start + 1)
        trust = ops.power(ops.minimum(progress, 1.0), 3)
        view = self.view(batch["images"], 1)
        is_viewed = self.noise((ops.shape(view)[0], *[1] * (len(view.shape) - 1)), 4) < trust
        view = ops.where(is_viewed, view, ops.cast(batch["images"], view.dtype))
        features = captioner.backbone.trunk(view)
        figures = {"caption_loss": weighted_mean(captioner.caption_loss(features, captions), batch)}
        loss = figures["caption_loss"] + weighted_mean(
            captioner.naming_loss(features, captions), batch
        )
        if not self.self_training:
            heard = _listener_loss(self.prior, self.listener, features, captions)
            figures["listener_loss"] = weighted_mean(heard, batch)
            loss += figures["listener_loss"]
        if "unlabeled" not in batch:
            return figures | {"loss": loss}
        seen = ops.stop_gradient(self.target.trunk(batch["unlabeled"]))
        features = captioner.backbone.trunk(self.view(batch["unlabeled"], 2))
        figures |= (self._copied if self.self_training else self._rewarded)(seen, features)
        return figures | {"loss": LABELED_WEIGHT * loss + trust * figures["loss"]}

    def _copied(self, seen: Tensor, features: Tensor) -> Figures:
        rows, length = ops.shape(seen)[0], self.preprocessor.sequence_length
        write = under_xla(lambda x: self.target.decoder.write(rows, length, self.target.patches(x)))
        tokens = ops.stop_gradient(ops.reshape(write(seen), (rows, length)))
        naming = self.captioner.naming_loss(features, tokens)
        return {"loss": ops.mean(self.imitation_loss(seen, features, tokens) + naming)}

    def _rewarded(self, seen: Tensor, features: Tensor) -> Figures:
        tokens = self.proposals(seen, self.num_samples)
        judged = keras.tree.map_structure(ops.stop_gradient, under_xla(self._judge)(seen, tokens))
        reward, is_clear, expected, heard, figures = judged

        def by_image(x: Tensor) -> Tensor:
            return ops.reshape(x, (-1, self.num_samples, *x.shape[1:]))

        best = self.resampled(by_image(reward))
        chosen, expected = ops.take(tokens, best, axis=0), ops.take(expected, best, axis=0)
        evidence = self.listener.evidence(features, chosen, are_labels=False)
        losses = self.imitation_loss(seen, features, chosen)
        losses -= log_likelihood(expected + evidence, chosen)
        # Where nothing is clear, the best reward goes to whatever the listener cannot check.
        loss = ops.mean(losses * ops.take(is_clear, best))

        first, heard = (
            ops.reshape(by_image(x)[:, :_EXACT_SAMPLES], (-1, *x.shape[1:]))
            for x in (tokens, heard)
        )
        exact = sequence_kl(heard, self.captioner.backbone.logits(seen, first), first)
        return figures | {"loss": loss + self.exact_weight * ops.mean(exact)}

    def _judge(self, seen: Tensor, tokens: Tensor) -> tuple[Any, ...]:
        """Returns rewards, which samples are clear, the prior's and listener's logits, figures."""
        expected = ops.log_softmax(self.prior.backbone.decoder.logits(tokens))
        evidence, written = self.listener.evidence(seen, tokens), written_mask(tokens)
        means = self.record[1:] / (self.record[0] + 1e-3)
        heard = _heard(expected, evidence, expected < means[2] - _LEEWAY)
        own, log_prior, told = (
            ops.take_along_axis(x, tokens[..., None], axis=-1)[..., 0]
            for x in (evidence, expected, heard - expected)
        )

        usual, usually_told, usual_prior, bar, rivals_told = (
            ops.take(row, tokens) for row in ops.unstack(means, _RECORDED - 1)
        )
        # A word that is seldom clear must not have a lower bar than its rivals, or it becomes the
        # name of all that is hard to see. No bar depends on the sentence, which would bend to it.
        bar, usually_told = ops.maximum(usual, bar), ops.maximum(usually_told, rivals_told)
        # A word can find more evidence out of its place, as a colour does without its article.
        misplaced = ops.relu(usual_prior - _LEEWAY - log_prior)
        # A word that seldom tells anything has only noise for evidence.
        clarity = ops.square(ops.clip(usually_told, 0, 1)) * (own - bar - misplaced - _MARGIN)
        rewards = told + self.sharpness * clarity + log_prior
        log_speaker = log_likelihood(self.target.logits(seen, tokens), tokens)
        rivals = [ops.sum(ops.exp(expected) * means[row], axis=-1) for row in (0, 1)]
        sums = ops.stack([ops.ones_like(own), own, told, log_prior, *rivals]) * written
        reward = ops.sum(rewards * written, axis=1) - log_speaker
        figures = {
            "reward": ops.mean(reward),
            "image_score": ops.mean(ops.sum(told * written, axis=1)),
            "prior_score": ops.mean(ops.sum(log_prior * written, axis=1)),
            "statistics": ops.einsum("sbl,blv->sv", sums, ops.one_hot(tokens, evidence.shape[-1])),
        }
        is_clear = ops.cast(ops.sum(clarity * written, axis=1) > 0, "float32")
        return reward, is_clear, expected, heard, figures


def _heard(expected: Tensor, evidence: Tensor, is_misplaced: Tensor) -> Tensor:
    """Returns log p(word | x) from log p(word). No image raises a word that is out of place.

    An empty room speaks for "in", but must not be called "i can see in the kitchen".
    """
    level = ops.logsumexp(ops.where(is_misplaced, -100.0, expected + evidence), -1, keepdims=True)
    return ops.log_softmax(
        expected + ops.where(is_misplaced, ops.minimum(evidence, level), evidence)
    )


def _listener_loss(
    prior: LanguagePrior, listener: WordListener, features: Tensor, captions: Tensor
) -> Tensor:
    """Each true word must beat all the others that the prior would allow in its place."""
    expected = ops.stop_gradient(prior.backbone.decoder.logits(captions))
    return -log_likelihood(expected + listener.evidence(features, captions), captions)


class _ListenerFit(PairTrainer):
    """Trains a new listener alone."""

    holds = "captioner", Captioner

    def __init__(self, captioner: Captioner, prior: LanguagePrior, listener: WordListener) -> None:
        super().__init__(captioner)
        self.prior, self.listener = prior, listener

    def frozen_layers(self) -> list[keras.Layer]:
        return [self.captioner, self.prior]

    def compute_objective(self, batch: Batch) -> Figures:
        features = ops.stop_gradient(self.captioner.backbone.trunk(batch["images"]))
        losses = _listener_loss(self.prior, self.listener, features, batch["captions"])
        return {"loss": weighted_mean(losses, batch)}
