"""A cheap first stage, in which a captioner's trunk learns to see what captions name."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner
from keras_intraspeech.training.captions import CaptionTrainer


class NamingTrainer(CaptionTrainer):
    """Trains only a captioner's trunk, on which words each caption holds.

    Trained from the start on whole sentences, a small trunk learns colours and few shapes: the
    choice of wording cannot be seen, and its gradient drowns that of the nouns.

    Args:
        captioner: Its trunk and naming heads are trained in place.
        modifier_weight: Of predicting the word before each name, which is often a colour. It is
            low, since colours that are learned first crowd out shapes.

    Example:
        >>> kis.training.NamingTrainer(captioner).fit(images, captions, epochs=10)
    """

    def __init__(self, captioner: Captioner, modifier_weight: float = 0.1, **kwargs: Any) -> None:
        super().__init__(captioner, [], **kwargs)
        self.modifier_weight = modifier_weight

    def frozen_layers(self) -> list[keras.Layer]:
        return [self.captioner.backbone.patches, self.captioner.backbone.decoder]

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        features = self.captioner.backbone.trunk(batch["images"])
        loss = self.captioner.naming_loss(features, batch["captions"], self.modifier_weight)
        return {"loss": ops.mean(loss)}
