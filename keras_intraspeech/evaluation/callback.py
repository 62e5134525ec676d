"""Caption metrics during `fit()`."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_intraspeech.evaluation.metrics import check_references, evaluate_captioner


class CaptionMetrics(keras.callbacks.Callback):
    """Adds `val_cider`, `val_bleu_1` to `val_bleu_4` and `val_rouge_l` to each epoch's logs.

    List it before the callbacks that read them, such as `EarlyStopping` and `TensorBoard`.

    Args:
        images: Whatever `Captioner.generate` takes, with each image once.
        references: A list of one or more captions for each image.
        captioner: By default the model that is being fitted, or that trainer's `captioner`.
    """

    def __init__(
        self, images: Any, references: Sequence[Sequence[str]], captioner: Any = None
    ) -> None:
        super().__init__()
        check_references(references, len(images))
        self.images, self.references, self.captioner = images, references, captioner

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        # A tower then sees each image once, and not once an epoch.
        self._prepared = self._captioner().preprocessor.cached(self.images)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if logs is not None:
            figures = evaluate_captioner(self._captioner(), self._prepared, self.references)
            logs.update({f"val_{name}": value for name, value in figures.items()})

    def _captioner(self) -> Any:
        # On JAX, reading `self.model` is what puts the step's weights back in their variables.
        model = self.model
        captioner = getattr(model, "captioner", model) if self.captioner is None else self.captioner
        if not hasattr(captioner, "embed") or not hasattr(captioner, "generate"):
            raise ValueError(f"{type(captioner).__name__} is no captioner. Pass captioner=.")
        return captioner
