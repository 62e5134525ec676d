"""Wording that the recipes' model cards share."""

from collections.abc import Collection, Iterable, Sequence

import keras
import numba
from llvmlite.binding import get_host_cpu_name

SYNTHETIC = (
    "Toyhouse's captions come from a grammar and its demonstrations from a script. They are not "
    "the paper's human data, so these scores are not directly comparable with the paper's."
)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def hardware(dtypes: Collection[str]) -> str:
    """Says what this process trains on. `dtypes` are those that its models compute in."""
    devices = keras.distribution.list_devices() if keras.backend.backend() == "jax" else _devices()
    kinds = {device.split(":")[0].upper() for device in devices} - {"CPU"}
    cores = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]
    model = get_host_cpu_name() + ", with bfloat16" * ("bfloat16" in dtypes)
    processor = f"{cores} CPU core{'s' * (cores > 1)} ({model})"
    return f"Trained on {' and '.join([*sorted(kinds), processor])}, on {keras.backend.backend()}."


def _devices() -> list[str]:
    import tensorflow as tf

    return [device.device_type for device in tf.config.get_visible_devices()]
