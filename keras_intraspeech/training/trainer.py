"""The trainer base: what every `fit` and `evaluate` in the zoo does."""

import inspect
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import keras

from keras_intraspeech.checks import check_counts, check_range
from keras_intraspeech.data.batching import ArrayBatches, Batches
from keras_intraspeech.data.streams import Stream, is_stream
from keras_intraspeech.distribution.spread import active_spread, claimed
from keras_intraspeech.models.fitted import Fitted
from keras_intraspeech.models.optimizer import unwrapped
from keras_intraspeech.training.loop import Steps, listeners, run_epochs, run_tests
from keras_intraspeech.training.run import Run
from keras_intraspeech.training.step import Stepper


class Trainer(Stepper):
    """A `keras.Model` that holds the models it trains. Every `fit` in the zoo runs through one.

    A subclass states its loss once, in `compute_objective`, on `keras.ops`. A term that compares
    the rows of a batch needs `objectives.replicas`, to span all devices under `tf.distribute`.

    Args:
        metric_names: The figures that `compute_objective` may report beside the loss.
        seed: With the step's number, decides all noise that is drawn inside a step.
    """

    default_monitor = "val_loss"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("keras_intraspeech."):
            keras.saving.register_keras_serializable("keras_intraspeech")(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        trainer = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        # Keras would track the models in a dict as layers, and save them under its name.
        vars(trainer)["_arguments"] = (dict(zip(names, args, strict=False)) | kwargs).copy
        return trainer

    def __init__(self, metric_names: Sequence[str] = (), seed: int = 0, **kwargs: Any) -> None:
        super().__init__(seed, **kwargs)
        self.figure_names = ["loss", *metric_names]

    def prepare(self, x: Any, y: Any, batch_size: int | None, weights: Any = None) -> Batches:
        """Turns `fit`'s data into batches. Here it is a dict of arrays, or a stream of dicts."""
        if y is not None or weights is not None:
            raise ValueError(f"{type(self).__name__} takes its data as x, with no sample_weight.")
        if isinstance(x, Batches):
            return x
        if isinstance(x, Mapping):
            return ArrayBatches(dict(x), batch_size or 32)
        if is_stream(x):
            return Stream(x, lambda element: keras.utils.unpack_x_y_sample_weight(element)[0])
        raise ValueError(f"Expected a dict of arrays or a data set, not {type(x).__name__}.")

    def before_fit(self, batches: Any) -> Any:
        """Runs before each `fit`, and returns the batches to train on."""
        return batches

    def before_first_step(self, batches: Any) -> None:
        """Runs once before training from the start, and not on resuming."""

    def settings(self) -> dict[str, Any]:
        """Returns what a resumed run must not change: the arguments that are plain values."""
        own = [cls for cls in type(self).__mro__ if issubclass(cls, Trainer)]
        names = {name for cls in own for name in inspect.signature(cls.__init__).parameters}
        values = {name: getattr(self, name, None) for name in sorted(names)}
        return {k: v for k, v in values.items() if isinstance(v, bool | int | float | str)}

    def get_config(self) -> dict[str, Any]:
        return keras.saving.serialize_keras_object(self._arguments())

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        """Takes Keras's arguments, but for a loss and metrics. See `default_optimizer`."""
        with self.device_scope():
            super().compile(optimizer, **kwargs)
            if not self.optimizer.built:
                self.optimizer.build(self.trainable_weights)
        self.steps = Steps(self)
        # A callback may change the rate later, and that is state rather than a setting.
        config = unwrapped(self.optimizer).get_config()
        self.first_optimizer_config = json.dumps(config, default=str)

    def resume(self, run_dir: str | os.PathLike[str]) -> int:
        """Loads a run's checkpoint into this compiled trainer, and returns its number of epochs."""
        run = Run(self, Path(run_dir), "loss", None, None, False)
        run.resume()
        return run.next_epoch

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
        *,
        run_dir: str | os.PathLike[str] | None = None,
        monitor: str | None = None,
        patience: int | None = None,
        max_minutes: float | None = None,
        owner: keras.Model | None = None,
        **data: Any,
    ) -> keras.callbacks.History:
        """Takes Keras's arguments and those below. A later call goes on with the next batches.

        Args:
            run_dir: A folder for a checkpoint of each epoch and for TensorBoard logs. If it
                holds a checkpoint, training resumes from it, on any number of devices. Other
                settings are refused, and so is a second run in the same folder. Other data is
                refused too, unless `initial_epoch` says that it comes after the epochs there.
            monitor: The figure that early stopping watches; by default the validation loss.
                Lower is better if its name ends in "loss", and higher otherwise.
            patience: Stop once `monitor` has been measured this many times without getting
                better, and end with the best epoch's weights.
            max_minutes: Pause after the epoch in which this much time has passed.
            owner: The model that callbacks are shown; by default the trainer.
            **data: More of what the trainer's `prepare` takes, such as `unlabeled` images.

        Returns:
            The history of every epoch, with those before a resume. Its `finished` is False if
            `max_minutes` paused the run.
        """
        if class_weight is not None:
            raise ValueError("There are no classes to weigh here. Use sample_weight instead.")
        check_counts(0, epochs=epochs, initial_epoch=initial_epoch)
        check_counts(1, steps_per_epoch=1 if steps_per_epoch is None else steps_per_epoch)
        check_range(0, 1, validation_split=validation_split or 0)
        if not self.compiled:
            self.compile()
        folder, owner = None if run_dir is None else Path(run_dir).expanduser(), owner or self
        with self.device_scope(), nullcontext() if folder is None else claimed(folder):
            batches, tests = self.prepare(x, y, batch_size, sample_weight, **data), None
            if validation_data is not None:
                tests = self.prepare(validation_data, None, validation_batch_size or batch_size)
            elif validation_split:
                batches, tests = batches.split(validation_split)
            batches = self.before_fit(batches).but(spread=active_spread(), shuffle=shuffle)

            watched = monitor or self.default_monitor
            run = Run(self, folder, watched, patience, max_minutes, tests is not None)
            run.describe(batches, tests, steps_per_epoch, initial_epoch)
            if not run.resume() and int(self.steps_taken.numpy()) == 0:
                self.before_first_step(batches)
            todo = range(max(run.next_epoch, initial_epoch), 0 if run.out_of_patience else epochs)
            length = steps_per_epoch or batches.steps_per_epoch
            told = listeners([*(callbacks or []), run], owner, verbose, epochs, length)
            validation = tests, validation_steps, validation_freq
            run_epochs(self, batches, todo, steps_per_epoch, told, *validation)
            return run.conclude()

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        return_dict: bool = False,
        *,
        owner: Fitted | None = None,
    ) -> Any:
        """Returns the figures on data of any form that `fit` takes. Each example counts once."""
        if not self.compiled:
            self.compile()
        with self.device_scope():
            batches = self.prepare(x, y, batch_size, sample_weight)
            told = listeners(callbacks or [], owner or self, verbose, 1, steps)
            logs = run_tests(self, batches, steps, told)
        return logs if return_dict else (owner or self).listed(logs)

    def listed(self, logs: dict[str, float]) -> Any:
        values = [logs[name] for name in self.figure_names if name in logs]
        return values if len(values) > 1 else values[0]
