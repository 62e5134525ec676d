"""Supervised training of a `ProgramAgent`'s perception."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import ProgramAgent
from keras_intraspeech.training.trainer import Trainer


class PerceptionTrainer(Trainer):
    """Fits batches of states, each with a `"query"` and its `"answer"`, such as `QueryBatches`."""

    def __init__(self, agent: ProgramAgent, **kwargs: Any) -> None:
        super().__init__(["accuracy"], **kwargs)
        self.agent = agent

    def frozen_layers(self) -> list[keras.Layer]:
        return [self.agent.backbone.goal_network, self.agent.backbone.policy]

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        odds, answers = self.agent.backbone.judge(batch), batch["answer"]
        loss = ops.mean(ops.binary_crossentropy(answers, odds, from_logits=True))
        right = ops.cast(ops.equal(odds > 0, answers > 0), "float32")
        return {"loss": loss, "accuracy": ops.mean(right)}

    def fit(self, x: Any, **kwargs: Any) -> keras.callbacks.History:
        """Takes the options of `Trainer.fit_batches`."""
        return self.fit_batches(x, **kwargs)
