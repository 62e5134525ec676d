"""The bases of what a preset stores: a model, and the network inside it."""

import hashlib
import json
import os
import tempfile
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

import keras

from keras_intraspeech.presets import folders, zoo
from keras_intraspeech.presets.cards import model_card, renamed
from keras_intraspeech.presets.configs import Reader, check_loadable, config_files
from keras_intraspeech.presets.hub import HUB
from keras_intraspeech.presets.keepsakes import check_keepsakes
from keras_intraspeech.presets.publishing import hub_files, repository_of, upload
from keras_intraspeech.presets.weights import pack_weights

_KEEPSAKES = Path(folders.KEEPSAKES).name
_ORIGIN = "origin.json"
_FINGERPRINTED_MODULES = {
    "AgentBackbone": "keras_intraspeech.models.agent_backbone",
    "EndToEndAgent": "keras_intraspeech.models.end_to_end",
    "EndToEndBackbone": "keras_intraspeech.models.end_to_end",
    "GroundedBackbone": "keras_intraspeech.models.grounded_backbone",
    "TowerPreprocessor": "keras_intraspeech.data.features",
}
"""A `.keras` file stores a fingerprint of the configs, in which these classes have these homes."""


@dataclass(frozen=True)
class Origin:
    """A card, and the model of which it is true.

    Attributes:
        card: The text of `README.md`.
        description: The line in `metadata.json`.
        dtype: How the weights were stored.
        fingerprint: Of the model that the card describes.
    """

    card: str
    description: str = ""
    dtype: str = "float32"
    fingerprint: str = ""

    @classmethod
    def read(cls, folder: Path, model: Any, dtype: str) -> Self:
        """Records that the preset in `folder` holds `model`, as that is now."""
        description = str(folders.read_metadata(folder).get("description", ""))
        # Variables of another type are a rounding of what was stored and scored.
        fingerprint = _fingerprint(model) if model.variable_dtype in ("float32", dtype) else ""
        return cls(folders.read_card(folder), description, dtype, fingerprint)

    def describes(self, model: Any, dtype: str | None = None) -> bool:
        """Says whether the weights, stored as `dtype`, the tokens and the settings are the same."""
        return dtype in (None, "float32", self.dtype) and self.fingerprint == _fingerprint(model)


def _fingerprint(model: Any) -> str:
    digest = hashlib.sha256(model.keepsakes)
    for content in config_files(model, _FINGERPRINTED_MODULES).values():
        digest.update(content)
    for weight in model.backbone.weights:
        digest.update(keras.ops.convert_to_numpy(weight).tobytes())
    return digest.hexdigest()


