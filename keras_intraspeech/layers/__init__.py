"""Parts that the models share.

Axis letters, here and in `models` and `training`: B batch, K captions for each image,
L tokens, P image patches, T time steps, D width, V vocabulary.
"""

import keras
from keras import ops

from keras_intraspeech.objectives import Tensor as Tensor


class Linear(keras.layers.Dense):
    """A dense layer that flattens the leading axes into one.

    TensorFlow otherwise takes the kernel's gradient once for each example and sums them.
    """

    def __init__(self, input_dim: int, units: int, **kwargs: object) -> None:
        super().__init__(units, **kwargs)
        self.input_dim = input_dim
        self.build((None, input_dim))

    def call(self, inputs: Tensor) -> Tensor:
        outputs = super().call(ops.reshape(inputs, (-1, self.input_dim)))
        return ops.reshape(outputs, (*ops.shape(inputs)[:-1], self.units))


class Norm(keras.layers.RMSNormalization):
    """Root-mean-square normalisation over the last axis."""

    def __init__(self, dim: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.build((None, dim))


def add_table(layer: keras.Layer, name: str, rows: int, dim: int, scale: float) -> keras.Variable:
    """Gives `layer` a table of learned vectors, each of about the length `scale`."""
    initializer = keras.initializers.RandomNormal(stddev=scale * dim**-0.5)
    return layer.add_weight(name=name, shape=(rows, dim), initializer=initializer)
