"""The generative variant: a caption is good if the image can be redrawn from it."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner, ImageTransformer, LanguagePrior
from keras_intraspeech.training.speech import Images, SpeechTrainer


class GenerativeSpeech(SpeechTrainer):
    """Trains a captioner together with an image transformer that rewards it.

    Args:
        captioner: q(y|x). It is trained in place.
        image_transformer: p(x|y), with the captioner's tokenizer. It is trained in place too, but
            for its VQ-VAE. Fit it to the labeled pairs first, so that its rewards mean something.
        estimator: See `SpeechTrainer`.
        prior: p(y), which stays frozen. By default one is fitted to the labeled captions.
        **kwargs: See `SpeechTrainer`.

    Example:
        >>> trainer = kis.GenerativeSpeech(captioner, image_transformer, estimator="vmpo")
        >>> trainer.compile()
        >>> trainer.fit(kis.data.mix((images, captions), unlabeled_images), epochs=3)
    """

    def __init__(
        self,
        captioner: Captioner,
        image_transformer: ImageTransformer,
        estimator: str = "vmpo",
        prior: LanguagePrior | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(image_transformer, ImageTransformer):
            raise ValueError("GenerativeSpeech needs a kis.ImageTransformer to score captions.")
        super().__init__(captioner, estimator, prior, **kwargs)
        self.image_transformer = self.companion(image_transformer, ImageTransformer)

    def frozen_layers(self) -> list[keras.Layer]:
        return [*super().frozen_layers(), self.image_transformer.backbone.vqvae]

    def score_captions(self, images: Images, captions: Tensor) -> tuple[Tensor, Tensor]:
        painter = self.image_transformer.backbone
        codes = painter.vqvae.encode(images.pixels)
        # It learns from one caption of each image, since the others would cost as much again.
        loss = ops.mean(painter.losses_on(codes, captions[:, 0], training=True))
        return ops.stop_gradient(painter.log_likelihood(codes, captions)), loss
