"""The language prior, p(y)."""

from typing import Any

import keras
import numpy as np

from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.text import TextDecoder, WordEmbedding
from keras_intraspeech.models.base import CAPTIONS, SpeechModel
from keras_intraspeech.objectives.likelihood import log_likelihood
from keras_intraspeech.presets import Backbone


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class PriorBackbone(Backbone):
    """A causal transformer over captions.

    Args:
        vocabulary_size: Tokens that it can read.
        sequence_length: The longest caption, in tokens, counting the end token.
        num_layers, hidden_dim, num_heads, intermediate_dim: The transformer's sizes.
    """

    def __init__(
        self,
        vocabulary_size: int,
        sequence_length: int = 14,
        num_layers: int = 1,
        hidden_dim: int = 48,
        num_heads: int = 2,
        intermediate_dim: int = 96,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        text = dict(num_layers=num_layers, num_heads=num_heads, intermediate_dim=intermediate_dim)
        words = dict(
            vocabulary_size=vocabulary_size, sequence_length=sequence_length, hidden_dim=hidden_dim
        )
        self.config = {**text, **words}
        embedding = WordEmbedding(**words, dtype=self.dtype_policy)
        self.decoder = TextDecoder(embedding, **text, cross=False, dtype=self.dtype_policy)

    def call(self, tokens: Tensor) -> Tensor:
        """Returns log p(y) for captions `[B, L]`."""
        return log_likelihood(self.decoder.logits(tokens), tokens)


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class LanguagePrior(SpeechModel):
    """Says how likely a caption is, without the image. It keeps sampled captions in English.

    Called on captions, it returns log p(y).

    Example:
        >>> prior = kis.LanguagePrior.from_preset("prior_toyhouse")
        >>> likely, unlikely = prior.score(["a red ball", "ball a red"])
        >>> bool(likely > unlikely)
        True
    """

    backbone_cls = PriorBackbone
    takes = needs = CAPTIONS

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.backbone(inputs["captions"])

    def score(self, captions: Any) -> np.ndarray:
        """Returns log p(caption) for each caption."""
        return self._over(self._compiled("score", self.backbone.call), CAPTIONS, captions)
