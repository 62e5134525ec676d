"""Starting Keras and loading presets, so that bad input is refused first and Ctrl-C still works."""

import _thread
import json
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras_intraspeech as kis
from keras_intraspeech.checks import unknown_name
from keras_intraspeech.cli.output import tell
from keras_intraspeech.distribution import distribute, parse_devices
from keras_intraspeech.presets import folders, preset_folder, preset_metadata

INTERRUPTED = 130
_RETRY_SECONDS, _MINUTES_TO_JOIN = 0.05, 4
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
    return (
        kis.worlds.world_of(backbone.get("num_moves"), preprocessor.get("image_size")) == "babyai"
    )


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


@contextmanager
def computing(devices: str, precision: str, xla: bool | None) -> Iterator["kis.training.Speed"]:
    """Starts Keras on the devices, and yields the settings for them. Prints go to stderr."""
    start_keras()
    with ExitStack() as stack, redirect_stdout(sys.stderr):
        if parse_devices(devices).addresses:
            # JAX's library for collectives writes to the descriptor, which would spoil `--json`.
            stack.callback(os.close, real := os.dup(1))
            stack.callback(os.dup2, real, 1)
            os.dup2(2, 1)
            _join(devices, stack)
        else:
            stack.enter_context(distribute(devices))
        with importing_keras():
            choose_speed = kis.training.choose_speed
        yield choose_speed(precision, xla)


def _join(devices: str, stack: ExitStack) -> None:
    """Waits for the other processes. JAX cannot be interrupted meanwhile, so a timer gives up."""
    from keras_intraspeech.distribution.spread import in_any_process

    def give_up() -> None:
        tell("Error: The other processes did not join. Start one at each of the addresses.")
        os._exit(2)

    tell(f"Waiting up to {_MINUTES_TO_JOIN} minutes for the other processes...")
    (timer := threading.Timer(60 * _MINUTES_TO_JOIN, give_up)).start()
    try:
        with interrupts_end_the_process():
            stack.enter_context(distribute(devices))
            in_any_process(False)
    finally:
        timer.cancel()


def load_model(preset: str | Path, kind: str, sampler: str | None = None) -> Any:
    """Starts Keras, and returns a preset's model, which must be of the class `kind`."""
    folder, _ = find_preset(preset, kind)
    with importing_keras():
        model_class = getattr(kis.models, kind)
    model = model_class.from_preset(folder)
    if sampler is not None:
        model.compile(sampler=sampler)
    return model


def house_of(preset: Path | None, rooms: int | None = None, objects: Any = None) -> Any:
    """Returns a `ToyhouseEnv` that holds out the same toys as the run that made a preset."""
    from keras_intraspeech.recipes.settings import held_out_of
    from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv

    return ToyhouseEnv(rooms, objects, held_out_of(preset, HELD_OUT))


def objects_of(preset: Path | None) -> list[dict[str, Any]]:
    """Returns the definitions of the things that a preset was taught, without loading Keras."""
    from keras_intraspeech.presets.keepsakes import Keepsakes
    from keras_intraspeech.worlds.toyhouse.objects import decode_objects

    kept = [] if preset is None else Keepsakes.of_preset(preset).objects
    return decode_objects(json.dumps(kept).encode(), str(preset))


def tell_of_untaught(agent: Any, preset: str, words: Iterable[str | None]) -> None:
    """Names each of `words` that the agent does not know."""
    for word in filter(None, words):
        has_token = agent.preprocessor.tokenizer.count(word) == 1
        if not (word in agent.names if agent.is_grounded else has_token):
            tell(f"{preset} was never taught the word {word!r}.")
