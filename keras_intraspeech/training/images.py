"""Training the two image models."""

import math
from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_intraspeech.checks import check_range
from keras_intraspeech.data.batching import Batch, Batches, MixedBatches, wanted
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import VQVAE, ImageTransformer
from keras_intraspeech.models.base import CAPTIONS, IMAGES
from keras_intraspeech.models.image_transformer import with_blanks
from keras_intraspeech.objectives.replicas import gathered, own_rows
from keras_intraspeech.training.step import Figures, weighted_mean
from keras_intraspeech.training.supervised import PairTrainer

_FAR = 0.004
"""The odds of choosing a tile that is far from all things, against one that lies on a thing."""


class VQVAETrainer(PairTrainer):
    """Is what `VQVAE.fit` hands over to."""

    holds, reads = ("vqvae", VQVAE), IMAGES

    def __init__(self, vqvae: VQVAE, **kwargs: Any) -> None:
        super().__init__(vqvae, **kwargs)

    def compute_objective(self, batch: Batch) -> Figures:
        losses, statistics = self.vqvae.backbone.losses_on(batch["images"])
        return {"loss": weighted_mean(losses, batch), "statistics": statistics}

    def after_update(self, statistics: Any = None) -> None:
        for quantiser, own in zip(self.vqvae.backbone.quantisers, statistics, strict=True):
            quantiser.learn(own)


def _is_coded(x: Any) -> bool:
    return isinstance(x, Mapping) and "codes" in x


class _CodedTrainer(PairTrainer):
    """Trains an image transformer on images, or on what its `encode` gave for them."""

    holds = "image_transformer", ImageTransformer

    def prepare(
        self, x: Any, y: Any, batch_size: int | None, weights: Any = None, unlabeled: Any = None
    ) -> Batches:
        if isinstance(x, tuple) and x and _is_coded(x[0]):
            x, y, weights = keras.utils.unpack_x_y_sample_weight(x)
        if not _is_coded(x):
            return super().prepare(x, y, batch_size, weights, unlabeled)
        self.image_transformer.check_encoded(x)
        columns = wanted({"captions": y, "weights": weights, "unlabeled": unlabeled, **x}, CAPTIONS)
        columns["captions"] = self.preprocessor.text(columns["captions"])
        return MixedBatches(columns, batch_size or 32, seed=self.seed)


class ImageTrainer(_CodedTrainer):
    """Is what `ImageTransformer.fit` hands over to. Its options make training more efficient.

    Args:
        image_transformer: Trained in place.
        rival_weight: Of a loss that makes an image likelier under its own caption than under
            another of the batch. A caption explains under 1% of an image's log-likelihood, so
            the usual loss is slow to use it. With this one a step takes twice as long.
        decoys: If not 0, each code has only to beat so many random ones, and not the codebook
            (a sampled softmax). That has the same optimum and is faster with a large codebook.
            The losses are then lower than -log p(x|y), but for those of validation. It is not
            used beside rivals.
        tiles: If not 0, a step predicts only so many tiles of each image, most of them near the
            things in its plan. A step then has time for more images. It teaches only how to draw a
            plan, so go on with `PlanTrainer`, and end with some steps of whole images.

    In place of images, `fit` also takes what `ImageTransformer.encode` gave for them. The frozen
    encoders then run only once.
    """

    def __init__(
        self,
        image_transformer: ImageTransformer,
        rival_weight: float = 0.0,
        decoys: int = 0,
        tiles: int = 0,
        **kwargs: Any,
    ) -> None:
        names = ["code_loss", "rival_loss", "margin"]
        super().__init__(image_transformer, names, **kwargs)
        check_range(0, image_transformer.backbone.decoder.steps, tiles=tiles)
        if tiles and (rival_weight or image_transformer.backbone.planner is None):
            raise ValueError("tiles needs an image transformer with plans, and no rival_weight.")
        self.rival_weight, self.decoys, self.tiles = rival_weight, decoys, tiles

    def frozen_layers(self) -> list[keras.Layer]:
        own = self.image_transformer.backbone
        return [own.embedding, own.encoder, own.planner.decoder] if self.tiles else []

    def rivals(self, captions: Tensor) -> Tensor:
        """Returns another of the batch's captions `[B, L]` for each.

        Every other row gets the one that is most like its own but names something else. A random
        rival is told apart by its colours, which teaches nothing about shapes.
        """
        tokenizer = self.preprocessor.tokenizer
        said = ops.max(ops.one_hot(captions, tokenizer.vocabulary_size), axis=1)
        named = ops.take(said, content_tokens(tokenizer), axis=1)
        differs = ops.matmul(1 - named, ops.transpose(named)) > 0
        rarity = 1 / ops.sqrt(1 + ops.sum(said, axis=0))
        shared = ops.matmul(said * rarity, ops.transpose(said))
        nearest = ops.take(captions, ops.argmax(ops.where(differs, shared, -1), axis=1), axis=0)
        is_even = ops.equal(ops.arange(ops.shape(captions)[0]) % 2, 0)
        return ops.where(is_even[:, None], nearest, ops.roll(captions, 1, axis=0))

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        backbone, captions = self.image_transformer.backbone, batch["captions"]
        coded = batch if "codes" in batch else backbone.coded(batch["images"])
        decoys, size = None, backbone.decoder.codebook_size
        if not self.rival_weight:
            if self.decoys and self.is_training:
                decoys = ops.cast(self.shared_noise((self.decoys,)) * size, "int32")
            choose = self._choose if self.tiles else None
            losses = backbone.losses_on(coded, captions, self.is_training, decoys, choose)
            return {"loss": weighted_mean(losses, batch)}
        shown = with_blanks(captions) if self.is_training else captions
        both = ops.stack([shown, own_rows(self.rivals(gathered(captions)))], axis=1)
        own, rival = ops.unstack(backbone.log_likelihood(coded, both), 2, axis=1)
        code_loss = -weighted_mean(own, batch) / math.prod(coded["codes"].shape[1:])
        rival_loss = weighted_mean(ops.softplus(rival - own), batch)
        return {
            "loss": code_loss + self.rival_weight * rival_loss,
            "code_loss": code_loss,
            "rival_loss": rival_loss,
            "margin": ops.mean(own - rival),
        }

    def _choose(self, nearness: Tensor) -> Tensor:
        """Draws tiles without replacement, in proportion to a weight that grows with nearness."""
        keys = ops.log(self.noise(ops.shape(nearness), 1) + 1e-9) / (nearness**2 + _FAR)
        return ops.top_k(keys, self.tiles)[1]


class PlanTrainer(_CodedTrainer):
    """Trains only the part of an image transformer that writes plans, which is far quicker."""

    def __init__(self, image_transformer: ImageTransformer, **kwargs: Any) -> None:
        super().__init__(image_transformer, **kwargs)
        if image_transformer.backbone.planner is None:
            raise ValueError("This image transformer has no plans. Build it with a reader.")

    def frozen_layers(self) -> list[keras.Layer]:
        backbone = self.image_transformer.backbone
        return [backbone.decoder, backbone.planner.hinter]

    def compute_objective(self, batch: Batch) -> Figures:
        backbone = self.image_transformer.backbone
        captions = with_blanks(batch["captions"]) if self.is_training else batch["captions"]
        plans = batch["plans"] if "plans" in batch else backbone.planner.read(batch["images"])
        scores = backbone.plan_likelihood(plans, captions[:, None])
        return {"loss": -weighted_mean(scores[:, 0], batch)}
