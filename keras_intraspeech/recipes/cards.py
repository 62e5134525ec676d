"""Wording that the recipes' model cards share."""

import os
import platform
from collections.abc import Iterable, Sequence

import keras

SYNTHETIC = (
    "Toyhouse's captions come from a grammar and its demonstrations from a script. They are not "
    "the paper's human data, so these scores are not directly comparable with the paper's."
)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def hardware() -> str:
    """Says what this process trains on."""
    devices = keras.distribution.list_devices() if keras.backend.backend() == "jax" else _devices()
    kinds = {device.split(":")[0].upper() for device in devices} - {"CPU"}
    processor = f"{os.cpu_count()} {platform.machine()} CPU cores"
    return f"Trained on {' and '.join([*sorted(kinds), processor])}, on {keras.backend.backend()}."


def _devices() -> list[str]:
    import tensorflow as tf

    return [device.device_type for device in tf.config.get_visible_devices()]