# Not keras-hub's `Backbone`: building any of its own networks, such as a tower, makes that class
# and all its children functional models, for the rest of the process.
class Backbone(keras.Model):
    """A network that is stored as keras-hub stores its backbones.

    A subclass takes JSON values as keyword arguments, records them in `self.config`, and builds
    all its weights in `__init__`. `from_config` gives every layer the backbone's dtype.

    To share a layer, assign it over one of the same shape: `a.trunk = b.trunk`. Both backbones
    then train it, and each saves it.

    Example:
        >>> @keras.saving.register_keras_serializable(package="my_project")
        ... class Projection(Backbone):
        ...     def __init__(self, hidden_dim, **kwargs):
        ...         super().__init__(**kwargs)
        ...         self.config = dict(hidden_dim=hidden_dim)
        ...         self.dense = keras.layers.Dense(hidden_dim, dtype=self.dtype_policy)
        ...         self.dense.build((None, 8))
    """

    config: dict[str, Any]
    card = ""
    """The card of the preset whose weights it loaded. A model built on it keeps those terms."""
    swaps = 0
    """Counts the layers that were replaced in any backbone, so that compiled code can notice."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "config":
            # Keras would wrap the dict for tracking. Through JSON it reads the same once loaded.
            object.__setattr__(self, name, json.loads(json.dumps(value)))
            return
        old = getattr(self, name, None) if isinstance(value, keras.Layer) else None
        if isinstance(old, keras.Layer):
            # Keras would keep the old layer too, and so write a file that does not load. It has
            # no public way to let go of a layer.
            self._tracker.replace_tracked_value("layers", old, value)
            Backbone.swaps += 1
        super().__setattr__(name, value)

    @classmethod
    def from_preset(
        cls,
        preset: str | os.PathLike[str],
        load_weights: bool = True,
        dtype: str | keras.DTypePolicy | None = None,
        revision: str | None = None,
        token: str | None = None,
    ) -> Self:
        """Loads only the network of a preset. The arguments are those of a model's `from_preset`.

        Example:
            >>> kis.models.PriorBackbone.from_preset("prior_toyhouse").config["num_layers"]
            1
        """
        return Reader(preset, load_weights, revision, token).backbone(cls, dtype)

    def quantize(self, *args: Any, **kwargs: Any) -> None:
        """Refuses, since the layers read their kernels directly and would not see int8 ones."""
        raise ValueError(
            f"{type(self).__name__} cannot be quantized. To halve its files, use the model's "
            'save_to_preset(folder, dtype="float16").'
        )

    def get_config(self) -> dict[str, Any]:
        dtype = keras.dtype_policies.serialize(self.dtype_policy)
        return {"name": self.name, "trainable": self.trainable, "dtype": dtype, **self.config}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = dict(config)
        trainable = arguments.pop("trainable", True)
        policy = keras.dtype_policies.get(arguments.pop("dtype", None))
        previous = keras.config.dtype_policy()
        keras.config.set_dtype_policy(policy)
        try:
            backbone = cls(**arguments, dtype=policy)
        finally:
            keras.config.set_dtype_policy(previous)
        if not trainable:
            backbone.trainable = False
        return backbone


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
    values. Its module must be imported before its presets are loaded.

    Args:
        backbone: The network, a `backbone_cls`.
        preprocessor: A `kis.data.Preprocessor`, or None for a model that is fed arrays.
        **kwargs: Passed to `keras.Model`.

    Attributes:
        keepsakes: The content of a NumPy `.npz` file that is saved and loaded with the weights, or
            nothing. `Keepsakes` says what an agent keeps there.
        origin: The card of the preset that it was loaded from or last saved to, or None. Give it
            to a model that you build from this one, and that model's card keeps the data's credit.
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
        self.origin = Origin(backbone.card) if backbone.card else None
        self.built = True

    @classmethod
    def from_preset(
        cls,
        preset: str | os.PathLike[str],
        load_weights: bool = True,
        dtype: str | keras.DTypePolicy | None = None,
        revision: str | None = None,
        token: str | None = None,
    ) -> Self:
        """Loads a model. A preset that is damaged, incomplete or too new is a `ValueError`.

        Args:
            preset: A built-in name, a folder, "hf://owner/repo" or "hf://owner/repo@revision".
            load_weights: False gives the architecture and the tokenizer, with random weights.
            dtype: A policy such as "mixed_bfloat16". The default is float32, however the
                weights were stored.
            revision: A branch, tag or commit, for a preset on the Hub.
            token: For a private preset or tower. By default `HF_TOKEN`, or the one that
                `hf auth login` stored. It is never saved with the model.
        """
        reader = Reader(preset, load_weights, revision, token)
        model = reader.model(cls, dtype)
        if load_weights:
            if reader.has(folders.KEEPSAKES):
                model._load_keepsakes(reader.file(folders.KEEPSAKES))
            model.origin = Origin.read(reader.folder, model, reader.stored_dtype)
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
            card: The text of `README.md`. By default an unchanged model keeps its card, with your
                edits. Any other gets a short one, with the old card's terms and credit but not
                its scores. An edited card that is replaced stays as `README.edited-*.md`.
            weights: False stores only the architecture and the tokenizer.
            description: One line for `.presets` and for a new short card.
        """
        path = Path(folder).expanduser()
        self._save(path, dtype, card, weights, description)
        if weights:
            self.origin = Origin.read(path, self, dtype or "float32")

    def push_to_hub(
        self,
        repository: str,
        private: bool | None = None,
        token: str | None = None,
        *,
        dtype: str | None = None,
        card: str | None = None,
        description: str = "",
        overwrite: bool = False,
    ) -> str:
        """Uploads the model as a preset, and returns its address: "hf://owner/repo@commit".

        Args:
            repository: "owner/repo". It is created, or gets a new version of the preset that it
                holds, if that is of the same class and nobody has edited it there.
            private: A new repository is private unless this is False. True refuses one that is
                public already, and so does the default if the model holds frames of its lessons.
            token: By default `HF_TOKEN`, or the one that `hf auth login` stored.
            dtype: By default "float32", but an unchanged model is stored as it was before.
            card: The text of `README.md`. By default an unchanged model keeps its card, and any
                other gets a short one with the old card's terms.
            description: One line for the metadata and for a new short card.
            overwrite: Replace another model, someone's own files or a card edited on the Hub.
        """
        repository = repository_of(repository)
        if dtype is None and self.origin and self.origin.describes(self):
            dtype = self.origin.dtype
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, repository)
            self._save(folder, dtype, card, True, description)
            files = hub_files(folder, repository)
        return f"{HUB}{repository}@{upload(files, repository, private, token, overwrite)}"

    def _save(
        self, path: Path, dtype: str | None, card: str | None, weights: bool, description: str
    ) -> None:
        if dtype not in (None, "float32", "float16"):
            raise ValueError(f"Weights are stored as 'float32' or 'float16', not as {dtype!r}.")
        inside = {id(weight) for weight in self.backbone.weights}
        if outside := [weight.path for weight in self.weights if id(weight) not in inside]:
            raise ValueError(f"A preset stores only the backbone, and would lose {outside}.")
        folders.check_destination(path)
        check_loadable(self)

        files = config_files(self)
        if weights:
            files[folders.WEIGHTS] = pack_weights(self.backbone, dtype or "float32")
            if self.keepsakes:
                files[folders.KEEPSAKES] = self.keepsakes
        if card is None:
            card, description = self._card(path, files, dtype, description)
        if card is not None:
            files[folders.CARD] = card.encode()
        metadata = {
            "class": type(self).__name__,
            "description": description,
            "parameter_count": self.backbone.count_params(),
            "has_weights": bool(weights),
            "keras_version": keras.version(),
            "keras_hub_version": version("keras-hub"),
        }
        folders.write_preset(path, files, metadata)

    def _card(
        self, path: Path, files: dict[str, bytes], dtype: str | None, description: str
    ) -> tuple[str | None, str]:
        """Returns the card for `files`, or None to leave the one in `path`, and the description."""
        origin, name, has_weights = self.origin, path.resolve().name, folders.WEIGHTS in files
        parent = origin.card if origin else ""
        is_edited = folders.CARD in folders.altered_files(path)
        if is_edited and folders.holds_model(path, files):
            return None, description or str(folders.read_metadata(path).get("description", ""))
        may_keep = origin and parent and has_weights and description in ("", origin.description)
        if origin and may_keep and origin.describes(self, dtype):
            is_there = is_edited and folders.read_card(path) == parent
            return None if is_there else renamed(parent, name), origin.description
        if is_edited:
            # The terms that the user wrote into this model's card outlive its scores.
            unedited = folders.read_metadata(path)["checksums"].get(folders.CARD)
            if not parent or unedited == folders.checksum(folders.CARD, parent.encode()):
                parent = folders.read_card(path)
        kind, tower = type(self).__name__, folders.declared_tower(files)
        summary = f"{description}\n\n{kind} with {self.backbone.count_params():,} parameters."
        options: Any = dict(has_weights=has_weights, base_model=tower, parent=parent)
        return model_card(name, kind, summary, **options), description

    def _load_keepsakes(self, path: Path) -> None:
        check_keepsakes(path)
        self.keepsakes = path.read_bytes()

    def save_assets(self, dir_path: str) -> None:
        """Adds the keepsakes and the origin to a `.keras` file."""
        if self.keepsakes:
            Path(dir_path, _KEEPSAKES).write_bytes(self.keepsakes)
        if self.origin:
            Path(dir_path, _ORIGIN).write_bytes(folders.to_json(asdict(self.origin)))

    def load_assets(self, dir_path: str | None) -> None:
        """Reads what `save_assets` wrote."""
        if dir_path is not None and Path(dir_path, _KEEPSAKES).is_file():
            self._load_keepsakes(Path(dir_path, _KEEPSAKES))
        if dir_path is not None and Path(dir_path, _ORIGIN).is_file():
            self.origin = Origin(**json.loads(Path(dir_path, _ORIGIN).read_bytes()))

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Restores a `.keras` file's optimiser, which Keras skips where `compile` is custom."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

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
