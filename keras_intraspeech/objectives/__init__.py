"""Losses as pure functions of tensors, on `keras.ops`."""

from typing import Any

Tensor = Any
"""A tensor of the active Keras backend."""
