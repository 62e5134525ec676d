"""Supervised captioning, with part of the input hidden."""

from typing import Any

from keras import ops

from keras_intraspeech.arguments import check_range
from keras_intraspeech.data.features import TowerPreprocessor
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner
from keras_intraspeech.objectives.likelihood import log_likelihood
from keras_intraspeech.tokens import UNKNOWN
from keras_intraspeech.training.captions import CaptionTrainer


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

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        backbone, captions = self.captioner.backbone, batch["captions"]
        images = batch["images"]
        channels = images.shape[-1]
        noise = self.noise((ops.shape(images)[0], channels + captions.shape[1]))
        if self.feature_dropout:
            kept = ops.cast(noise[:, None, :channels] >= self.feature_dropout, "float32")
            images = ops.cast(images, "float32") * kept / (1 - self.feature_dropout)
        features = backbone.trunk(images)
        shown = ops.where(noise[:, channels:] < self.word_dropout, UNKNOWN, captions)
        loss = -ops.mean(log_likelihood(backbone.logits(features, shown), captions))
        figures = {"caption_loss": loss}
        if self.naming_weight:
            loss += self.naming_weight * ops.mean(self.captioner.naming_loss(features, captions))
        return {**figures, "loss": loss}
