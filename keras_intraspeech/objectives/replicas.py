"""What lets a loss span the whole batch when `tf.distribute` gives each replica a part of it.

The loss of a step is the mean of the replicas' losses. So a mean over rows needs nothing from
here, and a term that compares rows is computed on `gathered` ones, alike on every replica. On one
device these functions change nothing, and neither do they on JAX, whose arrays are always whole.
"""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.objectives import Tensor


def replica_context() -> Any:
    """Returns TensorFlow's context if this code runs on one of several replicas, or else None."""
    if keras.backend.backend() != "tensorflow":
        return None
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context if context is not None and context.num_replicas_in_sync > 1 else None


def whole_count(rows: Any) -> Any:
    """Returns the rows of all replicas, given those of one."""
    context = replica_context()
    return rows if context is None else rows * context.num_replicas_in_sync


def gathered(x: Tensor) -> Tensor:
    """Joins every replica's `x` along the first axis. Gradients flow back to each."""
    if (context := replica_context()) is None:
        return x
    # The collective operations lack kernels for the narrow types. Tokens are exact as floats.
    whole = context.all_gather(ops.cast(x, "float32"), axis=0)
    shape = ops.shape(x)
    return ops.cast(ops.reshape(whole, (whole_count(shape[0]), *shape[1:])), x.dtype)


def own_rows(x: Tensor) -> Tensor:
    """Returns this replica's part of an array that has a row for each of the whole batch."""
    if (context := replica_context()) is None:
        return x
    parts = ops.reshape(x, (context.num_replicas_in_sync, -1, *ops.shape(x)[1:]))
    return parts[context.replica_id_in_sync_group]
