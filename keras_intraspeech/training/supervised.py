"""Learning from captions and answers alone."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras
from keras import ops

from keras_intraspeech.checks import check_range
from keras_intraspeech.data.batching import caption_batches, caption_fit_arguments
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.data.towers import TowerPreprocessor
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Captioner, LanguagePrior, ProgramAgent
from keras_intraspeech.objectives.likelihood import log_likelihood
from keras_intraspeech.tokens import UNKNOWN
from keras_intraspeech.training.trainer import Trainer


class PairTrainer(Trainer):
    """A trainer whose images and captions are prepared by a preprocessor."""

    default_monitor: ClassVar[str] = "val_loss"

    def __init__(
        self, preprocessor: Preprocessor, metric_names: Sequence[str], seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(metric_names, seed, **kwargs)
        self.preprocessor = preprocessor

    def fit(self, x: Any = None, y: Any = None, **kwargs: Any) -> keras.callbacks.History:
        """Trains on what `kis.data.mix` returns, or on a `tf.data.Dataset` of the same parts.

        With no unlabeled images, training is supervised. Beside Keras's arguments it takes
        `run_dir`, `patience`, `monitor` and `max_minutes`: see `Trainer.fit_batches`.
        """
        kwargs.setdefault("monitor", self.default_monitor)
        return self.fit_batches(**caption_fit_arguments(x, y, self.preprocessor, kwargs))

    def evaluate(self, x: Any = None, y: Any = None, **kwargs: Any) -> Any:
        """Returns the losses on data of any form that `fit` takes."""
        if not kwargs.get("_use_cached_eval_dataset"):
            x = caption_batches(x, y, self.preprocessor, kwargs.pop("batch_size", None))
        return super().evaluate(x, **kwargs)


class CaptionTrainer(PairTrainer):
    """A trainer of a captioner."""

    def __init__(
        self, captioner: Captioner, metric_names: Sequence[str], seed: int = 0, **kwargs: Any
    ) -> None:
        if not isinstance(captioner, Captioner):
            raise ValueError(
                f"captioner must be a kis.Captioner, not {type(captioner).__name__}. "
                "Load one with kis.Captioner.from_preset()."
            )
        super().__init__(captioner.preprocessor, metric_names, seed, **kwargs)
        self.captioner = captioner


class NamingTrainer(CaptionTrainer):
    """Trains only a captioner's trunk, on which words each caption holds.

    Trained from the start on whole sentences, a small trunk learns colours and few shapes: the
    choice of wording cannot be seen, and its gradient drowns that of the nouns.

    Args:
        captioner: Its trunk and naming heads are trained in place.
        modifier_weight: Of predicting the word before each name, which is often a colour. It is
            low, since colours that are learned first crowd out shapes.

    Example:
        >>> kis.training.NamingTrainer(captioner).fit(images, captions, epochs=10)
    """

    def __init__(self, captioner: Captioner, modifier_weight: float = 0.1, **kwargs: Any) -> None:
        super().__init__(captioner, [], **kwargs)
        self.modifier_weight = modifier_weight

    def frozen_layers(self) -> list[keras.Layer]:
        return [self.captioner.backbone.patches, self.captioner.backbone.decoder]

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        features = self.captioner.backbone.trunk(batch["images"])
        loss = self.captioner.naming_loss(features, batch["captions"], self.modifier_weight)
        return {"loss": ops.mean(loss)}


class SentenceTrainer(CaptionTrainer):
    """Trains a captioner's decoder alone, and so leaves what `NamingTrainer` taught as it is."""

    def __init__(self, captioner: Captioner, **kwargs: Any) -> None:
        super().__init__(captioner, [], **kwargs)

    def frozen_layers(self) -> list[keras.Layer]:
        backbone = self.captioner.backbone
        return [backbone.trunk, backbone.naming_head, backbone.modifier_head]

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        features = ops.stop_gradient(self.captioner.backbone.trunk(batch["images"]))
        return {"loss": ops.mean(self.captioner.caption_loss(features, batch["captions"]))}


class DropoutTrainer(CaptionTrainer):
    """Trains a captioner with some words hidden, and some of a tower's features.

    Cached features cannot be cropped or mirrored, and a decoder soon learns them by heart.

    Args:
        captioner: It is trained in place.
        feature_dropout: The share of an image's channels that are zeroed, in all its cells. It
            must be 0 without a tower.
        word_dropout: The share of the words so far that the decoder is not shown.
        naming_weight: Of the naming heads' loss.
    """

    def __init__(
        self,
        captioner: Captioner,
        feature_dropout: float = 0.3,
        word_dropout: float = 0.1,
        naming_weight: float = 0.1,
        **kwargs: Any,
    ) -> None:
        check_range(0, 0.9, feature_dropout=feature_dropout, word_dropout=word_dropout)
        check_range(0, 1000, naming_weight=naming_weight)
        super().__init__(captioner, ["caption_loss"], **kwargs)
        if feature_dropout and not isinstance(captioner.preprocessor, TowerPreprocessor):
            raise ValueError("This captioner has no tower, so pass feature_dropout=0.")
        self.feature_dropout, self.word_dropout = feature_dropout, word_dropout
        self.naming_weight = naming_weight

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        backbone, captions = self.captioner.backbone, batch["captions"]
        images = batch["images"]
        channels = images.shape[-1]
        noise = self.noise((ops.shape(images)[0], channels + captions.shape[1]))
        if self.feature_dropout:
            kept = ops.cast(noise[:, None, :channels] >= self.feature_dropout, "float32")
            images = ops.cast(images, "float32") * kept / (1 - self.feature_dropout)
        features = backbone.trunk(images)
        shown = ops.where(noise[:, channels:] < self.word_dropout, UNKNOWN, captions)
        loss = -ops.mean(log_likelihood(backbone.logits(features, shown), captions))
        figures = {"caption_loss": loss}
        if self.naming_weight:
            loss += self.naming_weight * ops.mean(self.captioner.naming_loss(features, captions))
        return {**figures, "loss": loss}


class PriorTrainer(PairTrainer):
    """Is `LanguagePrior.fit`, with a trainer's checkpoints, logs and early stopping."""

    def __init__(self, prior: LanguagePrior, **kwargs: Any) -> None:
        super().__init__(prior.preprocessor, [], **kwargs)
        self.prior = prior

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"loss": ops.mean(self.prior(batch))}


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
