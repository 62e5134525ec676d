"""A backbone's weights as a compact Keras file, which holds plain arrays and nothing else."""

import math
import tempfile
import warnings
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import keras
import numpy as np
from numpy.typing import NDArray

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
