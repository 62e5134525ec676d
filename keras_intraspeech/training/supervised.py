"""Learning from captions alone: a captioner or a part of it, a listener, or a prior."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import check_range
from keras_intraspeech.data.batching import Batch, Batches
from keras_intraspeech.data.examples import caption_batches
from keras_intraspeech.data.streams import Stream
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.data.towers import TowerPreprocessor
from keras_intraspeech.models import Captioner, LanguagePrior, Listener
from keras_intraspeech.models.base import CAPTIONS, PAIRS, SpeechModel
from keras_intraspeech.objectives.contrastive import contrastive_loss
from keras_intraspeech.objectives.likelihood import log_likelihood
from keras_intraspeech.tokens import UNKNOWN
from keras_intraspeech.training.step import Figures, weighted_mean
from keras_intraspeech.training.trainer import Trainer


class PairTrainer(Trainer):
    """A trainer of one model, on images and captions in any form that `caption_batches` takes.

    Attributes:
        holds: The attribute under which it keeps the model, and the model's class.
        reads: Which of the images and the captions the loss uses.
        uses_unlabeled: Whether it learns from images without captions too.
    """

    holds: ClassVar[tuple[str, type[SpeechModel]]]
    reads: ClassVar[tuple[str, ...]] = PAIRS
    uses_unlabeled: ClassVar[bool] = False

    def __init__(
        self, model: Any, metric_names: Sequence[str] = (), seed: int = 0, **kwargs: Any
    ) -> None:
        name, cls = self.holds
        if not isinstance(model, cls):
            raise ValueError(
                f"{name} must be a kis.{cls.__name__}, not {type(model).__name__}. "
                f"Load one with kis.{cls.__name__}.from_preset()."
            )
        super().__init__(metric_names, seed, **kwargs)
        self.preprocessor = model.preprocessor
        setattr(self, name, model)

    def prepare(
        self, x: Any, y: Any, batch_size: int | None, weights: Any = None, unlabeled: Any = None
    ) -> Batches:
        more = dict(weights=weights, unlabeled=unlabeled)
        return caption_batches(x, y, self.preprocessor, batch_size, self.reads, **more)

    def before_fit(self, batches: Any) -> Any:
        if batches.has_unlabeled and not self.uses_unlabeled:
            raise ValueError(
                f"{type(self).__name__} would ignore the unlabeled images. Leave them out: only a "
                "captioner's own fit() and the speech trainers learn from them."
            )
        return batches


class CaptionTrainer(PairTrainer):
    """Trains all of a captioner, on its captions' likelihood and on the naming loss."""

    holds = "captioner", Captioner
    captioner: Captioner

    def before_fit(self, batches: Any) -> Any:
        backbone, words = self.captioner.backbone, content_tokens(self.preprocessor.tokenizer)
        batches = super().before_fit(batches)
        if not backbone.naming_head.trainable or backbone.naming_head in self.frozen_layers():
            return batches

        def noted(batch: Batch) -> Batch:
            # A grounded agent that is built on this captioner will know these words as names.
            said = np.intersect1d(words, batch["captions"]).tolist()
            backbone.config["names"] = sorted({*backbone.config.get("names", ()), *said})
            return batch

        if isinstance(batches, Stream):
            return batches.but(prepare=lambda batch: noted(batches.prepare(batch)))
        noted({"captions": self.preprocessor.text(batches.captions)})
        return batches

    def compute_objective(self, batch: Batch) -> Figures:
        captioner, captions = self.captioner, batch["captions"]
        features = captioner.backbone.trunk(batch["images"])
        losses = captioner.caption_loss(features, captions) + captioner.naming_loss(
            features, captions
        )
        return {"loss": weighted_mean(losses, batch)}


class NamingTrainer(CaptionTrainer):
    """Trains only a captioner's trunk, on which words each caption holds.

    Trained from the start on whole sentences, a small trunk learns colours and few shapes: the
    choice of wording cannot be seen, and its gradient drowns that of the nouns.

    Args:
        captioner: Its trunk and naming heads are trained in place.
        modifier_weight: Of predicting the word before each name, which is often a colour. It is
            low, since colours that are learned first crowd out shapes.

    Example:
        >>> captioner = kis.Captioner.from_tokenizer(kis.data.Tokenizer.train(captions))
        >>> history = kis.training.NamingTrainer(captioner).fit(images, captions, verbose=0)
    """

    def __init__(self, captioner: Captioner, modifier_weight: float = 0.1, **kwargs: Any) -> None:
        super().__init__(captioner, [], **kwargs)
        self.modifier_weight = modifier_weight

    def frozen_layers(self) -> list[keras.Layer]:
        return [self.captioner.backbone.patches, self.captioner.backbone.decoder]

    def compute_objective(self, batch: Batch) -> Figures:
        features = self.captioner.backbone.trunk(batch["images"])
        loss = self.captioner.naming_loss(features, batch["captions"], self.modifier_weight)
        return {"loss": weighted_mean(loss, batch)}


