"""Checking a preset before Keras is loaded, and loading Keras without its start-up messages."""

import _thread
import json
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.cli.output import printable, tell
from keras_intraspeech.presets import folders, preset_folder, preset_metadata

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


_BACKENDS = ("tensorflow", "jax")


def find_preset(preset: str, *classes: str) -> tuple[Path, str]:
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


def start_keras(module: str = "keras_hub") -> None:
    """Imports Keras and keras-hub, which takes seconds. `TF_CPP_MIN_LOG_LEVEL=0` hides nothing."""
    if (backend := os.environ.get("KERAS_BACKEND")) and backend not in _BACKENDS:
        raise unknown_name("KERAS_BACKEND", backend, _BACKENDS)
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    talkative = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0"
    with interrupts_end_the_process(), nullcontext() if talkative else _stderr_only_on_failure():
        import_module(module)


def load_agent(folder: Path) -> Any:
    """Starts Keras, and returns the agent in a preset's folder."""
    start_keras()
    from keras_intraspeech.models import Agent

    return Agent.from_preset(folder)


def load_captioner(preset: str) -> Any:
    """Starts Keras, and returns a preset's captioner."""
    folder, _ = find_preset(preset, "Captioner")
    start_keras()
    from keras_intraspeech.models import Captioner

    return Captioner.from_preset(folder)


def tell_of_untaught(agent: Any, preset: str, words: Iterable[str | None]) -> None:
    """Names each of `words` that the agent does not know."""
    for word in filter(None, words):
        has_token = agent.preprocessor.tokenizer.count(word) == 1
        if not (word in agent.names if agent.is_grounded else has_token):
            tell(printable(f"{preset} was never taught the word {word!r}."))


@contextmanager
def _stderr_only_on_failure() -> Iterator[None]:
    """TensorFlow's libraries write to the descriptor itself, before they read their log level."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as real:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            sys.stderr.flush()
            held.seek(0)
            real.write(held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(real.fileno(), 2)
