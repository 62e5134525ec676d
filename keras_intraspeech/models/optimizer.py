"""The default optimiser."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.objectives.replicas import replica_context


def default_optimizer(learning_rate: Any = 2e-3, weight_decay: float = 0.03) -> keras.Optimizer:
    """Returns Muon for the hidden matrices, with Adam for the rest, and clipped gradients.

    Under Adam alone these small networks learn colours, then sit for thousands of steps before
    they notice shapes.
    """
    return StackedMuon(
        learning_rate,
        weight_decay=weight_decay,
        adam_weight_decay=weight_decay,
        adam_beta_2=0.98,
        adam_lr_ratio=0.5,
        momentum=0.9,
        ns_steps=4,
        global_clipnorm=1.0,
        exclude_layers=["words", "positions", "nothing", "modes", "head"],
    )


def unwrapped(optimizer: keras.Optimizer) -> keras.Optimizer:
    """Returns the optimiser inside a `LossScaleOptimizer`, and any other as it is."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def spared(optimizer: keras.Optimizer, variables: Sequence[keras.Variable]) -> list[int]:
    """Returns the places of the variables that do not decay, which Keras's config leaves out."""
    decays = unwrapped(optimizer)._use_weight_decay
    return [place for place, variable in enumerate(variables) if not decays(variable)]


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class StackedMuon(keras.optimizers.Muon):
    """Keras's Muon, which here orthogonalises all the matrices of one shape together.

    A small model has dozens of them, and each operation costs more to start than to run.
    Biases, scales, positions and dual variables do not decay.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.exclude_from_weight_decay(var_names=["bias", "scale", "positions", "dual"])

    def _backend_update_step(
        self, grads: Any, trainable_variables: Any, learning_rate: Any
    ) -> None:
        if replica_context() is not None:
            return super()._backend_update_step(grads, trainable_variables, learning_rate)
        stacks = defaultdict[tuple[int, ...], list[Any]](list)
        for gradient, variable in zip(grads, trainable_variables, strict=True):
            index = self._get_variable_index(variable)
            if self.adam_velocities[index] is not None:
                self.update_step(gradient, variable, learning_rate)
                continue
            gradient = ops.convert_to_tensor(gradient, sparse=False)
            momentum = gradient + self.momentum * self.momentums[index]
            self.assign(self.momentums[index], momentum)
            ahead = gradient + self.momentum * momentum if self.nesterov else momentum
            stacks[tuple(variable.shape)].append((variable, ahead))
        for shape, pairs in stacks.items():
            size = learning_rate * (self.rms_rate * max(shape) ** 0.5 if self.rms_rate else 1)
            updates = size * self._orthogonal(ops.stack([ahead for _, ahead in pairs]))
            for (variable, _), update in zip(pairs, ops.unstack(updates, len(pairs)), strict=True):
                self.assign_sub(variable, update)

    def _orthogonal(self, x: Tensor) -> Tensor:
        is_tall = x.shape[1] > x.shape[2]
        x = x / (ops.sqrt(ops.sum(ops.square(x), axis=(1, 2), keepdims=True)) + 1e-7)
        diagonal = self.muon_a * ops.eye(min(x.shape[1:]), dtype=x.dtype)
        for _ in range(self.ns_steps):
            turned = ops.swapaxes(x, 1, 2)
            gram = ops.matmul(turned, x) if is_tall else ops.matmul(x, turned)
            mixing = diagonal + self.muon_b * gram + self.muon_c * ops.matmul(gram, gram)
            x = ops.matmul(x, mixing) if is_tall else ops.matmul(mixing, x)
        return x
