"""Batches for several devices, where TensorFlow is at hand."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf

from keras_intraspeech.distribution.spread import Spread


def own_share(dataset: Any, spread: Spread) -> Any:
    """Returns this process's rows of each batch, without the last few that do not split evenly."""

    def own(rows: Any) -> Any:
        size = tf.shape(rows)[0] // spread.replicas * (spread.replicas // spread.processes)
        return rows[spread.process * size : (spread.process + 1) * size]

    def has_rows(batch: Any) -> Any:
        return tf.reduce_all([tf.shape(rows)[0] > 0 for rows in tf.nest.flatten(batch)])

    shares = dataset.map(lambda batch: tf.nest.map_structure(own, batch))
    return shares.filter(has_rows)


def per_replica(share: Any, strategy: Any, spread: Spread) -> Any:
    """Splits this process's share of a batch between its replicas."""
    local = spread.replicas // spread.processes

    def part(place: Any) -> Any:
        own = Spread(local, place.replica_id_in_sync_group % local, local)
        return tf.nest.map_structure(lambda rows: tf.convert_to_tensor(own.own(rows)), share)

    return strategy.experimental_distribute_values_from_function(part)


class ReplicaBatches(tf.distribute.DistributedDataset):
    """Hands each replica its part of each batch of a `PyDataset` or a `tf.data.Dataset`.

    TensorFlow's own reads ahead in a thread, which can wait for ever on the GIL once its iterator
    is dropped. It also splits every entry as if it had as many rows as the first.
    """

    def __init__(self, batches: Any, strategy: Any, spread: Spread) -> None:
        self._batches, self._strategy, self._spread = batches, strategy, spread
        is_stream = isinstance(batches, tf.data.Dataset)
        self.cardinality = tf.data.UNKNOWN_CARDINALITY if is_stream else len(batches)

    def __iter__(self) -> Iterator[Any]:
        is_stream = isinstance(self._batches, tf.data.Dataset)
        for share in self._batches if is_stream else self._ahead():
            yield per_replica(share, self._strategy, self._spread)

    def _ahead(self) -> Iterator[Any]:
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(self._batches.__getitem__, 0)
            for index in range(1, self.cardinality):
                share, coming = coming.result(), pool.submit(self._batches.__getitem__, index)
                yield share
            yield coming.result()
