"""Learning whole captions, through a trunk that already sees what they name."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner
from keras_intraspeech.training.captions import CaptionTrainer


class SentenceTrainer(CaptionTrainer):
    """Trains a captioner's decoder alone, and so leaves what `NamingTrainer` taught as it is."""

    def __init__(self, captioner: Captioner, **kwargs: Any) -> None:
        super().__init__(captioner, [], **kwargs)

    def frozen_layers(self) -> list[keras.Layer]:
        backbone = self.captioner.backbone
        return [backbone.trunk, backbone.naming_head, backbone.modifier_head]

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        features = ops.stop_gradient(self.captioner.backbone.trunk(batch["images"]))
        return {"loss": ops.mean(self.captioner.caption_loss(features, batch["captions"]))}