class SentenceTrainer(CaptionTrainer):
    """Trains a captioner's decoder alone, and so leaves what `NamingTrainer` taught as it is."""

    def __init__(self, captioner: Captioner, **kwargs: Any) -> None:
        super().__init__(captioner, [], **kwargs)

    def frozen_layers(self) -> list[keras.Layer]:
        backbone = self.captioner.backbone
        return [backbone.trunk, backbone.naming_head, backbone.modifier_head]

    def compute_objective(self, batch: Batch) -> Figures:
        features = ops.stop_gradient(self.captioner.backbone.trunk(batch["images"]))
        return {
            "loss": weighted_mean(self.captioner.caption_loss(features, batch["captions"]), batch)
        }


class DropoutTrainer(CaptionTrainer):
    """Trains a captioner with some words hidden, and some of a tower's features.

    Cached features cannot be cropped or mirrored, and a decoder soon learns them by heart.

    Args:
        captioner: It is trained in place.
        feature_dropout: The share of an image's channels that are zeroed, in all its cells. It
            must be 0 without a tower.
        word_dropout: The share of the words so far that the decoder is not shown.
        naming_weight: Of the naming heads' loss.
    """

    def __init__(
        self,
        captioner: Captioner,
        feature_dropout: float = 0.3,
        word_dropout: float = 0.1,
        naming_weight: float = 0.1,
        **kwargs: Any,
    ) -> None:
        check_range(0, 0.9, feature_dropout=feature_dropout, word_dropout=word_dropout)
        check_range(0, 1000, naming_weight=naming_weight)
        super().__init__(captioner, ["caption_loss"], **kwargs)
        if feature_dropout and not isinstance(captioner.preprocessor, TowerPreprocessor):
            raise ValueError("This captioner has no tower, so pass feature_dropout=0.")
        self.feature_dropout, self.word_dropout = feature_dropout, word_dropout
        self.naming_weight = naming_weight

    def compute_objective(self, batch: Batch) -> Figures:
        backbone, captions = self.captioner.backbone, batch["captions"]
        images = batch["images"]
        channels = images.shape[-1]
        noise = self.noise((ops.shape(images)[0], channels + captions.shape[1]))
        noise = noise if self.is_training else ops.ones_like(noise)
        if self.feature_dropout and self.is_training:
            kept = ops.cast(noise[:, None, :channels] >= self.feature_dropout, "float32")
            images = ops.cast(images, "float32") * kept / (1 - self.feature_dropout)
        features = backbone.trunk(images)
        shown = ops.where(noise[:, channels:] < self.word_dropout, UNKNOWN, captions)
        loss = -weighted_mean(log_likelihood(backbone.logits(features, shown), captions), batch)
        figures = {"caption_loss": loss}
        if self.naming_weight:
            loss += self.naming_weight * weighted_mean(
                self.captioner.naming_loss(features, captions), batch
            )
        return {**figures, "loss": loss}


class ListenerTrainer(PairTrainer):
    """Trains a listener to match each of a batch's images with its own caption."""

    holds = "listener", Listener

    def compute_objective(self, batch: Batch) -> Figures:
        images, captions = self.listener.backbone({name: batch[name] for name in PAIRS})
        return {"loss": contrastive_loss(images, captions[:, None], batch.get("weights"))}


class PriorTrainer(PairTrainer):
    """Is what `LanguagePrior.fit` hands over to."""

    holds, reads = ("prior", LanguagePrior), CAPTIONS

    def __init__(self, prior: LanguagePrior, **kwargs: Any) -> None:
        super().__init__(prior, **kwargs)

    def compute_objective(self, batch: Batch) -> Figures:
        return {"loss": weighted_mean(-self.prior.backbone(batch["captions"]), batch)}
