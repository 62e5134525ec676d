"""The small JSON files in which a run keeps its settings, time and result. This loads no Keras."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from keras_intraspeech.distribution.spread import active_spread
from keras_intraspeech.files import replacing

_SECONDS_BETWEEN_NOTES = 10


def write_record(path: Path, content: Any) -> None:
    """Stores JSON atomically."""
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_record(
    path: Path,
    absent: Any,
    is_sound: Callable[[Any], bool],
    advice: str = "Delete it, and the run goes on without it",
) -> Any:
    """Returns a file's JSON, or `absent` if there is no file. Damage is an error that names it."""
    if not path.exists():
        return absent
    with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        if is_sound(content := json.loads(path.read_bytes())):
            return content
    raise ValueError(f"{path} is damaged. {advice}.")


@contextmanager
def metered(path: Path) -> Iterator[Callable[[], dict[str, float]]]:
    """Yields a function that gives the time so far. `path` keeps it, should the process die."""
    before = read_record(path, {}, lambda times: all(each >= 0 for each in times.values()))
    clocks = {"seconds": time.monotonic, "processor_seconds": time.process_time}
    starts = {name: clock() - before.get(name, 0) for name, clock in clocks.items()}
    ended, is_first = threading.Event(), active_spread().process == 0

    def spent() -> dict[str, float]:
        return {name: round(clock() - starts[name], 1) for name, clock in clocks.items()}

    def keep_noting() -> None:
        is_last = not is_first
        while not is_last:
            is_last = ended.wait(_SECONDS_BETWEEN_NOTES)
            # A full disk is reported by the checkpoint that fails.
            with suppress(OSError):
                write_record(path, spent())

    (thread := threading.Thread(target=keep_noting, daemon=True)).start()
    try:
        yield spent
    finally:
        ended.set()
        thread.join()
