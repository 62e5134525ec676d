"""Resumable training of the two image models."""

import math
from typing import Any

from keras import ops

from keras_intraspeech.data.batching import uncaptioned
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import VQVAE, ImageTransformer
from keras_intraspeech.models.image_transformer import with_blanks
from keras_intraspeech.objectives.replicas import gathered, own_rows
from keras_intraspeech.training.supervised import PairTrainer


class VQVAETrainer(PairTrainer):
    """Is `VQVAE.fit`, with a trainer's checkpoints, logs and early stopping."""

    def __init__(self, vqvae: VQVAE, **kwargs: Any) -> None:
        super().__init__(vqvae.preprocessor, [], **kwargs)
        self.vqvae = vqvae

    def fit(self, x: Any = None, y: Any = None, **kwargs: Any) -> Any:
        kwargs["validation_data"] = uncaptioned(kwargs.get("validation_data"))
        return super().fit(uncaptioned(x), **kwargs)

    def evaluate(self, x: Any = None, y: Any = None, **kwargs: Any) -> Any:
        return super().evaluate(uncaptioned(x), **kwargs)

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        losses, statistics = self.vqvae.backbone.losses_on(batch["images"])
        return {"loss": ops.mean(losses), "statistics": statistics}

    def after_update(self, statistics: Any = None) -> None:
        self.vqvae.backbone.quantiser.learn(statistics)


class ImageTrainer(PairTrainer):
    """Is `ImageTransformer.fit`, with a trainer's checkpoints, logs and early stopping.

    Args:
        image_transformer: Trained in place.
        rival_weight: Of a loss that makes an image likelier under its own caption than under
            another of the batch. A caption explains under 1% of an image's log-likelihood, so
            the usual loss is slow to use it. With this one a step takes twice as long.
        decoys: If not 0, each code has only to beat so many random ones, and not the codebook
            (a sampled softmax). That has the same optimum and is faster with a large codebook.
            The losses are then lower than -log p(x|y).
    """

    def __init__(
        self,
        image_transformer: ImageTransformer,
        rival_weight: float = 0.0,
        decoys: int = 0,
        **kwargs: Any,
    ) -> None:
        names = ["code_loss", "rival_loss", "margin"]
        super().__init__(image_transformer.preprocessor, names, **kwargs)
        self.image_transformer, self.rival_weight = image_transformer, rival_weight
        self.decoys = decoys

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
        codes = backbone.vqvae.encode(batch["images"])
        size = backbone.decoder.codebook_size
        decoys = (
            ops.cast(self.shared_noise((self.decoys,)) * size, "int32") if self.decoys else None
        )
        if not self.rival_weight:
            return {"loss": ops.mean(backbone.losses_on(codes, captions, True, decoys))}
        both = ops.stack([with_blanks(captions), own_rows(self.rivals(gathered(captions)))], axis=1)
        own, rival = ops.unstack(backbone.log_likelihood(codes, both, decoys), 2, axis=1)
        code_loss = -ops.mean(own) / math.prod(codes.shape[1:])
        rival_loss = ops.mean(ops.softplus(rival - own))
        return {
            "loss": code_loss + self.rival_weight * rival_loss,
            "code_loss": code_loss,
            "rival_loss": rival_loss,
            "margin": ops.mean(own - rival),
        }
