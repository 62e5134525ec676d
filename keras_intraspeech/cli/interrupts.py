"""Making Ctrl-C stop a command in the places where Python would lose it."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTED = 130
_RETRY_SECONDS = 0.05


@contextmanager
def interrupts_never_lost() -> Iterator[None]:
    """Raises Ctrl-C again if it lands in a callback from C, as it does while Numba compiles."""
    previous, retries = sys.unraisablehook, []

    def hook(lost: Any) -> None:
        if not issubclass(lost.exc_type, KeyboardInterrupt):
            return previous(lost)
        retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main))
        retries[-1].start()

    sys.unraisablehook = hook
    try:
        yield
    except Exception:
        # The broken callback can make its caller fail before the second try arrives.
        if not retries:
            raise
        sys.exit(INTERRUPTED)
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = previous


@contextmanager
def interrupts_end_the_process() -> Iterator[None]:
    """For imports, which have nothing to clean up, and some of which catch every exception."""
    previous = signal.getsignal(signal.SIGINT)
    if previous is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
