"""Fitting a model on several devices, with the same result as on one."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any

import keras
from keras import ops
from keras.src.trainers.data_adapters.tf_dataset_adapter import TFDatasetAdapter

from keras_intraspeech.data.batching import SteppedBatches
from keras_intraspeech.distribution.spread import active_spread
from keras_intraspeech.layers import Tensor
from keras_intraspeech.objectives.replicas import replica_context


class Replicated(keras.Model):
    """A model whose loss is its own, a mean over a batch that is a dict.

    It follows the `tf.distribute` strategy that it was built under, or on JAX the active
    `keras.distribution`.
    """

    def device_scope(self) -> AbstractContextManager[Any]:
        """Returns the scope of its strategy, which `fit` and `compile` enter themselves."""
        strategy = getattr(self, "_distribute_strategy", None)
        return nullcontext() if strategy is None else strategy.scope()

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Takes the usual Keras arguments."""
        with self.device_scope():
            if kwargs.get("jit_compile") is True and _has_tf_replicas():
                raise ValueError(
                    "tf.distribute cannot run a step of several devices under jit_compile=True. "
                    "Leave it out (a TPU compiles the step anyway), or use the JAX backend."
                )
            super().compile(*args, **kwargs)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Is Keras's `fit`, for prepared batches."""
        with self.device_scope():
            kwargs |= dict(zip(["x"], args, strict=bool(args)))
            if isinstance(x := kwargs["x"], SteppedBatches):
                kwargs = x.spread_over(active_spread()).fit_arguments(kwargs)
            for name in ("x", "validation_data"):
                kwargs[name] = self._for_devices(kwargs.get(name))
            return super().fit(**kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        """Is Keras's `evaluate`, for prepared batches."""
        with self.device_scope():
            kwargs |= dict(zip(["x"], args, strict=bool(args)))
            if not kwargs.get("_use_cached_eval_dataset"):
                kwargs["x"] = self._for_devices(kwargs["x"])
            return super().evaluate(**kwargs)

    def train_on_batch(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Takes one step on a whole batch, which every process is given."""
        with self.device_scope():
            x = active_spread().share(x)
            if _has_tf_replicas():
                from keras_intraspeech.distribution.replica_batches import per_replica

                x = per_replica(x, self.distribute_strategy, active_spread())
            return super().train_on_batch(x, *args, **kwargs)

    def train_step(self, *arguments: Any) -> Any:
        if replica_context() is None:
            return super().train_step(*arguments)
        import tensorflow as tf

        batch, variables = (
            keras.utils.unpack_x_y_sample_weight(*arguments)[0],
            self.trainable_weights,
        )
        with tf.GradientTape() as tape:
            loss = self.compute_loss(batch, y_pred=self(batch, training=True))
            scaled = self.optimizer.scale_loss(loss)
        self.apply_gradients(tape.gradient(scaled, variables), variables)
        return self._track(loss)

    def test_step(self, *arguments: Any) -> Any:
        if replica_context() is None:
            return super().test_step(*arguments)
        batch = keras.utils.unpack_x_y_sample_weight(*arguments)[0]
        return self._track(self.compute_loss(batch, y_pred=self(batch), training=False))

    def apply_gradients(self, gradients: Sequence[Tensor], variables: Sequence[Any]) -> None:
        """Hands the optimiser the mean of the replicas' gradients."""
        if (context := replica_context()) is not None:
            pairs = [(g, v) for g, v in zip(gradients, variables, strict=True) if g is not None]
            dense = [ops.convert_to_tensor(g, sparse=False) for g, _ in pairs]
            # Keras clips each replica's gradients and then sums them. So the first replica brings
            # the whole mean, and the others nothing.
            is_first = ops.cast(ops.equal(context.replica_id_in_sync_group, 0), "float32")
            gradients = [is_first * mean for mean in context.all_reduce("MEAN", dense)]
            variables = [variable for _, variable in pairs]
        self.optimizer.apply(gradients, variables)

    def _make_function(self, step: Any, *args: Any, **kwargs: Any) -> Any:
        # Keras's own fails on several replicas with `steps_per_execution`, and across processes.
        if not _has_tf_replicas():
            return super()._make_function(step, *args, **kwargs)
        import tensorflow as tf

        strategy = self.distribute_strategy

        @tf.function(autograph=False, reduce_retracing=True)
        def one_step(batch: Any) -> dict[str, Tensor]:
            logs = strategy.run(step, (batch,))
            return {name: strategy.reduce("MEAN", x, axis=None) for name, x in logs.items()}

        def steps(batches: Any) -> dict[str, Tensor]:
            logs = one_step(next(batches))
            for batch in islice(batches, self.steps_per_execution - 1):
                logs = one_step(batch)
            return logs

        return steps

    def _track(self, loss: Tensor) -> dict[str, Tensor]:
        self._loss_tracker.update_state(loss)
        return {"loss": self._loss_tracker.result()}

    def _for_devices(self, batches: Any) -> Any:
        spread = active_spread()
        if batches is None or spread.replicas == 1:
            return batches
        if isinstance(batches, SteppedBatches):
            batches = batches.spread_over(spread)
            # Fails here, with a plain message, rather than inside the backend's input pipeline.
            batches[0]
        elif not hasattr(batches, "element_spec"):
            return batches
        elif _has_tf_replicas() or not keras.distribution.distribution().auto_shard_dataset:
            from keras_intraspeech.distribution.replica_batches import own_share

            batches = own_share(batches, spread)
        if not _has_tf_replicas():
            return batches
        from keras_intraspeech.distribution.replica_batches import ReplicaBatches

        # Keras knows a distributed data set only by the names of TensorFlow's own classes.
        return TFDatasetAdapter(ReplicaBatches(batches, self.distribute_strategy, spread))

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        # Under a strategy Keras would average a batch of pixels and tokens, to build what is built.
        if getattr(self, "_distribute_strategy", None) is not None:
            with self.device_scope():
                if not self.optimizer.built:
                    self.optimizer.build(self.trainable_weights)


def _has_tf_replicas() -> bool:
    return keras.backend.backend() == "tensorflow" and active_spread().replicas > 1
