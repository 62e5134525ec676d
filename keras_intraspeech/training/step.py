"""One step of training: a `train_step` for each backend, around a subclass's loss."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.data.batching import Batch
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.fitted import Fitted
from keras_intraspeech.models.optimizer import unwrapped
from keras_intraspeech.objectives.replicas import own_rows, replica_context, whole_count

Figures = dict[str, Tensor]
_STEPS_PER_STREAM = 2**28


class Stepper(Fitted):
    """The half of `Trainer` that runs inside a compiled step.

    Args:
        seed: With the step's number, decides all noise that is drawn inside a step.

    Attributes:
        is_training: False while `compute_objective` is only measuring.
    """

    def __init__(self, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed, self.is_training = seed, True
        # As in Keras's optimisers, "int" is int64 on TensorFlow, which keeps int32 off the GPU.
        counter = dict(dtype="int", trainable=False, aggregation="only_first_replica")
        self.steps_taken = self.add_weight((), "zeros", name="steps_taken", **counter)
        self.built = True

    def compute_objective(self, batch: Batch) -> Figures:
        """Returns scalars: `"loss"`, which is minimised, and any of `metric_names`.

        It changes no variable. Any tensors under `"statistics"` are handed to `after_update`.
        """
        raise NotImplementedError

    def frozen_layers(self) -> list[keras.Layer]:
        """Returns the parts that this trainer holds and must not change."""
        return []

    def idle_layers(self) -> list[keras.Layer]:
        """Returns parts that the optimiser knows but the loss does not reach, lest they decay."""
        return []

    def after_update(self, statistics: Any = None) -> None:
        """Runs inside the step after the optimiser, to update what gradients do not."""

    def noise(self, shape: Sequence[Any], stream: int = 0) -> Tensor:
        """Returns uniform noise for a batch's rows, from the seed, the step and their places.

        Two calls in one step need different numbers for `stream`.
        """
        return own_rows(self.shared_noise((whole_count(shape[0]), *shape[1:]), stream))

    def shared_noise(self, shape: Sequence[Any], stream: int = 0) -> Tensor:
        """Is `noise` for something other than rows, and so is the same on every device."""
        # `keras.random` takes no tensor as a seed, and its generators are state that can be lost.
        step = ops.cast(self.steps_taken.value, "int32") + stream * _STEPS_PER_STREAM
        if keras.backend.backend() == "jax":
            import jax

            return jax.random.uniform(jax.random.fold_in(jax.random.key(self.seed), step), shape)
        if keras.backend.backend() == "torch":
            rng = np.random.default_rng([self.seed, int(step)])
            return ops.convert_to_tensor(rng.random(shape, np.float32))
        import tensorflow as tf

        # XLA draws the same bits, but makes other floats of them.
        seed = tf.stack([self.seed, step])
        bits = tf.random.stateless_uniform(shape, seed, None, None, tf.int32, alg="philox")
        return tf.cast(tf.bitwise.bitwise_and(bits, 2**23 - 1), tf.float32) * 2.0**-23

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        """The variables that the optimiser is built for."""
        return _without(self.trainable_variables, self.frozen_layers())

    @property
    def non_trainable_weights(self) -> list[keras.Variable]:
        learned = set(map(id, self.trainable_weights))
        return [weight for weight in self.weights if id(weight) not in learned]

    def train_step(self, *arguments: Any) -> Any:
        *state, data = arguments
        batch = keras.utils.unpack_x_y_sample_weight(data)[0]
        variables, self.is_training = _without(self.trainable_weights, self.idle_layers()), True
        if keras.backend.backend() == "jax":
            return self._stateless(lambda: self._jax_step(batch, variables), state[0])
        if keras.backend.backend() == "torch":
            return self._torch_step(batch, variables)
        return self._tensorflow_step(batch, variables)

    def test_step(self, *arguments: Any) -> Any:
        *state, data = arguments
        batch, self.is_training = keras.utils.unpack_x_y_sample_weight(data)[0], False

        def measure() -> Figures:
            return {k: v for k, v in self.compute_objective(batch).items() if k != "statistics"}

        return self._stateless(measure, state[0]) if state else measure()

    def state_variables(self, training: bool) -> list[list[keras.Variable]]:
        """Returns the variables whose values a step takes and returns on JAX, in Keras's order."""
        own = [self.trainable_variables, self.non_trainable_variables]
        return [*own, *[self.optimizer.variables] * training, self.metrics_variables]

    def _tensorflow_step(self, batch: Batch, variables: list[keras.Variable]) -> Figures:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            figures = self.compute_objective(batch)
            loss = self.optimizer.scale_loss(figures["loss"])
        gradients = tape.gradient(loss, [v.value for v in variables], unconnected_gradients="zero")
        if (context := replica_context()) is not None:
            dense = [ops.convert_to_tensor(gradient, sparse=False) for gradient in gradients]
            # Keras clips each replica's gradients and then sums them. So the first replica brings
            # the whole mean, and the others nothing.
            is_first = ops.cast(ops.equal(context.replica_id_in_sync_group, 0), "float32")
            gradients = [is_first * mean for mean in context.all_reduce("MEAN", dense)]
        self.optimizer.apply(gradients, variables)
        return self._after(figures)

    def _torch_step(self, batch: Batch, variables: list[keras.Variable]) -> Figures:
        import torch

        figures = self.compute_objective(batch)
        loss, sources = self.optimizer.scale_loss(figures["loss"]), [v.value for v in variables]
        gradients = torch.autograd.grad(loss, sources, materialize_grads=True)
        with torch.no_grad():
            self.optimizer.apply(list(gradients), variables)
            return self._after(figures)

    def _jax_step(self, batch: Batch, variables: list[keras.Variable]) -> Figures:
        import jax

        optimizer, current = self.optimizer, [(v, v.value) for v in self.variables]

        def objective(values: list[Tensor]) -> tuple[Tensor, Figures]:
            with keras.StatelessScope([*current, *zip(variables, values, strict=True)]):
                figures = self.compute_objective(batch)
            return optimizer.scale_loss(figures["loss"]), figures

        gradients, figures = jax.grad(objective, has_aux=True)([v.value for v in variables])
        if unwrapped(optimizer) is optimizer:
            optimizer.apply(gradients, variables)
            return self._after(figures)
        # Loss scaling skips a step by a branch, in which JAX lets no variable be assigned.
        found, known = dict(zip(map(id, variables), gradients, strict=True)), self.trainable_weights
        own, weights = ([v.value for v in group] for group in (optimizer.variables, known))
        weights, own = optimizer.stateless_apply(own, [found.get(id(v)) for v in known], weights)
        for variable, value in zip([*known, *optimizer.variables], [*weights, *own], strict=True):
            variable.assign(value)
        return self._after(figures)

    def _after(self, figures: Figures) -> Figures:
        self.after_update(figures.pop("statistics", None))
        self.steps_taken.assign_add(1)
        return figures

    def _stateless(self, step: Any, state: tuple[list[Any], ...]) -> Any:
        """Runs `step` as if JAX's variables were mutable, and returns their new values."""
        groups = self.state_variables(self.is_training)
        values = zip(keras.tree.flatten(groups), keras.tree.flatten(state), strict=True)
        with keras.StatelessScope(list(values)):
            return step(), tuple([variable.value for variable in group] for group in groups)


def weighted_mean(values: Tensor, batch: Batch) -> Tensor:
    """Returns the mean of a loss for each example, times the batch's `sample_weight` if any."""
    return ops.mean(values * batch["weights"] if "weights" in batch else values)


def _without(variables: list[keras.Variable], layers: list[keras.Layer]) -> list[keras.Variable]:
    left_out = {id(variable) for layer in layers for variable in layer.variables}
    return [variable for variable in variables if id(variable) not in left_out]
