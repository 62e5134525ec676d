"""Batches that depend only on a seed and the step's number, so that a run can resume."""

import copy
import inspect
import math
import os
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import NDArray

from keras_intraspeech.checks import check_counts
from keras_intraspeech.data.cache import Cached
from keras_intraspeech.data.preprocessor import Preprocessor, positional
from keras_intraspeech.distribution.spread import Spread
from keras_intraspeech.files import file_digest

Batch = dict[str, Any]
Augment = Callable[[NDArray[np.uint8], np.random.Generator], NDArray[np.uint8]]

_SIDED = re.compile(
    r"\b(left|right|(anti|counter)?clockwise|link[se]|recht[se]|gauche|droit|izquierd|derech"
    r"|sinistr|destr[ao]\b|esquerd|direit|с?лев|с?прав)|[左右]",
    re.IGNORECASE,
)
"""Finds the words that a mirror would make false, in several languages."""


class Batches:
    """What a trainer's loop reads. A subclass says where the batches come from.

    Attributes:
        steps_per_epoch: The default length of an epoch, or None if that is not known.
        spread: The devices and processes that share each batch.
        reads_ahead: Whether a batch may be made while the one before is trained on.
    """

    steps_per_epoch: int | None = None
    spread, shuffle, reads_ahead = Spread(), True, True

    def epoch(self, epoch: int, step: int, steps: int | None) -> Iterator[Batch]:
        """Yields this process's rows of `steps` batches, once `step` steps have been taken."""
        raise NotImplementedError

    def in_order(self) -> Iterator[tuple[Batch, int]]:
        """Yields whole batches that hold each example once, and how many each holds."""
        raise NotImplementedError

    def split(self, share: float) -> tuple[Self, Self]:
        """Returns all but the last `share` of the examples, and that share."""
        raise ValueError("validation_split cannot divide a stream. Pass validation_data instead.")

    def settings(self) -> dict[str, Any]:
        """Returns what a resumed run must not change."""
        return {}

    def checksums(self) -> list[int]:
        """Returns numbers of which other data would share under half, or none if that is slow."""
        return []

    def figures(self) -> dict[str, float]:
        """Returns anything that it has measured in this epoch, for the logs."""
        return {}

    def but(self, **attributes: Any) -> Self:
        """Returns a copy with other values of some attributes."""
        batches = copy.copy(self)
        vars(batches).update(attributes)
        return batches


