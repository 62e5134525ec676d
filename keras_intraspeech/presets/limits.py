"""Limits that keep a stranger's preset or tower from taking far more memory than its files."""

import math
import random
import re
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import keras
import numpy as np

MAX_SIDE = 2048
MAX_CODES = 4096
MAX_LAYERS = 1000
MAX_CLAIMED = 500_000_000
MAX_KEEPSAKES = 1 << 30

_SMALL = 1 << 16
"""So many numbers cost nothing, whatever the weights file holds."""
_DEFAULT_SIZE, _DEFAULT_WIDTH = (72, 96), 64
"""What the zoo's backbones take where a config is silent."""
_COUNTS_LAYERS = re.compile(r"(layers|blocks|depths?|repeats)$")


def check_built_size(build: Callable[[], keras.Layer], numbers: int) -> None:
    """Raises if `build` would make far more weights than `numbers`, and allocates none of them."""

    def check(variables: list[keras.Variable]) -> None:
        # A model may hold more than its file, as DINOv2 does a resized copy of its positions.
        if sum(math.prod(variable.shape) for variable in variables) > 2 * numbers + _SMALL:
            raise ValueError(_too_large("the model", numbers))

    class Shapes(keras.StatelessScope):
        """Here a new variable has only a shape, unless a constructor asks for its value."""

        def get_current_value(self, variable: keras.Variable) -> Any:
            check([variable])
            return super().get_current_value(variable)

    def rehearse() -> None:
        with Shapes(initialize_variables=False):
            try:
                check(build().weights)
            except ValueError as error:
                # A user's own layer may make a variable from an array, which this scope forbids.
                if not str(error).startswith("You are attempting to create a variable"):
                    raise

    # Keras would fill the variables when the thread next left such a scope, so the thread is a
    # new one. Initialisers draw their seeds from `random`, which is put back as it was.
    state = random.getstate()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(rehearse).result()
    random.setstate(state)


def check_sizes(config: Any, numbers: int, name: str = "") -> None:
    """Refuses sizes that would cost time or memory before `check_built_size` could count them.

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
    if _COUNTS_LAYERS.search(name):
        counts = (max(n, 1) for n in keras.tree.flatten(config) if isinstance(n, int))
        if sum(counts) > MAX_LAYERS:
            raise ValueError(f"{name} may ask for at most {MAX_LAYERS:,} layers.")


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
    return f"{what} does not fit the {numbers:,} stored weights: it would need far more."
