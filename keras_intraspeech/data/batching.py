"""Batches that depend only on a seed and the step's number, so that a run can resume."""

import copy
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import NDArray

from keras_intraspeech.data.examples import (
    holds_examples,
    prepared_dataset,
    read_examples,
    unbatched,
)
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.distribution.spread import Spread

Augment = Callable[[NDArray[np.uint8], np.random.Generator], NDArray[np.uint8]]


class SteppedBatches(keras.utils.PyDataset):
    """A data set whose subclass says what the batch of each training step is."""

    def __init__(self, steps_per_epoch: int, seed: int) -> None:
        # With one worker Keras prefetches through tf.data, whose threads can wait for ever on the
        # GIL when an epoch's iterator is dropped. With two it uses Python's threads.
        super().__init__(workers=2, max_queue_size=4)
        if steps_per_epoch < 1:
            raise ValueError(f"steps_per_epoch must be at least 1. Got {steps_per_epoch}.")
        self.steps_per_epoch = steps_per_epoch
        self.seed = seed
        self.epoch, self.spread = 0, Spread()
        self._orders: dict[int, tuple[int, NDArray[np.int64]]] = {}

    def batch(self, step: int) -> dict[str, Any]:
        """Returns the batch of a step, counted from the start of training."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """Returns what a resumed run must not change."""
        names = "batch_size", "unlabeled_batch_size"
        return {"data's seed": self.seed} | {n: getattr(self, n) for n in names if hasattr(self, n)}

    def share(self, step: int) -> dict[str, Any]:
        """Returns this process's rows of `batch`. A subclass can avoid reading the others."""
        return self.spread.share(self.batch(step))

    def spread_over(self, spread: Spread) -> Self:
        """Returns the same batches, for a process that has a part in `spread`."""
        if spread == self.spread:
            return self
        batches = copy.copy(self)
        batches.spread = spread
        return batches

    def __len__(self) -> int:
        return self.steps_per_epoch

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not 0 <= index < len(self):
            raise IndexError(index)
        return self.share(self.epoch * len(self) + index)

    def shuffled(self, stream: int, count: int, step: int, size: int) -> NDArray[np.int64]:
        """Returns a step's `size` places among `count`, from one fresh shuffle after another."""
        size = min(size, count - count % self.spread.replicas or count)
        sweep, index = divmod(step, count // size)
        cached = self._orders.get(stream)
        if cached is None or cached[0] != sweep:
            cached = sweep, np.random.default_rng([self.seed, stream, sweep]).permutation(count)
            self._orders[stream] = cached
        return cached[1][index * size : (index + 1) * size]

    def fit_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns `keras.Model.fit`'s arguments, changed so that it draws the steps in order."""
        batches = copy.copy(self)
        arguments = dict(arguments)
        batches.steps_per_epoch = arguments.pop("steps_per_epoch", None) or len(self)
        batches.epoch = arguments.get("initial_epoch", 0)
        follow = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, logs: setattr(batches, "epoch", epoch)
        )
        callbacks = [follow, *(arguments.get("callbacks") or [])]
        return {**arguments, "x": batches, "shuffle": False, "callbacks": callbacks}


class MixedBatches(SteppedBatches):
    """What `mix` returns. A batch holds `"captions"`, and `"images"` and `"unlabeled"` if any."""

    def __init__(
        self,
        images: Any,
        captions: Sequence[str],
        unlabeled: Any = None,
        batch_size: int = 64,
        unlabeled_batch_size: int | None = None,
        steps_per_epoch: int | None = None,
        augment: Augment | None = None,
        seed: int = 0,
    ) -> None:
        if isinstance(captions, str) or not len(captions):
            raise ValueError("Expected a list of at least one caption.")
        if images is not None and len(images) != len(captions):
            raise ValueError(f"There are {len(images)} images but {len(captions)} captions.")
        unlabeled_batch_size = batch_size if unlabeled_batch_size is None else unlabeled_batch_size
        if min(batch_size, unlabeled_batch_size) < 1:
            raise ValueError("A batch size must be at least 1.")
        self.images, self.captions = images, list(captions)
        self.unlabeled = unlabeled if unlabeled is not None and len(unlabeled) else None
        self.batch_size, self.unlabeled_batch_size = batch_size, unlabeled_batch_size
        self.augment = augment
        self.preprocessor: Preprocessor | None = None
        sweeps = [len(captions) / batch_size]
        if self.unlabeled is not None:
            sweeps.append(len(unlabeled) / unlabeled_batch_size)
        super().__init__(steps_per_epoch or math.ceil(max(sweeps)), seed)

    def prepared(self, preprocessor: Preprocessor) -> Self:
        """Returns the same batches, with images resized and captions tokenised for one model."""
        batches = copy.copy(self)
        batches.preprocessor = preprocessor
        if self.augment is not None and preprocessor.image_spec[1] != "uint8":
            raise ValueError("augment changes pixels, but this model reads a tower's features.")
        batches.images, batches.unlabeled = (
            images if images is None else preprocessor.cached(images)
            for images in (self.images, self.unlabeled)
        )
        # Fails here, with a plain message, rather than inside the backend's input pipeline.
        batches.batch(0)
        return batches

    def labeled_only(self) -> "MixedBatches":
        """Returns the same captioned images, without the unlabeled ones."""
        return MixedBatches(
            self.images, self.captions, None, self.batch_size, augment=self.augment, seed=self.seed
        )

    def batch(self, step: int) -> dict[str, Any]:
        return self._rows(step, Spread())

    def share(self, step: int) -> dict[str, Any]:
        return self._rows(step, self.spread)

    def _rows(self, step: int, spread: Spread) -> dict[str, Any]:
        places = self.shuffled(0, len(self.captions), step, self.batch_size)
        spread.check("captions", len(places))
        places = spread.own(places)
        batch = {"captions": _take(self.captions, places)}
        if self.images is not None:
            batch["images"] = _take(self.images, places)
        if self.unlabeled is not None:
            places = self.shuffled(1, len(self.unlabeled), step, self.unlabeled_batch_size)
            spread.check("unlabeled images", len(places))
            batch["unlabeled"] = _take(self.unlabeled, spread.own(places))
        if self.preprocessor is None:
            return batch
        batch = _preprocessed(batch, self.preprocessor)
        if self.augment is not None:
            rng = np.random.default_rng([self.seed, 2, step, spread.process])
            batch = {k: v if k == "captions" else self.augment(v, rng) for k, v in batch.items()}
        return batch


