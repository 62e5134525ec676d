"""Resumable training of the language prior."""

from typing import Any

from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import LanguagePrior
from keras_intraspeech.training.captions import PairTrainer


class PriorTrainer(PairTrainer):
    """Is `LanguagePrior.fit`, with a trainer's checkpoints, logs and early stopping."""

    def __init__(self, prior: LanguagePrior, **kwargs: Any) -> None:
        super().__init__(prior.preprocessor, [], **kwargs)
        self.prior = prior

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"loss": ops.mean(self.prior(batch))}
