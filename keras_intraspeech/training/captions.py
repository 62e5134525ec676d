"""The bases of the trainers that are fitted on captioned images."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras

from keras_intraspeech.data.batching import caption_batches, caption_fit_arguments
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.models import Captioner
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
