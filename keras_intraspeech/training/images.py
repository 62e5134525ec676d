"""Training the two image models."""

import math
from typing import Any

import keras
from keras import ops

from keras_intraspeech.data.batching import Batch
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import VQVAE, ImageTransformer
from keras_intraspeech.models.base import IMAGES
from keras_intraspeech.models.image_transformer import with_blanks
from keras_intraspeech.objectives.replicas import gathered, own_rows
from keras_intraspeech.training.step import Figures, weighted_mean
from keras_intraspeech.training.supervised import PairTrainer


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


class ImageTrainer(PairTrainer):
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
    """

    holds = "image_transformer", ImageTransformer

    def __init__(
        self,
        image_transformer: ImageTransformer,
        rival_weight: float = 0.0,
        decoys: int = 0,
        **kwargs: Any,
    ) -> None:
        names = ["code_loss", "rival_loss", "margin"]
        super().__init__(image_transformer, names, **kwargs)
        self.rival_weight, self.decoys = rival_weight, decoys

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
        images, decoys, size = batch["images"], None, backbone.decoder.codebook_size
        if not self.rival_weight:
            if self.decoys and self.is_training:
                decoys = ops.cast(self.shared_noise((self.decoys,)) * size, "int32")
            losses = backbone.losses_on(images, captions, self.is_training, decoys)
            return {"loss": weighted_mean(losses, batch)}
        codes, plans = backbone.vqvae.encode(images), backbone.plans(images)
        shown = with_blanks(captions) if self.is_training else captions
        both = ops.stack([shown, own_rows(self.rivals(gathered(captions)))], axis=1)
        own, rival = ops.unstack(backbone.log_likelihood(codes, both, plans), 2, axis=1)
        code_loss = -weighted_mean(own, batch) / math.prod(codes.shape[1:])
        rival_loss = weighted_mean(ops.softplus(rival - own), batch)
        return {
            "loss": code_loss + self.rival_weight * rival_loss,
            "code_loss": code_loss,
            "rival_loss": rival_loss,
            "margin": ops.mean(own - rival),
        }


class PlanTrainer(PairTrainer):
    """Trains only the part of an image transformer that writes plans, which is far quicker."""

    holds = "image_transformer", ImageTransformer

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
        scores = backbone.plan_likelihood(backbone.plans(batch["images"]), captions[:, None])
        return {"loss": -weighted_mean(scores[:, 0], batch)}
