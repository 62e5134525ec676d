"""A model's architecture and tokenizer as keras-hub's JSON files.

Reading never calls Keras's general deserialiser, which imports the modules that a file names.
A file can only choose among the registered classes of its own kind, and give them JSON values.
"""

import base64
import json
import math
import threading
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from keras_intraspeech.presets import folders
from keras_intraspeech.presets.backbone import Backbone
from keras_intraspeech.presets.hub import split_address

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


# These describe one live object or one of its parts, rather than the architecture.
_NOT_ARGUMENTS = ("name", "trainable", "dtype", "backbone", "preprocessor", "tokenizer", "proto")
# By name, since these classes live in a folder above this one.
_KINDS = {
    folders.TOKENIZER: "keras_intraspeech>Tokenizer",
    folders.PREPROCESSOR: "keras_intraspeech>Preprocessor",
}


def config_files(model: keras.Model) -> dict[str, bytes]:
    """Returns the files that describe a `PresetModel`, by their paths inside a preset."""
    files = {}
    backbone = _describe(model.backbone, model.backbone.get_config())
    entries = {folders.CONFIG: backbone}
    preprocessor = None
    if model.preprocessor is not None:
        tokenizer = _describe(
            model.preprocessor.tokenizer, model.preprocessor.tokenizer.get_config()
        )
        config = model.preprocessor.get_config()
        preprocessor = _describe(model.preprocessor, config, tokenizer=tokenizer)
        entries |= {folders.TOKENIZER: tokenizer, folders.PREPROCESSOR: preprocessor}
        files[folders.VOCABULARY] = model.preprocessor.tokenizer.proto
    entries[folders.TASK] = _describe(
        model, model.get_config(), backbone=backbone, preprocessor=preprocessor
    )
    return files | {name: folders.to_json(entry) for name, entry in entries.items()}


def check_loadable(model: keras.Model) -> None:
    """Raises if `build_model` would refuse what `config_files` returns for a `PresetModel`."""
    parts = [model, model.backbone]
    if model.preprocessor is not None:
        parts += [model.preprocessor, model.preprocessor.tokenizer]
    for part in parts:
        if keras.saving.get_registered_object(keras.saving.get_registered_name(type(part))) is None:
            raise ValueError(
                f"{type(part).__name__} could not be loaded again. Decorate the class with "
                "@keras.saving.register_keras_serializable() before saving."
            )
        check_sizes(_arguments(part.get_config()), model.backbone.count_params())


def build_model(
    cls: type, folder: Path, metadata: Mapping[str, Any], dtype: Any, budget: Budget
) -> Any:
    """Returns the `PresetModel` that a preset describes, with fresh weights.

    Args:
        cls: The class that was asked for. The preset's class must be it, a parent or a child.
        folder: The preset.
        metadata: Its `metadata.json`.
        dtype: The dtype policy of every layer.
        budget: The most weights that the configs may ask for.
    """

    def read(name: str) -> tuple[Any, dict[str, Any]]:
        return _read(folders.checked_file(folder, name, metadata), budget)

    saved_cls, arguments = read(folders.TASK)
    if issubclass(saved_cls, cls):
        cls = saved_cls
    elif not issubclass(cls, saved_cls):
        raise ValueError(
            f"{folder} is a preset for {saved_cls.__name__}, not {cls.__name__}. "
            f"Load it with {saved_cls.__name__}.from_preset()."
        )
    backbone_cls, backbone_arguments = read(folders.CONFIG)
    if not issubclass(backbone_cls, Backbone):
        raise ValueError(f"{folder / folders.CONFIG} names {backbone_cls.__name__}, no backbone.")
    has_preprocessor = folders.PREPROCESSOR in metadata["checksums"]
    if has_preprocessor:
        tokenizer_cls, words = read(folders.TOKENIZER)
        proto = folders.checked_file(folder, folders.VOCABULARY, metadata).read_bytes()
        preprocessor_cls, options = read(folders.PREPROCESSOR)
    try:
        preprocessor = None
        if has_preprocessor:
            preprocessor = preprocessor_cls(
                tokenizer=tokenizer_cls.from_config({**words, "proto": base64.b64encode(proto)}),
                **options,
            )
        with within(budget):
            backbone = backbone_cls.from_config({**backbone_arguments, "dtype": dtype})
        return cls(backbone, preprocessor, **arguments)
    except ValueError as error:
        raise ValueError(f"The configs in {folder} are not valid: {error}") from error
    except (TypeError, ArithmeticError, LookupError, AttributeError, MemoryError) as error:
        raise ValueError(f"The configs in {folder} do not fit this release: {error}") from error


def _describe(instance: Any, config: Mapping[str, Any], **parts: Any) -> dict[str, Any]:
    cls = type(instance)
    return {
        "module": cls.__module__,
        "class_name": cls.__name__,
        "config": _arguments(config) | parts,
        "registered_name": keras.saving.get_registered_name(cls),
    }


def _read(path: Path, budget: Budget) -> tuple[type, dict[str, Any]]:
    match json.loads(path.read_bytes()):
        case {"registered_name": str(name), "config": dict(config)}:
            cls, arguments = keras.saving.get_registered_object(name), _arguments(config)
        case _:
            raise ValueError(f"{path} is damaged: it needs a 'registered_name' and a 'config'.")
    if not isinstance(cls, type):
        raise ValueError(f"{path} needs the class {name!r}. Import the module that defines it.")
    if kind := _KINDS.get(path.name):
        if kind not in map(keras.saving.get_registered_name, cls.__mro__):
            raise ValueError(f"{path} names {cls.__name__}, no {path.stem}.")
    try:
        if _holds_object(arguments):
            raise ValueError("it holds a serialised object, but only plain values are loaded.")
        check_sizes(arguments, budget.numbers)
        if "tower" in arguments:
            _check_tower(arguments["tower"])
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is refused: {error}") from error
    return cls, arguments


def _check_tower(tower: Any) -> None:
    if not isinstance(tower, dict):
        raise ValueError(f"its tower must have an address on the Hub, but is {tower!r}.")
    split_address(tower.get("address"), tower.get("revision"))


def _arguments(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in _NOT_ARGUMENTS}


def _holds_object(value: Any) -> bool:
    if isinstance(value, dict):
        return "class_name" in value or any(map(_holds_object, value.values()))
    return isinstance(value, list) and any(map(_holds_object, value))
