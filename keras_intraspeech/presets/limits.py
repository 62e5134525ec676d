"""Limits that keep a small preset from claiming a great deal of memory."""

import math
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

MAX_SIDE = 2048
MAX_CODES = 4096
MAX_CLAIMED = 500_000_000
MAX_KEEPSAKES = 1 << 30

_MAX_CLAIMED_ARRAYS = 5_000
_SMALL = 1 << 16
"""So many numbers cost nothing, whatever the weights file holds."""
_DEFAULT_SIZE, _DEFAULT_WIDTH = (72, 96), 64
"""What the zoo's backbones take where a config is silent."""
_COUNTING = threading.RLock()


@dataclass(frozen=True)
class Budget:
    """How many arrays, and numbers in all, a preset can fill."""

    arrays: int
    numbers: int

    @classmethod
    def claimed(cls, parameters: int) -> Self:
        """Returns the budget of a model whose size is known only from its own metadata."""
        return cls(_MAX_CLAIMED_ARRAYS, min(parameters, MAX_CLAIMED))


@contextmanager
def within(budget: Budget) -> Iterator[None]:
    """Makes this thread's layers raise, before they allocate, once they are far over `budget`."""
    # A constructor may build a layer and then replace it with a shared one.
    arrays, numbers = 2 * budget.arrays + 16, 2 * budget.numbers + _SMALL
    thread = threading.get_ident()

    def counted(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        nonlocal arrays, numbers
        if threading.get_ident() == thread:
            shape = args[0] if args else kwargs.get("shape")
            arrays -= 1
            numbers -= abs(math.prod(map(int, () if shape is None else shape)))
            if min(arrays, numbers) < 0:
                raise ValueError(_too_large("the model", budget.numbers))
        return add_weight(layer, *args, **kwargs)

    # Keras has no hook for this, and only its own layers know the shapes that a config implies.
    with _COUNTING:
        add_weight, keras.Layer.add_weight = keras.Layer.add_weight, counted
        try:
            yield
        finally:
            keras.Layer.add_weight = add_weight


def check_sizes(config: Any, numbers: int, name: str = "") -> None:
    """Refuses sizes that would take memory outside the weights, where `within` cannot see it.

    Args:
        config: A constructor's arguments, or one of them.
        numbers: How many the preset's weights hold.
        name: The argument's.
    """
    if isinstance(config, dict):
        for key, value in config.items():
            check_sizes(value, numbers, key)
        # Each patch's position is worked out in NumPy before its weight is made.
        width = config.get("hidden_dim", 0 if "code_dim" in config else _DEFAULT_WIDTH)
        if isinstance(width, int) and _patches(config) * width > numbers + _SMALL:
            raise ValueError(_too_large("the grid of patches", numbers))
        # An image transformer keeps a table of every pair of codes.
        if name == "vqvae" and _patches(config) > MAX_CODES:
            raise ValueError(f"an image transformer may write at most {MAX_CODES:,} codes.")
    elif isinstance(config, list | tuple):
        for value in config:
            check_sizes(value, numbers, name)
    elif isinstance(config, int | float):
        if name == "image_size" and not config <= MAX_SIDE:
            raise ValueError(f"image_size may be at most {MAX_SIDE:,} a side, not {config}.")
        if "seed" not in name and not abs(config) <= numbers + _SMALL:
            raise ValueError(_too_large(f"{name}={config}", numbers))


def check_keepsakes(path: Path) -> None:
    """Refuses all but a `.npz` file of plain arrays, from their headers alone."""
    size = 0
    try:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    if np.lib.format.read_magic(member) != (1, 0):
                        raise ValueError(f"{name} is not a simple array.")
                    shape, _, dtype = np.lib.format.read_array_header_1_0(member)
                if dtype.hasobject:
                    raise ValueError(f"{name} is a pickle, which could run code.")
                size += abs(math.prod(shape)) * dtype.itemsize
        if size > MAX_KEEPSAKES:
            raise ValueError(f"it unpacks to {size:,} bytes; the limit is {MAX_KEEPSAKES:,}.")
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"{path} is no NumPy archive of plain arrays: {error}") from error


def _patches(config: dict[str, Any]) -> int:
    """Returns how many vectors a trunk makes of an image, or 0 if `config` describes none."""
    try:
        if config.get("features"):
            return int(config["features"][0]) ** 2
        if "strides" not in config and "hidden_dim" not in config:
            return 0
        stride = math.prod(map(int, config.get("strides", ())))
        size = config.get("image_size", _DEFAULT_SIZE if "strides" in config else [0])
        return math.prod(math.ceil(side / stride) for side in size)
    except (LookupError, TypeError, ValueError, ZeroDivisionError):
        return 0


def _too_large(what: str, numbers: int) -> str:
    return f"{what} does not fit the preset's {numbers:,} weights: it would need far more."
