"""The base of every network that a preset stores."""

import json
import os
from typing import Any, Self

import keras

from keras_intraspeech.presets.configs import Reader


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
        """Loads the network of a preset, without the model or the preprocessor around it.

        Args:
            preset: A built-in name, a folder, "hf://owner/repo" or "hf://owner/repo@revision".
            load_weights: False gives the architecture, with random weights.
            dtype: A policy such as "mixed_bfloat16". The default is float32.
            revision: A branch, tag or commit, for a preset on the Hub.
            token: For a private preset. By default `HF_TOKEN`, or what `hf auth login` stored.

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
