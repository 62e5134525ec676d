"""The fastest way to compute on this machine."""

import os

import keras
from llvmlite.binding import get_host_cpu_features


def fastest_dtype() -> str:
    """Returns "mixed_bfloat16" where the processor and the backend gain by it, or "float32"."""
    features = get_host_cpu_features()
    has_instructions = features.get("avx512bf16") or features.get("amx-bf16")
    # Only oneDNN's kernels use those instructions. Without them bfloat16 is many times slower.
    has_kernels = (
        keras.backend.backend() == "tensorflow" and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    )
    return "mixed_bfloat16" if has_instructions and has_kernels else "float32"
