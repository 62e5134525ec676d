"""The two ways to score a caption: by a listener's choice, and by redrawing the image."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.data.batching import has_unlabeled
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner, ImageTransformer, LanguagePrior, Listener
from keras_intraspeech.objectives.contrastive import contrastive_loss, image_log_probability
from keras_intraspeech.training.speech import Images, SpeechTrainer


class ContrastiveSpeech(SpeechTrainer):
    """Trains a captioner together with a listener that rewards it.

    Args:
        captioner: q(y|x). It is trained in place.
        estimator: See `SpeechTrainer`.
        listener: Trained in place too. By default a new one shares the captioner's trunk,
            which then runs once for both.
        prior: p(y), which stays frozen. By default one is fitted to the labeled captions.
        **kwargs: See `SpeechTrainer`.

    Example:
        >>> trainer = kis.ContrastiveSpeech(captioner, estimator="vmpo")
        >>> trainer.compile()
        >>> trainer.fit(kis.data.mix((images, captions), unlabeled_images), epochs=3)
    """

    def __init__(
        self,
        captioner: Captioner,
        estimator: str = "vmpo",
        listener: Listener | None = None,
        prior: LanguagePrior | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(captioner, estimator, prior, **kwargs)
        self._listener_is_new = listener is None
        trunk = captioner.backbone.trunk
        companion = self.companion(listener, Listener, **trunk.sizes)
        if listener is None:
            companion.backbone.trunk, companion.preprocessor = trunk, captioner.preprocessor
        self.listener = companion

    def score_captions(self, images: Images, captions: Tensor) -> tuple[Tensor, Tensor]:
        listener = self.listener.backbone
        shared = listener.trunk is self.captioner.backbone.trunk
        f = listener.embed_features(images.features if shared else listener.trunk(images.pixels))
        _, samples, length = captions.shape
        g = listener.embed_tokens(ops.reshape(captions, (-1, length)))
        g = ops.reshape(g, (-1, samples, g.shape[-1]))
        return image_log_probability(f, g), contrastive_loss(f, g)

    def before_first_step(self, batches: Any) -> None:
        super().before_first_step(batches)
        if self._listener_is_new and has_unlabeled(batches):
            trunk = self.listener.backbone.trunk
            was_trainable, trunk.trainable = trunk.trainable, False
            try:
                self.warm_up(self.listener, batches)
            finally:
                trunk.trainable = was_trainable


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
