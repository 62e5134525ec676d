"""The time that a run has taken, over all its resumptions. Of several processes, the first's."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_intraspeech.data.files import replacing
from keras_intraspeech.data.spread import active_spread

_SECONDS_BETWEEN_NOTES = 10


@contextmanager
def metered(path: Path) -> Iterator[Callable[[], dict[str, float]]]:
    """Yields a function that gives the time so far. `path` keeps it, should the process die."""
    before = json.loads(path.read_bytes()) if path.exists() else {}
    clocks = {"seconds": time.monotonic, "processor_seconds": time.process_time}
    starts = {name: clock() - before.get(name, 0) for name, clock in clocks.items()}
    ended, is_first = threading.Event(), active_spread().process == 0

    def spent() -> dict[str, float]:
        return {name: round(clock() - starts[name], 1) for name, clock in clocks.items()}

    def note() -> None:
        if is_first:
            with replacing(path) as partial:
                partial.write_text(json.dumps(spent()), encoding="utf-8")

    def keep_noting() -> None:
        while not ended.wait(_SECONDS_BETWEEN_NOTES):
            note()

    (thread := threading.Thread(target=keep_noting, daemon=True)).start()
    try:
        yield spent
    finally:
        ended.set()
        thread.join()
        note()