class SteppedBatches(Batches, keras.utils.PyDataset):
    """A data set whose subclass says what the batch of each training step is."""

    steps_per_epoch: int

    def __init__(self, steps_per_epoch: int, seed: int) -> None:
        super().__init__()
        check_counts(1, steps_per_epoch=steps_per_epoch)
        self.steps_per_epoch, self.seed = steps_per_epoch, seed
        self._orders: dict[tuple[int, int], tuple[int, NDArray[np.int64]]] = {}

    def batch(self, step: int) -> Batch:
        """Returns the batch of a step, counted from the start of training."""
        raise NotImplementedError

    def share(self, step: int) -> Batch:
        """Returns this process's rows of `batch`. A subclass can avoid reading the others."""
        return self.spread.share(self.batch(step))

    def epoch(self, epoch: int, step: int, steps: int | None) -> Iterator[Batch]:
        return map(self.share, range(step, step + (steps or len(self))))

    def in_order(self) -> Iterator[tuple[Batch, int]]:
        return ((self.batch(step), 1) for step in range(len(self)))

    def settings(self) -> dict[str, Any]:
        names = "batch_size", "unlabeled_batch_size"
        own = {name: getattr(self, name) for name in names if hasattr(self, name)}
        return {"data's seed": self.seed, "shuffle": self.shuffle, **own}

    def __len__(self) -> int:
        return self.steps_per_epoch

    def __getitem__(self, index: int) -> Batch:
        return self.share(range(len(self))[index])

    def shuffled(self, stream: int, count: int, step: int, size: int) -> NDArray[np.int64]:
        """Returns a step's `size` places among `count`, from one fresh shuffle after another."""
        size = min(size, count - count % self.spread.replicas or count)
        if not self.shuffle:
            return np.arange(step * size, (step + 1) * size) % count
        sweep, index = divmod(step, count // size)
        cached = self._orders.get((stream, count))
        if cached is None or cached[0] != sweep:
            cached = sweep, np.random.default_rng([self.seed, stream, sweep]).permutation(count)
            self._orders[stream, count] = cached
        return cached[1][index * size : (index + 1) * size]


class ArrayBatches(SteppedBatches):
    """Batches of the rows of some named arrays or lists, which have one row for each example."""

    def __init__(self, columns: Batch, batch_size: int, seed: int = 0) -> None:
        check_counts(1, batch_size=batch_size)
        self.columns = {name: positional(x, name) for name, x in columns.items() if x is not None}
        self.count, self.batch_size = row_count(self.columns), batch_size
        if not self.count:
            raise ValueError("Expected at least one example to learn from.")
        if "weights" in self.columns:
            self.columns["weights"] = checked_weights(self.columns["weights"])
        super().__init__(self._one_pass(), seed)

    def batch(self, step: int) -> Batch:
        return self.rows(self.shuffled(0, self.count, step, self.batch_size))

    def rows(self, places: NDArray[np.int64]) -> Batch:
        """Returns these examples as a batch."""
        return {name: _take(column, places) for name, column in self.columns.items()}

    def in_order(self) -> Iterator[tuple[Batch, int]]:
        for start in range(0, self.count, self.batch_size):
            for places, count in self.spread.evenly(min(self.batch_size, self.count - start)):
                yield self.rows(start + places), count

    def split(self, share: float) -> tuple[Self, Self]:
        edge = split_place(self.count, share)
        return self._part(slice(edge)), self._part(slice(edge, None))

    def checksums(self) -> list[int]:
        return [checksum(self.columns.values())]

    def _one_pass(self) -> int:
        return math.ceil(self.count / self.batch_size)

    def _part(self, rows: slice) -> Self:
        part = self.but(columns={name: column[rows] for name, column in self.columns.items()})
        part.count = row_count(part.columns)
        if self.steps_per_epoch == self._one_pass():
            part.steps_per_epoch = part._one_pass()
        return part


class MixedBatches(ArrayBatches):
    """What `mix` returns. A batch may hold "images", "captions", "weights" and "unlabeled"."""

    def __init__(
        self,
        columns: Batch,
        batch_size: int = 64,
        unlabeled_batch_size: int | None = None,
        augment: Augment | None = None,
        seed: int = 0,
    ) -> None:
        columns = dict(columns)
        unlabeled = columns.pop("unlabeled", None)
        unlabeled = () if unlabeled is None else positional(unlabeled, "unlabeled images")
        self.unlabeled: Any = unlabeled if len(unlabeled) else None
        size = batch_size if unlabeled_batch_size is None else unlabeled_batch_size
        check_counts(1, batch_size=size)
        self.unlabeled_batch_size, self.augment = size, augment
        self.preprocessor: Preprocessor | None = None
        super().__init__(columns, batch_size, seed)

    @property
    def images(self) -> Any:
        """The captioned images, or None."""
        return self.columns.get("images")

    @property
    def captions(self) -> Any:
        """Their captions, or None."""
        return self.columns.get("captions")

    @property
    def has_unlabeled(self) -> bool:
        """Whether there are images without captions."""
        return self.unlabeled is not None

    def prepared(self, preprocessor: Preprocessor, reads: Collection[str]) -> Self:
        """Returns the same batches as the arrays of a model that reads images, captions or both."""
        columns = wanted(self.columns | {"unlabeled": self.unlabeled}, reads)
        del columns["unlabeled"]
        if preprocessor is self.preprocessor:
            return self.but(columns=columns)
        if self.augment and "images" in reads and preprocessor.image_spec[1] != "uint8":
            raise ValueError("augment changes pixels, but this model reads a tower's features.")
        if "captions" in reads:
            # A caption that is too long is refused now, and not in the middle of an epoch.
            preprocessor.text(self.captions)
        batches = self.but(columns=columns, preprocessor=preprocessor)
        if "images" in reads:
            columns["images"] = preprocessor.cached(self.images)
            if self.has_unlabeled:
                batches.unlabeled = preprocessor.cached(self.unlabeled)
        batches.batch(0)
        return batches

    def labeled_only(self) -> Self:
        """Returns the same captioned images, without the unlabeled ones."""
        return self.but(unlabeled=None, steps_per_epoch=math.ceil(self.count / self.batch_size))

    def batch(self, step: int) -> Batch:
        return self._drawn(step, Spread())

    def share(self, step: int) -> Batch:
        return self._drawn(step, self.spread)

    def in_order(self) -> Iterator[tuple[Batch, int]]:
        for step, (batch, count) in enumerate(super().in_order()):
            yield self._arrays(batch | self._unlabeled(step, Spread())), count

    def settings(self) -> dict[str, Any]:
        function = getattr(self.augment, "func", self.augment)
        name = getattr(function, "__name__", type(function).__name__) if function else None
        options = getattr(self.augment, "keywords", {}).items()
        plain = {f"augment's {k}": v for k, v in options if isinstance(v, int | float | str)}
        return super().settings() | {"augment": name, **plain}

    def checksums(self) -> list[int]:
        return [checksum([*self.columns.values(), self.unlabeled if self.has_unlabeled else ()])]

    def _one_pass(self) -> int:
        others = len(self.unlabeled) if self.has_unlabeled else 0
        return max(super()._one_pass(), math.ceil(others / self.unlabeled_batch_size))

    def _unlabeled(self, step: int, spread: Spread) -> Batch:
        if not self.has_unlabeled:
            return {}
        places = self.shuffled(1, len(self.unlabeled), step, self.unlabeled_batch_size)
        return {"unlabeled": _take(self.unlabeled, spread.own(places, "unlabeled images"))}

    def _drawn(self, step: int, spread: Spread) -> Batch:
        places = spread.own(self.shuffled(0, self.count, step, self.batch_size), "captions")
        raw = self.rows(places) | self._unlabeled(step, spread)
        batch, augment = self._arrays(raw), self.augment
        if augment is not None and self.preprocessor is not None and "images" in batch:
            rng = np.random.default_rng([self.seed, 2, step, spread.process])
            options = _mirroring(augment, raw.get("captions", ()))
            batch["images"] = augment(batch["images"], rng, **options)
            if self.has_unlabeled:
                batch["unlabeled"] = augment(batch["unlabeled"], rng)
        return batch

    def _arrays(self, batch: Batch) -> Batch:
        return batch if self.preprocessor is None else self.preprocessor(batch)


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
        augment: Changes a batch of images, as `kis.data.jitter` does. If it takes `mirror`, it is
            told not to mirror those whose captions say left or right.
        seed: Decides the order and the augmentation.

    Returns:
        A `keras.utils.PyDataset` for the `fit()` of any speech model or trainer.
    """
    if not isinstance(labeled, tuple | list) or len(labeled) != 2:
        raise ValueError("The labeled data must be a pair: mix((images, captions), unlabeled).")
    columns = dict(images=labeled[0], captions=labeled[1], unlabeled=unlabeled)
    batches = MixedBatches(columns, batch_size, unlabeled_batch_size, augment, seed)
    if steps_per_epoch is not None:
        check_counts(1, steps_per_epoch=steps_per_epoch)
        batches.steps_per_epoch = steps_per_epoch
    return batches


def wanted(columns: Batch, reads: Collection[str]) -> Batch:
    """Drops the images or the captions if a model does not read them, and insists on the rest."""
    if missing := [name for name in reads if columns.get(name) is None]:
        raise ValueError(f"This model needs {' and '.join(reads)}, but got no {missing[0]}.")
    if columns.get("unlabeled") is not None and "images" not in reads:
        raise ValueError("A model of text would ignore the unlabeled images. Leave them out.")
    return {k: v for k, v in columns.items() if k in reads or k not in ("images", "captions")}


def row_count(columns: Batch) -> int:
    """Returns the number of rows, which must be the same in every column."""
    counts = {name: len(column) for name, column in columns.items()}
    if len(set(counts.values())) > 1:
        groups = (
            " and ".join(f"{count} {name}" for name in counts if counts[name] == count)
            for count in dict.fromkeys(counts.values())
        )
        raise ValueError(f"There are {' but '.join(groups)}.")
    return max(counts.values(), default=0)


def checked_weights(weights: Any) -> NDArray[np.float32]:
    """Returns `sample_weight` as an array, if it has one finite number for each example."""
    array = np.asarray(weights)
    if array.ndim != 1 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError("sample_weight must hold one finite number for each example.")
    return array.astype(np.float32)


def split_place(count: int, share: float) -> int:
    """Returns where Keras's `validation_split` divides `count` examples."""
    if not 0 < (edge := math.floor(count * (1 - share))) < count:
        raise ValueError(f"validation_split={share} leaves one side of {count} examples empty.")
    return edge


def checksum(columns: Iterable[Any]) -> int:
    """Changes with any text, array or image file's content, and not with where a file lies."""
    total = 0
    for column in columns:
        for item in column:
            if isinstance(item, Cached):
                item = item.digest
            elif isinstance(item, os.PathLike) or isinstance(item, str) and os.path.isfile(item):
                item = file_digest(item)
            content = f"{item}\n".encode(errors="replace") if isinstance(item, str) else None
            total = zlib.crc32(content or np.asarray(item).tobytes(), total)
    return total


def _mirroring(augment: Augment, captions: Sequence[Any]) -> Batch:
    sided = np.array([isinstance(text, str) and bool(_SIDED.search(text)) for text in captions])
    mirror = inspect.signature(augment).parameters.get("mirror") if sided.any() else None
    return {"mirror": ~sided} if mirror is not None and mirror.default else {}


def _take(items: Any, places: NDArray[np.int64]) -> Any:
    return items[places] if isinstance(items, np.ndarray) else [items[int(i)] for i in places]
