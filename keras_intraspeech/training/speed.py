"""The fastest way to compute on this machine."""

import os
from typing import NamedTuple

import keras
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from keras_intraspeech.checks import resolve
from keras_intraspeech.distribution.spread import active_spread, usable_cores

_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}


class Speed(NamedTuple):
    """How to train.

    Attributes:
        dtype: The policy of a network that is mostly large convolutions and products.
        small_dtype: That of one with many small operations, in which a CPU gains nothing.
        xla: Whether XLA compiles the step.
    """

    dtype: str
    small_dtype: str
    xla: bool


def choose_speed(precision: str = "auto", xla: bool | None = None) -> Speed:
    """Picks what is not given for the active devices. `precision` is "float32" or "bfloat16"."""
    precision = resolve(precision, ["auto", *_POLICIES], "precision")
    name, has_bfloat16 = accelerator()
    if xla and keras.backend.backend() == "tensorflow" and active_spread().replicas > 1:
        raise ValueError("On several devices, leave XLA to TensorFlow, or use the JAX backend.")
    if xla is None:
        # On a CPU, TensorFlow's own kernels are faster than XLA's.
        backend = keras.backend.backend()
        on_one_gpu = bool(name) and active_spread().replicas == 1
        xla = backend == "jax" or (backend == "tensorflow" and on_one_gpu)
    if precision != "auto":
        return Speed(_POLICIES[precision], _POLICIES[precision], xla)
    small = "mixed_bfloat16" if has_bfloat16 else "float32"
    return Speed("mixed_bfloat16" if not name and _cpu_has_bfloat16() else small, small, xla)


def accelerator() -> tuple[str, bool]:
    """Returns the name of the GPU or TPU in use, or "", and whether bfloat16 is fast on it."""
    if keras.backend.backend() == "jax":
        import jax

        active = keras.distribution.distribution()
        device = active.device_mesh.backend_mesh.devices.flat[0] if active else jax.devices()[0]
        if device.platform == "cpu":
            return "", False
        return device.device_kind, _is_recent(str(getattr(device, "compute_capability", 8)))
    if keras.backend.backend() == "torch":
        from torch import cuda

        if not cuda.is_available():
            return "", False
        return cuda.get_device_name(), cuda.is_bf16_supported(including_emulation=False)
    import tensorflow as tf

    strategy = tf.distribute.get_strategy()
    if isinstance(strategy, tf.distribute.TPUStrategy):
        return "TPU", True
    on_cpu = tf.distribute.has_strategy() and "CPU" in strategy.extended.worker_devices[0]
    if on_cpu or not (gpus := tf.config.get_visible_devices("GPU")):
        return "", False
    details = tf.config.experimental.get_device_details(gpus[0])
    return details.get("device_name", "GPU"), details.get("compute_capability", (0,)) >= (8,)


def describe_devices() -> str:
    """Names what this process computes on, and with which backend."""
    cores, replicas = usable_cores(), active_spread().replicas
    text = f"{cores} CPU core{'s' * (cores > 1)} ({get_host_cpu_name()})"
    if name := accelerator()[0]:
        text = f"{replicas} × {name}"
    elif replicas > 1:
        text += f", as {replicas} devices"
    return f"{text}, on {keras.backend.backend()}"


def _is_recent(capability: str) -> bool:
    """Says whether a GPU has bfloat16 units, from NVIDIA's "8.0" or AMD's "gfx942"."""
    if capability.startswith("gfx"):
        return capability.startswith(("gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"))
    major = capability.partition(".")[0]
    return major.isdigit() and int(major) >= 8


def _cpu_has_bfloat16() -> bool:
    features = get_host_cpu_features()
    has_instructions = features.get("avx512bf16") or features.get("amx-bf16")
    # Only oneDNN's kernels use those instructions. Without them bfloat16 is many times slower.
    has_kernels = (
        keras.backend.backend() == "tensorflow" and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    )
    return bool(has_instructions and has_kernels)
