"""How a run is spread over devices and processes. Importing this loads no Keras.

The processes share a folder, in which only the first writes. Each must make the same calls, in
the same order.
"""

import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from keras_intraspeech.distribution import ONLY_JAX


class Spread(NamedTuple):
    """The devices that share each batch, this process's number, and the number of processes."""

    replicas: int = 1
    process: int = 0
    processes: int = 1

    def check(self, name: str, rows: int) -> None:
        """Raises unless every device can have as many rows."""
        if rows % self.replicas:
            raise ValueError(
                f"A batch of {rows} ({name}) cannot be split between {self.replicas} devices. "
                f"Use a batch size such as {self.rounded_up(rows)}, and at least that much data."
            )

    def rounded_up(self, rows: int) -> int:
        """Returns the least number of rows, from `rows` up, that the devices can share."""
        return rows + -rows % self.replicas

    def own(self, rows: Any, name: str) -> Any:
        """Returns this process's part of a whole batch's rows."""
        self.check(name, len(rows))
        size = len(rows) // self.processes
        return rows[self.process * size : (self.process + 1) * size]

    def share(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Returns this process's part of each entry of a whole batch."""
        return {
            name: self.share(rows) if isinstance(rows, dict) else self.own(rows, name)
            for name, rows in batch.items()
        }

    def padded(self, count: int) -> np.ndarray:
        """Returns the places of `count` rows, and the first few again so that they split evenly."""
        return np.arange(self.rounded_up(count)) % count

    def evenly(self, count: int) -> Iterator[tuple[np.ndarray, int]]:
        """Divides `count` rows into batches that split evenly, and says how many each stands for.

        The last few rows are given to every device alike, which leaves their mean as it is.
        """
        edge = count - count % self.replicas
        if edge:
            yield np.arange(edge), edge
        if edge < count:
            yield np.tile(np.arange(edge, count), self.replicas), count - edge


def active_spread() -> Spread:
    """Returns what the active `tf.distribute` strategy or `keras.distribution` asks for."""
    backend = sys.modules["keras"].backend.backend() if "keras" in sys.modules else None
    if backend == "jax" and (active := sys.modules["keras"].distribution.distribution()):
        return Spread(active.num_model_replicas, active.data_shard_id, active.num_processes)
    if backend != "tensorflow":
        return Spread()
    import tensorflow as tf

    strategy = tf.distribute.get_strategy()
    if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        raise ValueError(ONLY_JAX)
    return Spread(strategy.num_replicas_in_sync)


class FolderInUse(ValueError):
    """Another run is working in the folder."""


def in_any_process(flag: bool) -> bool:
    """Waits for the other processes, and says whether `flag` is set in any of them."""
    return any(_from_each(int(flag)))


def is_same_in_all(text: str) -> bool:
    """Says whether every process has this text."""
    return len(set(_from_each(zlib.crc32(text.encode()) // 2))) == 1


def _from_each(number: int) -> list[int]:
    if active_spread().processes == 1:
        return [number]
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(number).tolist()


def in_first_process(write: Callable[[], object]) -> None:
    """Calls `write` in the first process, while the others wait. If it fails, they all stop."""
    # Another process may still be looking at what is about to change.
    in_any_process(False)
    try:
        if active_spread().process == 0:
            write()
    except Exception:
        in_any_process(True)
        raise
    if in_any_process(False):
        raise OSError("The first process could not write. Its message names the cause.")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other runs out of a folder, or raises `FolderInUse`. A run that dies frees it."""
    with ExitStack() as stack:
        is_taken = False
        if active_spread().process == 0:
            try:
                stack.enter_context(FileLock(folder / "lock", timeout=0))
            except Timeout:
                is_taken = True
        if in_any_process(is_taken):
            raise FolderInUse(
                f"Another run is working in {folder}. Let it end, or choose a new folder."
            )
        yield


def usable_cores() -> int:
    """Returns the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
