"""Frames by the million, in a bounded amount of memory."""

import tempfile
import threading
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

MEMORY_LIMIT = 256 * 2**20
"""Bytes of frames, past which they move to a file in the system's temporary folder (`TMPDIR`)."""


class SpooledFrames(Sequence[np.ndarray]):
    """Arrays of one shape, to which more can be added. Their file goes when they do."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_LIMIT)
        weakref.finalize(self, self._file.close)
        self._lock, self._count = threading.Lock(), 0

    def extend(self, frames: np.ndarray) -> None:
        """Adds `[N, ...]` at the end."""
        if not self._count:
            self._like = frames[0].copy()
        if (frames.shape[1:], frames.dtype) != (self._like.shape, self._like.dtype):
            raise ValueError(
                f"Frames or features of {frames.dtype} {frames.shape[1:]} follow those of "
                f"{self._like.dtype} {self._like.shape}. They must all be alike."
            )
        with self._lock:
            self._file.seek(self._count * self._like.nbytes)
            self._file.write(frames.tobytes())
            self._count += len(frames)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        place, frame = range(self._count)[index], np.empty_like(self._like)
        with self._lock:
            self._file.seek(place * frame.nbytes)
            self._file.readinto(frame.data)
        return frame


class JoinedFrames(Sequence[np.ndarray]):
    """Several sets of frames as one, without a copy."""

    def __init__(self, parts: Iterable[Any]) -> None:
        self._parts = list(parts)
        self._starts = [0, *accumulate(map(len, self._parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        part = bisect_right(self._starts, place) - 1
        return self._parts[part][place - self._starts[part]]
