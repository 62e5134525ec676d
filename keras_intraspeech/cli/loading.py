"""Checking a preset before Keras is loaded, and loading both so that Ctrl-C still works."""

import _thread
import json
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.cli.output import warn
from keras_intraspeech.presets import folders, preset_folder, preset_metadata

INTERRUPTED = 130
_RETRY_SECONDS = 0.05
_BACKENDS = ("tensorflow", "jax", "torch")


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


def find_preset(preset: str | Path, *classes: str) -> tuple[Path, str]:
    """Returns a preset's folder and class, if it has weights and is of one of `classes`."""
    folder = preset_folder(preset)
    metadata = preset_metadata(folder)
    if metadata["class"] not in classes:
        raise ValueError(
            f"{preset} is a preset of the class {metadata['class']}, but this command needs "
            f"{' or '.join(classes)}. `intraspeech presets` lists each preset's class."
        )
    if not metadata["has_weights"] and (folder / "run" / "settings.json").exists():
        raise ValueError(f"{preset} has no weights yet. Run its `train` again, and it resumes.")
    if not metadata["has_weights"]:
        raise ValueError(f"The preset {preset} holds an architecture and no weights.")
    return folder, metadata["class"]


def fits_babyai(folder: Path) -> bool:
    """Says, without loading Keras, whether an agent has BabyAI's moves and size of frame."""
    metadata = preset_metadata(folder)
    backbone, preprocessor = (
        json.loads(folders.checked_file(folder, name, metadata).read_bytes())["config"]
        for name in (folders.CONFIG, folders.PREPROCESSOR)
    )
    return (backbone.get("num_moves"), preprocessor.get("image_size")) == (7, [56, 56])


@contextmanager
def importing_keras() -> Iterator[None]:
    """Surrounds the first import of anything that needs Keras, which takes seconds."""
    if (backend := os.environ.get("KERAS_BACKEND")) and backend not in _BACKENDS:
        raise unknown_name("KERAS_BACKEND", backend, _BACKENDS)
    if backend and find_spec(backend) is None:
        raise ValueError(
            f"KERAS_BACKEND is {backend}, which is not installed: pip install {backend}"
        )
    with interrupts_end_the_process():
        yield


def start_keras() -> None:
    """Imports Keras alone."""
    with importing_keras():
        import_module("keras")


def load_model(preset: str | Path, *classes: str) -> Any:
    """Starts Keras, and returns a preset's model, which must be of one of `classes`."""
    folder, kind = find_preset(preset, *classes)
    with importing_keras():
        model_class = getattr(import_module("keras_intraspeech.models"), kind)
    return model_class.from_preset(folder)


def tell_of_untaught(agent: Any, preset: str, words: Iterable[str | None]) -> None:
    """Names each of `words` that the agent does not know."""
    for word in filter(None, words):
        has_token = agent.preprocessor.tokenizer.count(word) == 1
        if not (word in agent.names if agent.is_grounded else has_token):
            warn(f"{preset} was never taught the word {word!r}.")
