"""The base of every model that loads from a preset and saves to one."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import keras_hub

from keras_intraspeech.presets import folders, zoo
from keras_intraspeech.presets.backbone import Backbone
from keras_intraspeech.presets.cards import model_card
from keras_intraspeech.presets.configs import build_model, config_files
from keras_intraspeech.presets.weights import load_weights_file, pack_weights

_KEEPSAKES = Path(folders.KEEPSAKES).name


class _BuiltinPresets:
    """`Model.presets`: each built-in preset of that class, as name -> metadata."""

    def __get__(self, instance: object, owner: type) -> dict[str, dict[str, Any]]:
        classes = {cls.__name__ for cls in owner.__mro__}
        found = {name: folders.read_metadata(path) for name, path in zoo.builtin_folders().items()}
        return {name: metadata for name, metadata in found.items() if metadata["class"] in classes}


class PresetModel(keras.Model):
    """A backbone and a preprocessor that are saved and loaded together.

    A subclass sets `backbone_cls`, is registered with `register_keras_serializable`, and keeps all
    its weights in the backbone. If it takes more arguments, it adds them to `get_config` as JSON
    values. Its module must import the preprocessor's, since loading imports nothing.

    Args:
        backbone: The network, a `backbone_cls`.
        preprocessor: A `kis.data.Preprocessor`, or None for a model that is fed arrays.
        **kwargs: Passed to `keras.Model`.

    Attributes:
        keepsakes: The content of a NumPy `.npz` file that is saved and loaded with the weights, or
            nothing. A taught agent keeps frames of its lessons there.
    """

    backbone_cls: ClassVar[type[Backbone]] = Backbone
    presets = _BuiltinPresets()

    def __init__(self, backbone: Any, preprocessor: Any = None, **kwargs: Any) -> None:
        if not isinstance(backbone, self.backbone_cls):
            raise ValueError(
                f"{type(self).__name__} needs a {self.backbone_cls.__name__}, not "
                f"{type(backbone).__name__}. To load one, use {type(self).__name__}.from_preset()."
            )
        super().__init__(**{"dtype": backbone.dtype_policy, **kwargs})
        self.backbone = backbone
        self.preprocessor = preprocessor
        self.keepsakes = b""
        self.built = True

    @classmethod
    def from_preset(
        cls,
        preset: str | os.PathLike[str],
        load_weights: bool = True,
        dtype: str | keras.DTypePolicy | None = None,
        revision: str | None = None,
    ) -> Self:
        """Loads a model. A preset that is damaged, incomplete or too new is a `ValueError`.

        Args:
            preset: A built-in name, a folder, or "hf://owner/repo".
            load_weights: False gives the architecture and the tokenizer, with random weights.
            dtype: A policy such as "mixed_bfloat16". The default is float32, however the
                weights were stored.
            revision: A branch, tag or commit, for a preset on the Hub.
        """
        policy = keras.dtype_policies.get(dtype or "float32")
        folder = zoo.preset_folder(preset, revision)
        metadata = folders.read_metadata(folder)
        if load_weights and not metadata["has_weights"]:
            raise ValueError(
                f"The preset {preset} holds an architecture and no weights. "
                "Pass load_weights=False to start from random ones."
            )
        model = build_model(cls, folder, metadata, policy)
        if load_weights:
            path = folders.checked_file(folder, folders.WEIGHTS, metadata)
            load_weights_file(model.backbone, path)
            if folders.KEEPSAKES in metadata["checksums"]:
                path = folders.checked_file(folder, folders.KEEPSAKES, metadata)
                model.keepsakes = path.read_bytes()
        return model

    def save_to_preset(
        self,
        folder: str | os.PathLike[str],
        dtype: str | None = None,
        card: str | None = None,
        *,
        weights: bool = True,
        description: str = "",
    ) -> None:
        """Saves the model atomically, without its optimiser.

        Args:
            folder: A new folder, an empty one, or a preset to replace. Other files that you
                keep in a preset's folder stay there.
            dtype: How to store the weights: "float32", the default, or "float16".
            card: The text of `README.md`. By default a short one is written, unless you have
                edited the one that is there.
            weights: False stores only the architecture and the tokenizer.
            description: One line for `.presets` and the default card.
        """
        if dtype not in (None, "float32", "float16"):
            raise ValueError(f"Weights are stored as 'float32' or 'float16', not as {dtype!r}.")
        inside = {id(weight) for weight in self.backbone.weights}
        if outside := [weight.path for weight in self.weights if id(weight) not in inside]:
            raise ValueError(f"A preset stores only the backbone, and would lose {outside}.")
        path = Path(folder).expanduser()
        folders.check_destination(path)

        class_name, parameters = type(self).__name__, self.backbone.count_params()
        files = config_files(self)
        if weights:
            files[folders.WEIGHTS] = pack_weights(self.backbone, dtype or "float32")
            if self.keepsakes:
                files[folders.KEEPSAKES] = self.keepsakes
        if card is None and not folders.has_edited_card(path):
            summary = f"{description}\n\n{class_name} with {parameters:,} parameters."
            card = model_card(path.resolve().name, class_name, summary, has_weights=weights)
        if card is not None:
            files[folders.CARD] = card.encode()
        metadata = {
            "class": class_name,
            "description": description,
            "parameter_count": parameters,
            "has_weights": bool(weights),
            "keras_version": keras.version(),
            "keras_hub_version": keras_hub.version(),
        }
        folders.write_preset(path, files, metadata)

    def save_assets(self, dir_path: str) -> None:
        """Adds the keepsakes to a `.keras` file."""
        if self.keepsakes:
            Path(dir_path, _KEEPSAKES).write_bytes(self.keepsakes)

    def load_assets(self, dir_path: str | None) -> None:
        """Reads what `save_assets` wrote."""
        if dir_path is not None and Path(dir_path, _KEEPSAKES).is_file():
            self.keepsakes = Path(dir_path, _KEEPSAKES).read_bytes()

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "backbone": keras.saving.serialize_keras_object(self.backbone),
            "preprocessor": keras.saving.serialize_keras_object(self.preprocessor),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = dict(config)
        backbone = keras.saving.deserialize_keras_object(arguments.pop("backbone"))
        preprocessor = keras.saving.deserialize_keras_object(arguments.pop("preprocessor"))
        return cls(backbone, preprocessor, **arguments)
