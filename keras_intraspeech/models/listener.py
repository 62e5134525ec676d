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
from keras_intraspeech.models.base import SpeechModel
from keras_intraspeech.objectives.contrastive import contrastive_loss
from keras_intraspeech.objectives.likelihood import written_mask
from keras_intraspeech.presets import Backbone


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class ListenerBackbone(Backbone):
    """An image encoder and a text encoder with outputs of one size.

    Args:
        embedding_dim: The size of f(x) and g(y). The text's MLP is twice as wide.
        pooling: "paper" averages the patches and flattens the words. "max" takes the strongest
            patch and averages the words, which needs fewer captions: toys are small, and a word
            means the same wherever it stands.
        **: The others are as in `CaptionerBackbone`.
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

    Compare one caption's scores across images, or one image's across captions.

    Example:
        >>> listener = kis.Listener.from_preset("listener_toyhouse")
        >>> listener.similarity(images, ["a red ball"]).argmax(axis=0)
    """

    backbone_cls = ListenerBackbone

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        images, captions = self.backbone(inputs)
        return contrastive_loss(images, captions[:, None])

    def embed_images(self, images: Any) -> np.ndarray:
        """Returns f(x) for images or paths."""
        run = self._compiled("f", lambda x: self.backbone.embed_features(self.backbone.trunk(x)))
        return np.concatenate([run(batch) for batch in self._image_batches(images)])

    def embed_captions(self, captions: Sequence[str]) -> np.ndarray:
        """Returns g(y)."""
        return self._compiled("g", self.backbone.embed_tokens)(self.preprocessor.text(captions))

    def similarity(self, images: Any, captions: Sequence[str]) -> np.ndarray:
        """Returns the score of every image with every caption, `[images, captions]`."""
        return self.embed_images(images) @ self.embed_captions(captions).T

    def score(self, images: Any, captions: Sequence[str]) -> np.ndarray:
        """Returns the score of each image with its own caption."""
        run = self._compiled(
            "score",
            lambda x, y: ops.sum(ops.multiply(*self.backbone({"images": x, "captions": y})), -1),
        )
        return np.concatenate([run(*pair) for pair in self._pair_batches(images, captions)])
