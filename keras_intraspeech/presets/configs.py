"""A model's architecture and tokenizer as keras-hub's JSON files.

Reading never calls Keras's general deserialiser, which imports the modules that a file names.
A file can only choose among the registered classes of its own kind, and give them JSON values.
"""

import base64
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import keras

from keras_intraspeech.presets import folders, zoo
from keras_intraspeech.presets.hub import split_address
from keras_intraspeech.presets.limits import MAX_CLAIMED, check_built_size, check_sizes
from keras_intraspeech.presets.weights import count_weights, load_weights_file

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


def load_tokenizer(
    preset: str | os.PathLike[str], revision: str | None = None, token: str | None = None
) -> Any:
    """Returns the `Tokenizer` of a preset, which is a name, a folder or "hf://owner/repo"."""
    return Reader(preset, False, revision, token).tokenizer()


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
