"""The trainer base: one custom `train_step` for each backend, around a subclass's loss."""

import inspect
import json
import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import keras

from keras_intraspeech.data.batching import SteppedBatches
from keras_intraspeech.distribution.spread import claimed
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.compiled import retrace_if_reshaped
from keras_intraspeech.models.optimizer import default_optimizer
from keras_intraspeech.models.replicated import Replicated
from keras_intraspeech.objectives.replicas import own_rows, whole_count
from keras_intraspeech.training.run import Run


class Trainer(Replicated):
    """A `keras.Model` that holds the models it trains.

    A subclass states its loss once, in `compute_objective`, on `keras.ops`. A term that compares
    the rows of a batch needs `objectives.replicas`, to span all devices under `tf.distribute`.

    Args:
        metric_names: The figures that `compute_objective` may report beside the loss.
        seed: With the step's number, decides all noise that is drawn inside a step.
    """

    def __init__(self, metric_names: Sequence[str], seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = seed
        self.steps_taken = self.add_weight(
            name="steps_taken", shape=(), dtype="int32", initializer="zeros", trainable=False
        )
        self.trackers = [keras.metrics.Mean(name=name) for name in ("loss", *metric_names)]
        self.built = True

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Returns scalars: `"loss"`, which is minimised, and any of `metric_names`.

        It changes no variable. Any tensors under `"statistics"` are handed to `after_update`.
        """
        raise NotImplementedError

    def frozen_layers(self) -> list[keras.Layer]:
        """Returns the parts that this trainer holds and must not change."""
        return []

    def after_update(self, statistics: Any = None) -> None:
        """Runs inside the step after the optimiser, to update what gradients do not."""

    def before_first_step(self, batches: Any) -> None:
        """Runs once before training from the start, and not on resuming."""

    def noise(self, shape: Sequence[Any]) -> Tensor:
        """Returns uniform noise for a batch's rows, from the seed, the step and their places."""
        return own_rows(self.shared_noise((whole_count(shape[0]), *shape[1:])))

    def shared_noise(self, shape: Sequence[Any]) -> Tensor:
        """Is `noise` for something other than rows, and so is the same on every device."""
        # `keras.random` takes no tensor as a seed, and its generators are state that can be lost.
        step = self.steps_taken.value
        if keras.backend.backend() == "jax":
            import jax

            return jax.random.uniform(jax.random.fold_in(jax.random.key(self.seed), step), shape)
        import tensorflow as tf

        # XLA draws the same bits, but makes other floats of them.
        seed = tf.stack([self.seed, step])
        bits = tf.random.stateless_uniform(shape, seed, None, None, tf.int32, alg="philox")
        return tf.cast(tf.bitwise.bitwise_and(bits, 2**23 - 1), tf.float32) * 2.0**-23

    def settings(self) -> dict[str, Any]:
        """Returns what a resumed run must not change: the arguments that are plain values."""
        own = [cls for cls in type(self).__mro__ if issubclass(cls, Trainer)]
        names = {name for cls in own for name in inspect.signature(cls).parameters}
        values = {name: getattr(self, name, None) for name in sorted(names)}
        return {k: v for k, v in values.items() if isinstance(v, bool | int | float | str)}

    @property
    def learned_variables(self) -> list[keras.Variable]:
        """The variables that the optimiser updates."""
        frozen = {id(variable) for layer in self.frozen_layers() for variable in layer.variables}
        return [variable for variable in self.trainable_variables if id(variable) not in frozen]

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        # Keras hands these to the optimiser when it averages weights, and counts them in `summary`.
        return self.learned_variables

    @property
    def non_trainable_weights(self) -> list[keras.Variable]:
        learned = {id(variable) for variable in self.learned_variables}
        return [weight for weight in self.weights if id(weight) not in learned]

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.trackers)

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        """Takes the usual Keras arguments. The loss is the trainer's own."""
        with self.device_scope():
            super().compile(
                optimizer=default_optimizer() if optimizer == "auto" else optimizer, **kwargs
            )
            self.optimizer.build(self.learned_variables)
        # A callback may change the rate later, and that is state rather than a setting.
        self.first_optimizer_config = json.dumps(self.optimizer.get_config(), default=str)

    def resume(self, run_dir: str | os.PathLike[str]) -> int:
        """Loads a run's checkpoint into this compiled trainer, and returns its number of epochs."""
        run = Run(self, Path(run_dir), "loss", None, None, False)
        run.resume()
        return run.next_epoch

    def fit_batches(
        self,
        x: Any,
        run_dir: str | os.PathLike[str] | None = None,
        monitor: str = "val_loss",
        patience: int | None = None,
        max_minutes: float | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """Runs `keras.Model.fit` on prepared batches. A subclass's `fit` passes its options here.

        Args:
            x: Batches for `compute_objective`.
            run_dir: A folder for a checkpoint of each epoch and for TensorBoard logs. If it
                holds a checkpoint, training resumes from it, on any number of devices. Other
                settings are refused, and so is a second run in the same folder.
            monitor: The figure that early stopping watches. Lower is better if its name ends
                in "loss", and higher otherwise.
            patience: Stop once `monitor` has been measured this many times without getting
                better, and end with the best epoch's weights.
            max_minutes: Pause after the epoch in which this much time has passed.
            **kwargs: The other arguments of `keras.Model.fit`.

        Returns:
            The history of every epoch, with those before a resume. Its `finished` is False if
            `max_minutes` paused the run.
        """
        if not self.compiled:
            self.compile()
        folder = None if run_dir is None else Path(run_dir)
        validates = kwargs.get("validation_data") is not None
        run = Run(self, folder, monitor, patience, max_minutes, validates)
        if isinstance(x, SteppedBatches):
            steps = kwargs.get("steps_per_epoch") or len(x)
            run.settings |= {"steps_per_epoch": steps, **x.settings()}
        with self.device_scope(), nullcontext() if folder is None else claimed(folder):
            return self._fit_run(run, x, kwargs)

    def _fit_run(self, run: Run, x: Any, kwargs: dict[str, Any]) -> keras.callbacks.History:
        epochs = kwargs.get("epochs", 1)
        if not run.resume() and int(self.steps_taken.numpy()) == 0:
            self.before_first_step(x)
        kwargs["initial_epoch"] = max(run.next_epoch, kwargs.get("initial_epoch", 0))
        kwargs["callbacks"] = [*(kwargs.get("callbacks") or []), run]
        if kwargs["initial_epoch"] < epochs and not run.out_of_patience:
            self.fit_epochs(x, **kwargs)
        else:
            # Keras's `fit` ends with this, after the last checkpoint has been written.
            self.optimizer.finalize_variable_values(self.trainable_weights)
        return run.conclude()

    def fit_epochs(self, x: Any, **kwargs: Any) -> None:
        """Is the loop inside `fit_batches`. A trainer that makes its own batches replaces it."""
        retrace_if_reshaped(self, "train_function", x)
        retrace_if_reshaped(self, "test_function", kwargs.get("validation_data"))
        super().fit(x, **kwargs | {"shuffle": False})

    def evaluate(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Returns the figures of `compute_objective` on prepared batches."""
        if not kwargs.get("_use_cached_eval_dataset"):
            retrace_if_reshaped(self, "test_function", x)
        return super().evaluate(x, *args, **kwargs)

    def train_step(self, *arguments: Any) -> Any:
        *state, data = arguments
        batch = keras.utils.unpack_x_y_sample_weight(data)[0]
        if keras.backend.backend() == "jax":
            return self._jax_step(self._jax_update, state[0], batch)
        import tensorflow as tf

        variables = self.learned_variables
        with tf.GradientTape() as tape:
            figures = self.compute_objective(batch)
            loss = self.optimizer.scale_loss(figures["loss"])
        sources = [variable.value for variable in variables]
        gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
        return self._apply(gradients, variables, figures)

    def test_step(self, *arguments: Any) -> Any:
        def measure(batch: dict[str, Tensor]) -> dict[str, Tensor]:
            return self._report(self.compute_objective(batch))

        if keras.backend.backend() == "jax":
            return self._jax_step(measure, *arguments)
        return measure(*arguments)

    def _apply(
        self, gradients: list[Tensor], variables: list[keras.Variable], figures: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        self.apply_gradients(gradients, variables)
        self.after_update(figures.get("statistics"))
        self.steps_taken.assign_add(1)
        return self._report(figures)

    def _report(self, figures: dict[str, Tensor]) -> dict[str, Tensor]:
        trackers = {tracker.name: tracker for tracker in self.trackers}
        figures = {name: value for name, value in figures.items() if name != "statistics"}
        for name, value in figures.items():
            trackers[name].update_state(value)
        return {name: trackers[name].result() for name in figures}

    def _get_metrics_result_or_logs(self, logs: Any) -> Any:
        # Keras would also report a zero for each figure that this data never gave.
        return logs

    def _jax_step(self, step: Any, state: tuple[list[Any], ...], batch: Any) -> Any:
        """Runs `step` as if variables were mutable, and returns their new values."""
        groups = [self.trainable_variables, self.non_trainable_variables, self.metrics_variables]
        if len(state) == 4:
            groups.insert(2, self.optimizer.variables)
        values = zip(keras.tree.flatten(groups), keras.tree.flatten(state), strict=True)
        with keras.StatelessScope(list(values)):
            logs = step(batch)
            return logs, tuple([variable.value for variable in group] for group in groups)

    def _jax_update(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        import jax

        variables = self.learned_variables
        current = [(variable, variable.value) for variable in self.variables]

        def objective(values: list[Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
            with keras.StatelessScope([*current, *zip(variables, values, strict=True)]):
                figures = self.compute_objective(batch)
            return self.optimizer.scale_loss(figures["loss"]), figures

        gradients, figures = jax.grad(objective, has_aux=True)([v.value for v in variables])
        return self._apply(gradients, variables, figures)
