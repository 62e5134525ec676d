"""The two ways to score a caption: by a listener's choice, and by redrawing the image."""

from typing import Any, Self

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner, ImageTransformer, LanguagePrior, Listener
from keras_intraspeech.objectives.contrastive import contrastive_loss, image_log_probability
from keras_intraspeech.training.speech.rewarded import Images, SpeechTrainer
from keras_intraspeech.training.supervised import ListenerTrainer


class ContrastiveSpeech(SpeechTrainer):
    """Trains a captioner together with a listener that rewards it.

    Args:
        captioner: q(y|x). It is trained in place.
        estimator: "vmpo", "reinforce", "resampling" or "self_training".
        listener: Trained in place too. By default a new one shares the captioner's trunk,
            which then runs once for both.
        prior: p(y), which stays frozen. By default one is fitted to the labeled captions.
        **kwargs: `seed`, `mirror` and the fields of `kis.training.SpeechSettings`.

    Example:
        >>> trainer = kis.ContrastiveSpeech(
        ...     kis.Captioner.from_preset("captioner_toyhouse"),
        ...     listener=kis.Listener.from_preset("listener_toyhouse"),
        ...     prior=kis.LanguagePrior.from_preset("prior_toyhouse"),
        ... )
        >>> history = trainer.fit(images, captions, unlabeled=unlabeled, verbose=0)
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

    def get_config(self) -> dict[str, Any]:
        is_shared = self.listener.backbone.trunk is self.captioner.backbone.trunk
        return super().get_config() | {"shares_trunk": is_shared}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = dict(config)
        is_shared, trainer = arguments.pop("shares_trunk"), super().from_config(arguments)
        if is_shared:
            trainer.listener.backbone.trunk = trainer.captioner.backbone.trunk
        return trainer

    def score_captions(self, images: Images, captions: Tensor) -> tuple[Tensor, Tensor]:
        listener = self.listener.backbone
        shared = listener.trunk is self.captioner.backbone.trunk
        f = listener.embed_features(images.features if shared else listener.trunk(images.pixels))
        _, samples, length = captions.shape
        g = listener.embed_tokens(ops.reshape(captions, (-1, length)))
        g = ops.reshape(g, (-1, samples, g.shape[-1]))
        return image_log_probability(f, g), contrastive_loss(f, g, images.weights)

    def before_first_step(self, batches: Any) -> None:
        super().before_first_step(batches)
        if self._listener_is_new and batches.has_unlabeled:
            trunk = self.listener.backbone.trunk
            was_trainable, trunk.trainable = trunk.trainable, False
            try:
                self.warm_up(ListenerTrainer(self.listener), batches)
            finally:
                trunk.trainable = was_trainable


class GenerativeSpeech(SpeechTrainer):
    """Trains a captioner together with an image transformer that rewards it.

    Args:
        captioner: q(y|x). It is trained in place.
        image_transformer: p(x|y), with the captioner's tokenizer. It is trained in place too, but
            for its VQ-VAE. Fit it to the labeled pairs first, so that its rewards mean something.
        estimator: "vmpo", "reinforce", "resampling" or "self_training".
        prior: p(y), which stays frozen. By default one is fitted to the labeled captions.
        **kwargs: `seed`, `mirror` and the fields of `kis.training.SpeechSettings`.

    Example:
        >>> trainer = kis.GenerativeSpeech(
        ...     kis.Captioner.from_preset("captioner_toyhouse"),
        ...     kis.ImageTransformer.from_preset("image_transformer_toyhouse"),
        ...     prior=kis.LanguagePrior.from_preset("prior_toyhouse"),
        ... )
        >>> history = trainer.fit(images, captions, unlabeled=unlabeled, verbose=0)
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
        weights = 1 if images.weights is None else images.weights
        if painter.planner is not None:
            scores = painter.plan_likelihood(painter.planner.read(images.pixels), captions)
            return scores, -ops.mean(scores[:, 0] * weights) / painter.planner.length
        coded = painter.coded(images.pixels)
        # It learns from one caption of each image, since the others would cost as much again.
        loss = ops.mean(painter.losses_on(coded, captions[:, 0], self.is_training) * weights)
        return ops.stop_gradient(painter.log_likelihood(coded, captions)), loss
