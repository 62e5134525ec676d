"""The base of every network that a preset stores."""

import json
from typing import Any, Self

import keras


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
        old = vars(self).get(name)
        if isinstance(old, keras.Layer) and isinstance(value, keras.Layer):
            # Keras would keep the old layer too, and so write a file that does not load.
            self._tracker.replace_tracked_value("layers", old, value)
            Backbone.swaps += 1
        super().__setattr__(name, value)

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
