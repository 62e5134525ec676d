"""A text space that holds real sentences and survives `AsyncVectorEnv`."""

import multiprocessing
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Text
from gymnasium.vector.utils import (
    create_shared_memory,
    read_from_shared_memory,
    write_to_shared_memory,
)

MAX_TEXT_LENGTH = 256


class Sentence(Text):
    """Any text of up to 256 characters, the empty one included. Samples are printable ASCII."""

    def __init__(self) -> None:
        charset = string.ascii_letters + string.digits + string.punctuation + " "
        super().__init__(MAX_TEXT_LENGTH, min_length=0, charset=charset)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length


class _SharedSentences(Sequence[str]):
    """A live view of the workers' texts.

    `AsyncVectorEnv` reads shared memory once, before any worker has written to it, and hands out
    deep copies of the result. That suits array views, but leaves Gymnasium's own `Text` blank.
    """

    def __init__(self, texts: np.ndarray) -> None:
        self._texts = texts

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, index: Any) -> Any:
        return self._texts.tolist()[index]

    def __deepcopy__(self, memo: dict) -> tuple[str, ...]:
        return tuple(self._texts.tolist())


def _as_array(space: Sentence, shared_memory: Any) -> np.ndarray:
    return np.frombuffer(shared_memory.get_obj(), dtype=f"U{space.max_length}")


@create_shared_memory.register(Sentence)
def _create(space: Sentence, n: int = 1, ctx: Any = multiprocessing) -> Any:
    return ctx.Array("B", n * np.dtype(f"U{space.max_length}").itemsize)


@read_from_shared_memory.register(Sentence)
def _read(space: Sentence, shared_memory: Any, n: int = 1) -> _SharedSentences:
    return _SharedSentences(_as_array(space, shared_memory))


@write_to_shared_memory.register(Sentence)
def _write(space: Sentence, index: int, value: str, shared_memory: Any) -> None:
    if len(value) > space.max_length:
        # NumPy would cut it short.
        raise ValueError(f"A text has at most {space.max_length} characters, not {len(value)}.")
    _as_array(space, shared_memory)[index] = value
