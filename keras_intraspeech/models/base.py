"""What the zoo's models have in common, beyond being presets."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import keras
import numpy as np

from keras_intraspeech.data.batching import caption_batches, caption_fit_arguments
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.compiled import Compiled, chunks
from keras_intraspeech.models.optimizer import default_optimizer
from keras_intraspeech.models.replicated import Replicated
from keras_intraspeech.presets import PresetModel
from keras_intraspeech.tokens import UNKNOWN


class _Functions:
    """Compiled functions by key, in an object that Keras neither tracks nor saves."""

    def __init__(self) -> None:
        self.by_key: dict[Any, Compiled] = {}


class CompiledModel(PresetModel):
    """A preset model whose methods run compiled, on NumPy arrays."""

    def __init__(self, backbone: Any, preprocessor: Any = None, **kwargs: Any) -> None:
        super().__init__(backbone, preprocessor, **kwargs)
        self._functions = _Functions()
        self._chosen_xla: bool | None = None

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Takes the usual Keras arguments. `jit_compile` also rules `generate` and its like."""
        choice = kwargs.get("jit_compile", "auto")
        self._chosen_xla = None if choice == "auto" else bool(choice)
        self._functions.by_key.clear()
        super().compile(*args, **kwargs)

    def _compiled(
        self,
        key: Any,
        function: Callable[..., Any],
        state: Sequence[Any] = (),
        xla: bool | None = None,
    ) -> Any:
        functions = self._functions.by_key
        if key not in functions:
            xla = xla if self._chosen_xla is None else self._chosen_xla
            functions[key] = Compiled(self.backbone, function, state, xla)
        return functions[key]


class ZooModel(CompiledModel, Replicated):
    """A preset model that runs on text and images."""

    preprocessor: Preprocessor

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, **sizes: Any) -> Any:
        """Builds an untrained model, with the backbone's default sizes unless given."""
        backbone = cls.backbone_cls(vocabulary_size=tokenizer.vocabulary_size, **sizes)
        config = backbone.config
        return cls(
            backbone, Preprocessor(tokenizer, config["sequence_length"], config.get("image_size"))
        )

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        """Takes the usual Keras arguments; the loss is the model's own."""
        super().compile(
            optimizer=default_optimizer() if optimizer == "auto" else optimizer, **kwargs
        )

    def _image_batches(self, images: Any) -> Iterator[np.ndarray]:
        """Reads and resizes a batch at a time, so that memory does not grow with the input."""
        if not isinstance(images, list | tuple):
            images = self.preprocessor.images(images)
        return (self.preprocessor.images(images[part]) for part in chunks(images))

    def _pair_batches(
        self, images: Any, captions: Sequence[str]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        tokens = self.preprocessor.text(captions)
        batches = self._image_batches(images)
        if len(images) != len(tokens):
            raise ValueError(f"There are {len(images)} images but {len(tokens)} captions.")
        return zip(batches, (tokens[part] for part in chunks(tokens)), strict=True)


class SpeechModel(ZooModel):
    """A model that trains alone on captions. Its `call` returns each example's loss."""

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        return keras.ops.mean(y_pred)

    def fit(self, x: Any = None, y: Any = None, **kwargs: Any) -> keras.callbacks.History:
        """Trains supervised: on `(images, captions)`, `kis.data.mix` or a `tf.data.Dataset`."""
        if not self.compiled:
            self.compile()
        return super().fit(**caption_fit_arguments(x, y, self.preprocessor, kwargs))

    def evaluate(self, x: Any = None, y: Any = None, **kwargs: Any) -> Any:
        """Returns the loss on data of any form that `fit` takes."""
        if not kwargs.get("_use_cached_eval_dataset"):
            x = caption_batches(x, y, self.preprocessor, kwargs.pop("batch_size", None))
        return super().evaluate(x, **kwargs)


Model = TypeVar("Model", bound=ZooModel)


def with_words(
    model: Model, words: Iterable[str], letters: Iterable[str] = (), length: int | None = None
) -> Model:
    """Returns a copy in which each word and letter is one token. One starts as `UNKNOWN` is.

    `length` is a longer limit on a caption's tokens.
    """
    preprocessor = copy.copy(model.preprocessor)
    preprocessor.tokenizer = tokenizer = preprocessor.tokenizer.with_words(words, letters)
    config = {**model.backbone.get_config(), "vocabulary_size": tokenizer.vocabulary_size}
    if length is not None:
        config["sequence_length"] = preprocessor.sequence_length = length
    backbone = type(model.backbone).from_config(config)
    for variable, value in zip(backbone.weights, model.backbone.get_weights(), strict=True):
        for axis, (size, wanted) in enumerate(zip(value.shape, variable.shape, strict=True)):
            added = [min(UNKNOWN, size - 1)] * (wanted - size)
            value = value.take(np.r_[:size, added].astype(int), axis)
        variable.assign(value)
    grown = type(model)(backbone, preprocessor)
    grown.origin = model.origin
    return grown
