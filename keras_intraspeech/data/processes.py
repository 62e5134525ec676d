"""Keeping the processes of one run in step. They share a folder, in which only the first writes.

Every process must make the same calls in the same order. Importing this loads no Keras.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from keras_intraspeech.data.spread import active_spread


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
    if sys.modules["keras"].backend.backend() == "jax":
        from jax.experimental.multihost_utils import process_allgather

        return process_allgather(number).tolist()
    import tensorflow as tf

    strategy, row = tf.distribute.get_strategy(), tf.constant([number], "float64")
    rows = strategy.experimental_distribute_values_from_function(lambda _: row)
    return [int(value) for value in strategy.gather(rows, axis=0)]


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
