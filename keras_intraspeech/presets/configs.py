"""A model's architecture and tokenizer as keras-hub's JSON files, and the limits on their sizes.

Reading never calls Keras's general deserialiser, which imports the modules that a file names.
A file can only choose among the registered classes of its own kind, and give them JSON values.
"""

import base64
import json
import math
import os
import random
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import keras

from keras_intraspeech.presets import folders, zoo
from keras_intraspeech.presets.hub import split_address
from keras_intraspeech.presets.weights import count_weights, load_weights_file

MAX_SIDE = 2048
MAX_CODES = 4096
MAX_LAYERS = 1000
MAX_CLAIMED = 500_000_000

_SMALL = 1 << 16
"""So many numbers cost nothing, whatever the weights file holds."""
_DEFAULT_SIZE, _DEFAULT_WIDTH = (72, 96), 64
"""What the zoo's backbones take where a config is silent."""
_COUNTS_LAYERS = re.compile(r"(layers|blocks|depths?|repeats)$")
# These describe one live object or one of its parts, rather than the architecture.
_NOT_ARGUMENTS = ("name", "trainable", "dtype", "backbone", "preprocessor", "tokenizer", "proto")
# For each file: the module whose import registers the zoo's classes, and their base. They are
# given by name, since they live in folders above this one.
_KINDS = {
    folders.TASK: ("models", "PresetModel"),
    folders.CONFIG: ("models", "Backbone"),
    folders.PREPROCESSOR: ("models", "Preprocessor"),
    folders.TOKENIZER: ("data.tokenizer", "Tokenizer"),
}


def config_files(model: keras.Model, modules: Mapping[str, str] | None = None) -> dict[str, bytes]:
    """Returns the files that describe a `PresetModel`, by their paths inside a preset.

    `modules` gives, by a class's name, a module to write in place of the one that defines it.
    """

    def entry(part: Any, **inner: Any) -> dict[str, Any]:
        cls = type(part)
        return {
            "module": (modules or {}).get(cls.__name__, cls.__module__),
            "class_name": cls.__name__,
            "config": _arguments(part.get_config()) | inner,
            "registered_name": keras.saving.get_registered_name(cls),
        }

    files, entries = {}, {folders.CONFIG: entry(model.backbone)}
    if (preprocessor := model.preprocessor) is not None:
        files[folders.VOCABULARY] = preprocessor.tokenizer.proto
        entries[folders.TOKENIZER] = entry(preprocessor.tokenizer)
        entries[folders.PREPROCESSOR] = entry(preprocessor, tokenizer=entries[folders.TOKENIZER])
    entries[folders.TASK] = entry(
        model, backbone=entries[folders.CONFIG], preprocessor=entries.get(folders.PREPROCESSOR)
    )
    return files | {name: folders.to_json(content) for name, content in entries.items()}


def check_loadable(model: keras.Model) -> None:
    """Raises if a `Reader` would refuse what `config_files` returns for a `PresetModel`."""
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