def mix(
    labeled: tuple[Any, Sequence[str]],
    unlabeled: Any = None,
    batch_size: int = 64,
    *,
    unlabeled_batch_size: int | None = None,
    steps_per_epoch: int | None = None,
    augment: Augment | None = None,
    seed: int = 0,
) -> MixedBatches:
    """Pairs each batch of captioned images with a batch of images that have no captions.

    Args:
        labeled: `(images, captions)`. Images are uint8 arrays of any size, or paths.
        unlabeled: More images, or None for supervised training.
        batch_size: Captioned images in a batch.
        unlabeled_batch_size: Unlabeled images in a batch; by default as many.
        steps_per_epoch: By default, one pass over the larger set. The smaller one repeats.
        augment: Changes a batch of images, as `kis.data.jitter` does.
        seed: Decides the order and the augmentation.

    Returns:
        A `keras.utils.PyDataset` for the `fit()` of any speech model or trainer.
    """
    if not isinstance(labeled, tuple | list) or len(labeled) != 2:
        raise ValueError("The labeled data must be a pair: mix((images, captions), unlabeled).")
    return MixedBatches(
        *labeled, unlabeled, batch_size, unlabeled_batch_size, steps_per_epoch, augment, seed
    )


def caption_batches(
    x: Any, y: Any, preprocessor: Preprocessor, batch_size: int | None = None
) -> Any:
    """Turns whatever `fit()` was given into batches of pixels and tokens.

    Args:
        x: What `mix` returns; images; a pair `(images, captions)`; captions alone; a batched
            `tf.data.Dataset` of captions, pairs or `((images, captions), unlabeled)`; or a data
            set of single captions, pairs, or examples like those of TFDS's `coco_captions`.
        y: Captions, if `x` is images.
        preprocessor: The model's.
        batch_size: For all but `mix` and batches of pairs; 64 by default.
    """
    if isinstance(x, MixedBatches):
        return x.prepared(preprocessor)
    if holds_examples(x):
        examples, own_size = unbatched(x)
        (x, y), batch_size = read_examples(examples, preprocessor), batch_size or own_size
    elif hasattr(x, "element_spec"):
        return prepared_dataset(x, preprocessor)
    elif y is None:
        is_pair = isinstance(x, tuple) and len(x) == 2 and not isinstance(x[1], str)
        x, y = x if is_pair else (None, x)
    if x is None and preprocessor.image_size is not None:
        raise ValueError("This model trains on images and captions: fit(images, captions).")
    return MixedBatches(x, y, batch_size=batch_size or 64).prepared(preprocessor)


def caption_fit_arguments(
    x: Any, y: Any, preprocessor: Preprocessor, arguments: dict[str, Any]
) -> dict[str, Any]:
    """Returns the arguments of `keras.Model.fit`, with training and validation data prepared."""
    arguments = dict(arguments)
    batch_size = arguments.pop("batch_size", None)
    if (validation := arguments.get("validation_data")) is not None:
        arguments["validation_data"] = caption_batches(validation, None, preprocessor, batch_size)
    return {"shuffle": False, **arguments, "x": caption_batches(x, y, preprocessor, batch_size)}


def uncaptioned(x: Any) -> Any:
    """Gives images, or a `tf.data.Dataset` of them, empty captions for `caption_batches`.

    Anything that already has captions is returned as it is.
    """
    if hasattr(x, "element_spec"):
        import tensorflow as tf

        if not isinstance(x.element_spec, tf.TensorSpec):
            return x
        if x.element_spec.shape.rank in (0, 3):
            return x.map(lambda image: (image, ""))
        return x.map(lambda images: (images, tf.fill(tf.shape(images)[:1], "")))
    if x is None or isinstance(x, MixedBatches | tuple) or holds_examples(x):
        return x
    if isinstance(x, str | os.PathLike) or not len(x):
        raise ValueError("Expected an array or a list of at least one image.")
    return x, [""] * len(x)


def has_unlabeled(batches: Any) -> bool:
    """Says whether what `caption_batches` returned holds unlabeled images."""
    if isinstance(batches, MixedBatches):
        return batches.unlabeled is not None
    return "unlabeled" in batches.element_spec


def _take(items: Any, places: NDArray[np.int64]) -> Any:
    return items[places] if isinstance(items, np.ndarray) else [items[int(i)] for i in places]


def _preprocessed(batch: dict[str, Any], preprocessor: Preprocessor) -> dict[str, Any]:
    arrays: dict[str, Any] = {"captions": preprocessor.text(batch["captions"])}
    if preprocessor.image_size is not None:
        arrays |= {k: preprocessor.images(v) for k, v in batch.items() if k != "captions"}
    return arrays
