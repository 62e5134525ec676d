"""The base of every network that a preset stores, and its compact Keras weights file."""

import json
import math
import os
import tempfile
import warnings
from pathlib import Path, PurePosixPath
from typing import Any, Self

import h5py
import keras
import numpy as np
from numpy.typing import NDArray

from keras_intraspeech.presets.configs import Reader
from keras_intraspeech.presets.folders import WEIGHTS


def pack_weights(backbone: keras.Model, dtype: str) -> bytes:
    """Returns what `save_weights` writes, with floats as `dtype`, less optimisers and padding."""
    with tempfile.TemporaryDirectory() as scratch:
        loose, packed = Path(scratch, WEIGHTS), Path(scratch, "packed")
        backbone.save_weights(loose)
        with h5py.File(loose) as source, _timeless_file(packed) as target:
            for name, dataset in _datasets(source).items():
                if "optimizer" not in name.split("/"):
                    _add_timeless_groups(target, name)
                    target.create_dataset(name, data=_cast(dataset, dtype), track_times=False)
        return packed.read_bytes()


def count_weights(path: Path) -> tuple[int, str]:
    """Returns a file's count of numbers and their dtype, and refuses all but plain arrays in it."""
    try:
        with h5py.File(path) as file:
            arrays = _datasets(file).values()
            if sum(array.nbytes for array in arrays) > path.stat().st_size:
                raise ValueError("its arrays claim more bytes than it has.")
            is_half = any(array.dtype == np.float16 for array in arrays)
            numbers = sum(math.prod(array.shape) for array in arrays)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"{path} is no plain file of weights: {error}") from error
    return numbers, "float16" if is_half else "float32"


def load_weights_file(backbone: keras.Model, path: Path, numbers: int) -> None:
    """Sets every weight of `backbone` from a file that `count_weights` has passed, or raises."""
    try:
        if numbers != (needed := backbone.count_params()):
            raise ValueError(f"it holds {numbers:,} numbers, and the model has {needed:,}.")
        with warnings.catch_warnings():
            # Keras only warns when it leaves a nested list of layers at random.
            warnings.filterwarnings("error", message="Skipping nested container")
            backbone.load_weights(path)
    except (OSError, ValueError, UserWarning) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{path} does not fit {type(backbone).__name__}: {cause}") from error


def _timeless_file(path: Path) -> h5py.File:
    """Creates a file that does not record when, so that the same weights give the same bytes."""
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    creation.set_obj_track_times(False)
    # HDF5's oldest layout, the default, spends kilobytes on each group.
    access.set_libver_bounds(h5py.h5f.LIBVER_V18, h5py.h5f.LIBVER_V18)
    return h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access))


def _add_timeless_groups(file: h5py.File, dataset: str) -> None:
    creation = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
    creation.set_obj_track_times(False)
    for group in map(str, reversed(PurePosixPath(dataset).parents[:-1])):
        if group not in file:
            h5py.h5g.create(file.id, group.encode(), gcpl=creation)


def _datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    names: list[str] = []
    file.visit_links(names.append)
    found = {}
    for name in names:
        if not isinstance(file.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"{name} is a link.")
        if isinstance(array := file[name], h5py.Dataset):
            if array.is_virtual or array.external:
                raise ValueError(f"{name} takes its numbers from another file.")
            # Only chunks can be compressed, for which HDF5 may load a plug-in.
            if array.chunks or array.shape is None or not _is_numeric(array):
                raise ValueError(f"{name} is not an uncompressed array of numbers.")
            found[name] = array
    return found


def _is_numeric(array: h5py.Dataset) -> bool:
    return array.dtype.kind in "biuf" or array.dtype.str == "|V2"  # The last is Keras's bfloat16.


def _cast(dataset: h5py.Dataset, dtype: str) -> NDArray[Any]:
    value = np.asarray(dataset)
    if dataset.attrs.get("dtype") == "bfloat16":
        value = value.view("bfloat16").astype(np.float32)
    if value.dtype.kind != "f":
        return value
    if not np.isfinite(value).all():
        raise ValueError(f"The weight {dataset.name} holds NaN or infinity; training diverged.")
    if np.abs(value).max(initial=0) > np.finfo(dtype).max:
        raise ValueError(f"The weight {dataset.name} is too large for {dtype}; use float32.")
    return value.astype(dtype)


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