class Reader:
    """Builds the parts of a preset, and checks each file as it reads it.

    Args:
        preset: A built-in name, a folder or "hf://owner/repo[@revision]".
        load_weights: False leaves the weights file unread, and the backbone's weights random.
        revision: A branch, tag or commit on the Hub.
        token: The Hub's token, for the preset and for its tower.

    Attributes:
        numbers: How many weights the preset holds. Its configs may not ask for far more.
        stored_dtype: The type of the floats in its weights file.
    """

    def __init__(
        self,
        preset: str | os.PathLike[str],
        load_weights: bool,
        revision: str | None,
        token: str | None,
    ) -> None:
        self.preset, self.token = preset, token
        self.folder = zoo.preset_folder(preset, revision, token)
        self.metadata = folders.read_metadata(self.folder)
        if load_weights and not self.metadata["has_weights"]:
            raise ValueError(
                f"The preset {preset} holds an architecture and no weights. "
                "Pass load_weights=False to start from random ones."
            )
        self._weights = self.file(folders.WEIGHTS) if load_weights else None
        claimed = min(self.metadata["parameter_count"], MAX_CLAIMED), "float32"
        self.numbers, self.stored_dtype = count_weights(self._weights) if self._weights else claimed

    def has(self, name: str) -> bool:
        """Says whether the preset was saved with this file."""
        return name in self.metadata["checksums"]

    def file(self, name: str) -> Path:
        """Returns the path of a file, if it is still as it was saved."""
        return folders.checked_file(self.folder, name, self.metadata)

    def model(self, cls: type, dtype: Any) -> Any:
        """Returns the `PresetModel`, as `cls` or the child of it that was saved."""
        cls, arguments = self._read(folders.TASK, cls)
        preprocessor = self._preprocessor() if self.has(folders.PREPROCESSOR) else None
        backbone = self.backbone(None, dtype)
        with self._building():
            return cls(backbone, preprocessor, **arguments)

    def backbone(self, cls: type | None, dtype: Any) -> Any:
        """Returns the backbone, with `dtype` as the policy of every layer."""
        saved, arguments = self._read(folders.CONFIG, cls)
        config = {**arguments, "dtype": keras.dtype_policies.get(dtype or "float32")}
        with self._building():
            check_built_size(lambda: saved.from_config(config), self.numbers)
            backbone = saved.from_config(config)
        if self._weights:
            load_weights_file(backbone, self._weights, self.numbers)
            backbone.card = folders.read_card(self.folder)
        return backbone

    def tokenizer(self) -> Any:
        """Returns the tokenizer."""
        if not self.has(folders.TOKENIZER):
            raise ValueError(f"The preset {self.preset} has no tokenizer.")
        cls, arguments = self._read(folders.TOKENIZER)
        proto = base64.b64encode(self.file(folders.VOCABULARY).read_bytes())
        with self._building():
            return cls.from_config({**arguments, "proto": proto})

    def _preprocessor(self) -> Any:
        tokenizer, (cls, arguments) = self.tokenizer(), self._read(folders.PREPROCESSOR)
        with self._building():
            preprocessor = cls(tokenizer=tokenizer, **arguments)
        if "tower" in arguments:
            preprocessor.tower.token = self.token
        return preprocessor

    def _read(self, name: str, wanted: type | None = None) -> tuple[Any, dict[str, Any]]:
        """Returns the class that a file names, or `wanted` if that is its child, and arguments."""
        path, (module, base) = self.file(name), _KINDS[name]
        import_module(f"keras_intraspeech.{module}")
        match json.loads(path.read_bytes()):
            case {"registered_name": str(registered), "config": dict(config)}:
                cls, arguments = keras.saving.get_registered_object(registered), _arguments(config)
            case _:
                raise ValueError(f"{path} is damaged: it needs a 'registered_name' and a 'config'.")
        if not isinstance(cls, type):
            raise ValueError(
                f"{path} needs the class {registered!r}. Import the module that defines it."
            )
        if wanted and issubclass(wanted, cls):
            cls = wanted
        elif wanted and not issubclass(cls, wanted):
            raise ValueError(
                f"{self.preset} is a preset for {cls.__name__}, not {wanted.__name__}. "
                f"Load it with {cls.__name__}.from_preset()."
            )
        ours = (c.__name__ for c in cls.__mro__ if c.__module__.startswith("keras_intraspeech."))
        if base not in ours:
            raise ValueError(f"{path} names {cls.__name__}, no {base.lower()}.")
        try:
            if any(serialised_objects(arguments)):
                raise ValueError("it holds a serialised object, but only plain values are loaded.")
            check_sizes(arguments, self.numbers)
            if "tower" in arguments:
                tower = arguments["tower"] if isinstance(arguments["tower"], dict) else {}
                split_address(tower.get("address"), tower.get("revision"))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is refused: {error}") from error
        return cls, arguments

    @contextmanager
    def _building(self) -> Iterator[None]:
        configs = f"The configs in {self.folder}"
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{configs} are not valid: {error}") from error
        except (TypeError, ArithmeticError, LookupError, AttributeError, MemoryError) as error:
            raise ValueError(f"{configs} do not fit this release: {error}") from error


def serialised_objects(value: Any) -> Iterator[dict[str, Any]]:
    """Yields each part of some JSON from which Keras's deserialiser would make an object."""
    if isinstance(value, dict):
        if "class_name" in value:
            yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from serialised_objects(item)


def _arguments(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in _NOT_ARGUMENTS}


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
        # An image transformer keeps a table of every pair of codes, and of ways across a plan.
        if name in ("vqvae", "reader") and _patches(config) > MAX_CODES:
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
