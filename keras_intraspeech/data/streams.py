"""A `tf.data.Dataset`, a `PyDataset` or a generator, read a batch at a time in its own order."""

from collections.abc import Callable, Iterator
from itertools import chain, count, islice
from typing import Any

import keras

from keras_intraspeech.data.batching import Batch, Batches, checksum, row_count

_MOST_COMPARED, _SAMPLE = 1000, 32
"""A stream of up to this many batches is known again by this many of its examples."""
_MOST_SKIPPED = 10_000
"""A stream can only find its place by reading, so one of unknown length skips fewer batches."""
_INFINITE = -1
"""`tf.data.INFINITE_CARDINALITY`, without importing TensorFlow."""


def is_stream(x: Any) -> bool:
    """Says whether `x` hands over its elements one after another, and is no array or list."""
    is_data_set = hasattr(x, "element_spec") or hasattr(x, "batch_sampler")
    return is_data_set or isinstance(x, keras.utils.PyDataset | Iterator)


def is_endless(data: Any) -> bool:
    """Says whether something is a data set that is known to go on for ever."""
    if isinstance(data, keras.utils.PyDataset):
        return data.num_batches is None
    return hasattr(data, "cardinality") and data.cardinality() == _INFINITE


def elements(source: Any) -> Iterator[Any]:
    """Returns one pass over a data set."""
    if isinstance(source, keras.utils.PyDataset):
        return _items(source)
    if hasattr(source, "batch_sampler"):  # PyTorch's DataLoader turns tuples into lists.
        return (tuple(x) if isinstance(x, list) else x for x in source)
    return source.as_numpy_iterator() if hasattr(source, "as_numpy_iterator") else iter(source)


def _items(source: keras.utils.PyDataset) -> Iterator[Any]:
    source.on_epoch_begin()
    yield from map(source.__getitem__, count() if is_endless(source) else range(source.num_batches))
    source.on_epoch_end()


class Stream(Batches):
    """The batches of a data set. With `steps_per_epoch` it starts again whenever it runs out.

    Args:
        source: The data set.
        name: Turns one of its elements into a dict of columns.
        prepare: Turns that into arrays.

    Attributes:
        first: The columns of its first element.
    """

    def __init__(
        self, source: Any, name: Callable[[Any], Batch], prepare: Callable[[Batch], Batch] = dict
    ) -> None:
        self.source, self.name, self.prepare = source, name, prepare
        if (first := next(elements(source), None)) is None:
            raise ValueError("The data set is empty.")
        if isinstance(source, Iterator):
            self.source = chain([first], source)
        self.first = name(first)
        self._going: Iterator[Any] | None = None
        if isinstance(source, keras.utils.PyDataset):
            self.steps_per_epoch = source.num_batches
        elif hasattr(source, "cardinality") and source.cardinality() > 0:
            self.steps_per_epoch = int(source.cardinality())

    @property
    def has_unlabeled(self) -> bool:
        """Whether its batches hold images without captions."""
        return "unlabeled" in self.first

    def labeled_only(self) -> "Stream":
        """Returns the same stream without the unlabeled images."""

        def labeled(element: Any) -> Batch:
            return {k: v for k, v in self.name(element).items() if k != "unlabeled"}

        return self.but(name=labeled, first=labeled(self.first), _going=None)

    def epoch(self, epoch: int, step: int, steps: int | None) -> Iterator[Batch]:
        if steps is None:
            if is_endless(self.source):
                raise ValueError("This data set never ends. Pass steps_per_epoch.")
            coming = elements(self.source)
        else:
            self._going = self._going or self._repeated(step)
            coming = islice(self._going, steps)
        for element in coming:
            # The last few rows of a batch are left out if the devices cannot share them.
            batch, devices = self.name(element), self.spread.replicas
            batch = {name: x[: len(x) - len(x) % devices] for name, x in batch.items()}
            if all(map(len, batch.values())):
                yield self.prepare(self.spread.share(batch))

    def in_order(self) -> Iterator[tuple[Batch, int]]:
        for element in elements(self.source):
            batch = self.prepare(self.name(element))
            rows = {name: x for name, x in batch.items() if name != "unlabeled"}
            if self.has_unlabeled:
                batch["unlabeled"] = batch["unlabeled"][self.spread.padded(len(batch["unlabeled"]))]
            for places, counted in self.spread.evenly(row_count(rows)):
                yield batch | {name: x[places] for name, x in rows.items()}, counted

    def checksums(self) -> list[int]:
        if isinstance(self.source, Iterator) or (self.steps_per_epoch or 0) > _MOST_COMPARED:
            return []
        # Its order may be random, and so may its pixels or even its captions.
        for names in (("images", "captions"), ("captions",)):
            first, again = self._sample(names), self._sample(names)
            if first and 4 * len({*first} & {*again}) >= 3 * len(first):
                return first
        return []

    def _sample(self, names: tuple[str, ...]) -> list[int]:
        """Returns the lowest checksums of its examples, or none if it holds too many."""
        found, news, names = set[int](), 0, tuple(name for name in names if name in self.first)
        if not names:
            return []
        for index, element in enumerate(islice(elements(self.source), _MOST_COMPARED)):
            batch, known = self.name(element), len(found)
            found.update(checksum([row]) for row in zip(*(batch[n] for n in names), strict=True))
            news = index if len(found) > known else news
            if is_endless(self.source) and index > 2 * news + _SAMPLE:
                break
        return sorted(found)[:_SAMPLE] if index + 1 < _MOST_COMPARED else []

    def _repeated(self, step: int) -> Iterator[Any]:
        """Yields pass after pass, from where a run that has taken `step` steps would be."""
        if isinstance(self.source, Iterator):
            return self.source
        passes = chain.from_iterable(elements(self.source) for _ in count())
        return islice(passes, step % (self.steps_per_epoch or _MOST_SKIPPED), None)
