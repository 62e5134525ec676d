"""What the zoo's models have in common, beyond being presets."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar, Self

import keras
import numpy as np

from keras_intraspeech.checks import check_counts
from keras_intraspeech.data.batching import Batch, MixedBatches, row_count, wanted
from keras_intraspeech.data.examples import given, is_single, named
from keras_intraspeech.data.preprocessor import Preprocessor, positional
from keras_intraspeech.data.streams import elements, is_endless, is_stream
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.compiled import BATCH_SIZES, Compiled, chunks
from keras_intraspeech.models.fitted import Fitted
from keras_intraspeech.presets import PresetModel
from keras_intraspeech.tokens import UNKNOWN

IMAGES, CAPTIONS, PAIRS = ("images",), ("captions",), ("images", "captions")


class _Kept:
    """Compiled functions and trainers by key, in an object that Keras neither tracks nor saves."""

    def __init__(self) -> None:
        self.functions: dict[Any, Compiled] = {}
        self.trainers: dict[str, Any] = {}


class ZooModel(Fitted, PresetModel):
    """A preset model whose methods run compiled, and whose `fit` hands over to a trainer."""

    def __init__(self, backbone: Any, preprocessor: Any = None, **kwargs: Any) -> None:
        super().__init__(backbone, preprocessor, **kwargs)
        self.kept = _Kept()
        self._chosen_xla: bool | None = None

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        """Takes Keras's arguments, but no loss or metrics. `jit_compile` rules inference too."""
        choice = kwargs.get("jit_compile", "auto")
        self._chosen_xla = None if choice == "auto" else bool(choice)
        self.kept.functions.clear()
        super().compile(optimizer, **kwargs)

    def fit(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Trains on the model's own loss. It takes the arguments of `kis.training.Trainer.fit`."""
        from keras_intraspeech.training import handover

        return handover.fit(self, x, y, *args, **kwargs)

    def evaluate(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Returns the loss on data of any form that `fit` takes."""
        from keras_intraspeech.training import handover

        return handover.trainer_of(self).evaluate(x, y, *args, owner=self, **kwargs)

    def summary(self, *args: Any, print_fn: Callable[[str], Any] | None = None, **_: Any) -> None:
        """Prints each part of the backbone, and its number of weights."""
        backbone = self.backbone
        # PyTorch keeps a module's children apart from its other attributes.
        found = vars(backbone) | vars(backbone).get("_modules", {})
        rows = [("Part", "Type", "Weights")]
        for name, value in found.items():
            parts = [
                x for x in keras.tree.flatten(value) if isinstance(x, keras.Layer | keras.Variable)
            ]
            weights = [w for part in parts for w in getattr(part, "weights", [part])]
            if weights and not name.startswith("_"):
                rows.append((name, type(parts[0]).__name__, f"{_size(weights):,}"))
        lines = [f"{type(self).__name__}: {self.name}"]
        lines += [f"{name:<18}{kind:<22}{size:>12}" for name, kind, size in rows]
        lines.append(f"Total params: {self.count_params():,}")
        lines.append(f"Trainable params: {_size(self.trainable_weights):,}")
        (print_fn or print)("\n".join(lines))

    def _compiled(
        self,
        key: Any,
        function: Callable[..., Any],
        state: Sequence[Any] = (),
        xla: bool | None = None,
    ) -> Any:
        functions = self.kept.functions
        if key not in functions:
            xla = xla if self._chosen_xla is None else self._chosen_xla
            functions[key] = Compiled(self.backbone, function, state, xla)
        return functions[key]


class SpeechModel(ZooModel):
    """A model of text and images. Its `call` takes a dict of "images", "captions" or both.

    Wherever a method takes images or captions, it takes an array, a list, a pandas Series, a dict
    or a data set of them, or just one. Images may be of any size, or paths.

    Attributes:
        takes: What `call` can use. An input that is no dict is the first of these.
        needs: Those of them that it cannot do without.
    """

    preprocessor: Preprocessor
    takes: ClassVar[tuple[str, ...]] = PAIRS
    needs: ClassVar[tuple[str, ...]] = IMAGES

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, **sizes: Any) -> Any:
        """Builds an untrained model, with the backbone's default sizes unless given."""
        backbone = cls.backbone_cls(vocabulary_size=tokenizer.vocabulary_size, **sizes)
        config = backbone.config
        return cls(
            backbone, Preprocessor(tokenizer, config["sequence_length"], config.get("image_size"))
        )

    def with_words(
        self, words: Iterable[str], letters: Iterable[str] = (), length: int | None = None
    ) -> Self:
        """Returns a copy in which each word and letter is one token, at first like `UNKNOWN`.

        `length` is a longer limit on a text's tokens.
        """
        preprocessor = copy.copy(self.preprocessor)
        preprocessor.tokenizer = tokenizer = preprocessor.tokenizer.with_words(words, letters)
        config = {**self.backbone.get_config(), "vocabulary_size": tokenizer.vocabulary_size}
        if length is not None:
            config["sequence_length"] = preprocessor.sequence_length = length
        backbone = type(self.backbone).from_config(config)
        for variable, value in zip(backbone.weights, self.backbone.get_weights(), strict=True):
            for axis, (size, grown) in enumerate(zip(value.shape, variable.shape, strict=True)):
                added = [min(UNKNOWN, size - 1)] * (grown - size)
                value = value.take(np.r_[:size, added].astype(int), axis)
            variable.assign(value)
        model = type(self)(backbone, preprocessor)
        model.origin = self.origin
        return model

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Tensor:
        columns = self._read(given(inputs, None, self.takes[0]))
        if is_single(columns):
            columns = {name: [value] for name, value in columns.items()}
        raw = {k: positional(v, k) for k, v in columns.items() if not self._is_ready(k, v)}
        row_count(raw)
        return super().__call__(columns | self.preprocessor(raw), *args, **kwargs)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns what calling the model gives, as an array with a row for each input."""
        if callbacks:
            raise ValueError("predict() runs no callbacks here. Call it on each batch instead.")
        check_counts(1, batch_size=1 if batch_size is None else batch_size)
        results = []
        for batch in islice(self._batches(x, None, None, batch_size or 32, steps), steps):
            names = tuple(batch := self.preprocessor(batch))

            def call(*arrays: Tensor, names: tuple[str, ...] = names) -> Tensor:
                return self.call(dict(zip(names, arrays, strict=True)))

            results.append(self._compiled(("call", names), call)(*batch.values()))
        return np.concatenate(results)

    def predict_on_batch(self, x: Any) -> np.ndarray:
        """Is `predict`."""
        return self.predict(x, BATCH_SIZES[-1])

    def _over(
        self,
        run: Callable[..., Any],
        reads: tuple[str, ...],
        x: Any,
        y: Any = None,
        then: Callable[[np.ndarray], Any] = lambda rows: rows,
        size: int = BATCH_SIZES[-1],
        prepare: Callable[[Batch], Batch] | None = None,
    ) -> Any:
        """Runs a function of prepared arrays over the input, and drops the axis that one lacks."""
        batches = map(prepare or self.preprocessor, self._batches(x, y, reads, size))
        results = then(np.concatenate([run(*batch.values()) for batch in batches]))
        return results[0] if not is_stream(x) and is_single(given(x, y, reads[0])) else results

    def _batches(
        self, x: Any, y: Any, reads: tuple[str, ...] | None, size: int, steps: int | None = None
    ) -> Iterator[Batch]:
        """Cuts the input into batches, so that memory does not grow with it."""
        bare = (reads or self.takes)[0]
        if is_endless(x) and steps is None:
            raise ValueError("This data set never ends. Leave out repeat().")
        if is_stream(x) and y is not None:
            raise ValueError("With a data set, put the captions in its batches.")
        if isinstance(x, MixedBatches):
            x = x.columns
        for part in (named(e, bare) for e in elements(x)) if is_stream(x) else [given(x, y, bare)]:
            one, part = is_single(part), self._read(part, reads)
            columns = {k: positional([v] if one else v, k) for k, v in part.items()}
            for rows in chunks(range(row_count(columns)), size):
                yield {name: column[rows] for name, column in columns.items()}

    def _read(self, columns: Batch, reads: tuple[str, ...] | None = None) -> Batch:
        wanted(columns, reads or self.needs)
        return {name: columns[name] for name in reads or self.takes if name in columns}

    def _is_ready(self, name: str, value: Any) -> bool:
        """Says whether a value is a tensor that needs no preparing, and may be symbolic."""
        if not keras.ops.is_tensor(value) and not isinstance(value, keras.KerasTensor):
            return False
        length, dtype = self.preprocessor.sequence_length, "int32"
        shape, dtype = self.preprocessor.image_spec if name == "images" else ((length,), dtype)
        return (tuple(value.shape[1:]), keras.backend.standardize_dtype(value.dtype)) == (
            shape,
            dtype,
        )


def _size(weights: Iterable[keras.Variable]) -> int:
    return sum(int(np.prod(weight.shape)) for weight in weights)
