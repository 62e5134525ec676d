"""Running a model's functions on NumPy arrays, compiled and in batches of few sizes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np

from keras_intraspeech.distribution.spread import usable_cores
from keras_intraspeech.presets import Backbone

BATCH_SIZES = (1, 8, 64, 256)
"""Inputs are padded to one of these, so that a function is compiled four times at most."""
_MOST_PARTS, _LEAST_ROWS = 4, 16


class Compiled:
    """A function of batches that reads the current weights of `layer` at each call.

    Args:
        layer: Owns every variable that `function` reads.
        function: Maps tensors with one leading batch axis to a structure of such tensors.
        state: Variables that `function` also changes, such as a sampler's seed.
        xla: Whether XLA compiles it. By default it does on JAX alone. On TensorFlow it takes
            seconds to compile, and pays in a long loop of small operations.
    """

    def __init__(
        self,
        layer: keras.Layer,
        function: Callable[..., Any],
        state: Sequence[Any] = (),
        xla: bool | None = None,
    ) -> None:
        self._layer, self._function, self._state = layer, function, list(state)
        self.xla = xla
        self._swaps = Backbone.swaps
        self._compile()

    def _compile(self) -> None:
        self._variables = self._layer.variables
        if keras.backend.backend() == "jax":
            self._run = _jax_function(
                self._function, self._variables, self._state, self.xla is not False
            )
        elif keras.backend.backend() == "torch":
            import torch

            tensors, function = keras.ops.convert_to_tensor, torch.no_grad()(self._function)
            self._run = lambda *arrays: function(*map(tensors, arrays))
        else:
            self._run = traced(self._function, self.xla)

    def __call__(self, *arrays: np.ndarray) -> Any:
        """Returns the function's results for arrays of any length, as NumPy arrays."""
        # A part may have been swapped for another model's, as in `a.trunk = b.trunk`.
        # Listing the variables takes longer than a small model's whole call.
        if self._swaps != Backbone.swaps:
            self._swaps = Backbone.swaps
            if list(map(id, self._layer.variables)) != list(map(id, self._variables)):
                self._compile()
        results = [self._padded([array[part] for array in arrays]) for part in chunks(arrays[0])]
        if len(results) == 1:
            return results[0]
        return keras.tree.map_structure(lambda *parts: np.concatenate(parts), *results)

    def _padded(self, arrays: list[np.ndarray]) -> Any:
        count = len(arrays[0])
        size = min(size for size in BATCH_SIZES if size >= count)
        if not self.xla and keras.backend.backend() == "tensorflow":
            # On some processors oneDNN convolves one image hundreds of times slower than two.
            size = max(size, 2)
        if keras.backend.backend() == "torch":
            size = max(count, 1)
        if missing := size - count:
            arrays = [
                np.concatenate([a, np.zeros((missing, *a.shape[1:]), a.dtype)]) for a in arrays
            ]
        return keras.tree.map_structure(lambda x: _as_numpy(x)[:count], self._run(*arrays))


def traced(function: Callable[..., Any], xla: bool | None) -> Callable[..., Any]:
    """Returns a `tf.function`."""
    import tensorflow as tf

    # TensorFlow counts traces by the function's code, and would warn of retracing at a fifth model.
    return tf.function(partial(function), autograph=False, jit_compile=xla or None)


def under_xla(function: Callable[..., Any]) -> Callable[..., Any]:
    """Has XLA compile one part of a TensorFlow graph. Other backends are left as they are."""
    return traced(function, True) if keras.backend.backend() == "tensorflow" else function


def across_cores(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Gives each core its own rows of a batch, on TensorFlow without a GPU.

    Small operations each use one core, but TensorFlow runs independent ones side by side.
    """
    if keras.backend.backend() != "tensorflow":
        return function
    import tensorflow as tf

    def in_parts(batch: Any) -> Any:
        rows = batch.shape[0]
        cores = 1 if tf.config.get_visible_devices("GPU") else min(usable_cores(), _MOST_PARTS)
        count = max(n for n in range(1, cores + 1) if n == 1 or rows % (_LEAST_ROWS * n) == 0)
        return tf.concat([function(part) for part in tf.split(batch, count)], axis=0)

    return in_parts


def chunks(items: Any, size: int = BATCH_SIZES[-1]) -> Iterator[slice]:
    """Cuts a sequence into batches. An empty one gives one empty batch."""
    return (slice(start, start + size) for start in range(0, max(len(items), 1), size))


def _as_numpy(tensor: Any) -> np.ndarray:
    array = np.array(keras.ops.convert_to_numpy(tensor))
    # NumPy would do sums in bfloat16 itself, and cannot save it.
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _local(array: Any) -> Any:
    """Takes one device's copy of a weight, so that the others need not repeat the work."""
    is_copied = len(array.sharding.device_set) > 1 and array.is_fully_replicated
    return array.addressable_data(0) if is_copied else array


def _jax_function(
    function: Callable[..., Any], weights: list[Any], state: list[Any], xla: bool
) -> Callable[..., Any]:
    import jax

    variables = [*weights, *state]

    def stateless(values: list[Any], arrays: tuple[Any, ...]) -> tuple[Any, list[Any]]:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(*arrays), [variable.value for variable in state]

    compiled = jax.jit(stateless) if xla else stateless

    def run(*arrays: Any) -> Any:
        result, values = compiled([_local(variable.value) for variable in variables], arrays)
        for variable, value in zip(state, values, strict=True):
            variable.assign(np.asarray(value))
        return result

    return run
