"""The listener, which embeds images with f and captions with g."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.resnet import make_trunk
from keras_intraspeech.layers.text import WordEmbedding
from keras_intraspeech.layers.transformer import Transformer
from keras_intraspeech.models.base import CAPTIONS, IMAGES, PAIRS, SpeechModel
from keras_intraspeech.objectives.likelihood import written_mask
from keras_intraspeech.presets import Backbone


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class ListenerBackbone(Backbone):
    """An image encoder and a text encoder with outputs of one size.

    Args:
        vocabulary_size: Tokens that it can read.
        sequence_length: The longest caption, in tokens, counting the end token.
        image_size, channels, strides, blocks, outlines: The image encoder's; see `ResNet`.
        num_layers, hidden_dim, num_heads, intermediate_dim: The text encoder's sizes.
        embedding_dim: The size of f(x) and g(y). The text's MLP is twice as wide.
        pooling: "paper" averages the patches and flattens the words. "max" takes the strongest
            patch and averages the words, which needs fewer captions: toys are small, and a word
            means the same wherever it stands.
        features: The arguments of a `FeatureTrunk`, which then takes the ResNet's place.
    """

    def __init__(
        self,
        vocabulary_size: int,
        sequence_length: int = 14,
        image_size: Sequence[int] = (72, 96),
        channels: Sequence[int] = (24, 48, 64),
        strides: Sequence[int] = (2, 2, 2),
        blocks: Sequence[int] = (0, 0, 2),
        num_layers: int = 1,
        hidden_dim: int = 48,
        num_heads: int = 2,
        intermediate_dim: int = 96,
        embedding_dim: int = 96,
        pooling: str = "max",
        features: Sequence[int] | None = None,
        outlines: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if pooling not in ("max", "paper"):
            raise unknown_name("pooling", pooling, ("max", "paper"))
        vision = image_size, channels, strides, blocks, outlines
        text = dict(num_layers=num_layers, num_heads=num_heads, intermediate_dim=intermediate_dim)
        words = dict(
            vocabulary_size=vocabulary_size, sequence_length=sequence_length, hidden_dim=hidden_dim
        )
        policy = self.dtype_policy
        self.trunk = make_trunk(vision, features, policy)
        self.config = {
            **self.trunk.sizes,
            **text,
            **words,
            "embedding_dim": embedding_dim,
            "pooling": pooling,
        }
        self.image_head = Linear(self.trunk.output_dim, embedding_dim, dtype=policy)
        self.embedding = WordEmbedding(**words, dtype=policy)
        self.encoder = Transformer(**text, hidden_dim=hidden_dim, cross=False, dtype=policy)
        self.pooled_dim = hidden_dim * (sequence_length if pooling == "paper" else 1)
        self.text_hidden = Linear(
            self.pooled_dim, 2 * embedding_dim, activation="relu", dtype=policy
        )
        self.text_head = Linear(2 * embedding_dim, embedding_dim, dtype=policy)

    def embed_features(self, features: Tensor) -> Tensor:
        """Maps the trunk's `[B, P, D]` to f(x)."""
        pool = ops.mean if self.config["pooling"] == "paper" else ops.max
        return pool(self.image_head(features), axis=1)

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        """Maps captions `[B, L]` to g(y)."""
        written = ops.cast(written_mask(tokens), self.compute_dtype)
        x = self.encoder.transform(self.embedding.embed(tokens), written[:, None, None], None)
        x = x * written[..., None]
        if self.config["pooling"] == "paper":
            x = ops.reshape(x, (-1, self.pooled_dim))
        else:
            x = ops.sum(x, axis=1) / ops.sum(written, axis=1, keepdims=True)
        return self.text_head(self.text_hidden(x))

    def call(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        images = self.embed_features(self.trunk(inputs["images"]))
        return images, self.embed_tokens(inputs["captions"])


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Listener(SpeechModel):
    """Says how well a caption fits an image, as f(x)·g(y).

    Compare one caption's scores across images, or one image's across captions. Called on
    images it returns f(x), on a dict of "captions" g(y), and on a dict of both their score.

    Example:
        >>> listener = kis.Listener.from_preset("listener_toyhouse")
        >>> listener.similarity(images, ["a red ball"]).shape
        (8, 1)
    """

    backbone_cls = ListenerBackbone
    needs = ()

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        backbone = self.backbone
        if "captions" not in inputs:
            return backbone.embed_features(backbone.trunk(inputs["images"]))
        if "images" not in inputs:
            return backbone.embed_tokens(inputs["captions"])
        return ops.sum(ops.multiply(*backbone(inputs)), axis=-1)

    def embed_images(self, images: Any) -> np.ndarray:
        """Returns f(x) for images or paths."""
        return self._over(self._compiled("f", lambda x: self.call({"images": x})), IMAGES, images)

    def embed_captions(self, captions: Any) -> np.ndarray:
        """Returns g(y)."""
        return self._over(self._compiled("g", self.backbone.embed_tokens), CAPTIONS, captions)

    def similarity(self, images: Any, captions: Any) -> np.ndarray:
        """Returns the score of every image with every caption, `[images, captions]`."""
        return self.embed_images(images) @ self.embed_captions(captions).T

    def score(self, images: Any, captions: Any = None) -> np.ndarray:
        """Returns the score of each image with its own caption."""
        run = self._compiled("score", lambda x, y: self.call({"images": x, "captions": y}))
        return self._over(run, PAIRS, images, captions)
