"""The loop over epochs and batches, which is the same on every backend.

Keras's own loop cannot serve. It reads batches ahead, where a policy's must come from its latest
weights; it leaves axes unknown that our steps need; and it splits every entry of a batch between
devices as if each had as many rows as the first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import keras
import numpy as np

from keras_intraspeech.data.batching import Batch, Batches
from keras_intraspeech.data.streams import is_endless
from keras_intraspeech.distribution.spread import Spread, active_spread
from keras_intraspeech.models.compiled import traced
from keras_intraspeech.models.fitted import has_tf_replicas

Step = Callable[[Batch], dict[str, Any]]
"""Maps this process's rows of a batch, as NumPy arrays, to the step's figures."""


class Steps:
    """A trainer's compiled steps. They are made again if other weights have become trainable."""

    def __init__(self, trainer: Any) -> None:
        self._trainer, self._made = trainer, dict[Any, Step]()

    def get(self, training: bool) -> Step:
        """Returns the step that trains, or the one that only measures."""
        trainer = self._trainer
        parts = *trainer.trainable_weights, None, *trainer.weights, *trainer.idle_layers()
        if (key := (training, *map(id, parts))) not in self._made:
            make = dict(jax=_jax, torch=_torch, tensorflow=_tensorflow)[keras.backend.backend()]
            self._made[key] = make(trainer, training)
        return self._made[key]


def listeners(
    callbacks: Sequence[Any], model: keras.Model, verbose: Any, epochs: int, steps: int | None
) -> keras.callbacks.CallbackList:
    """Returns the callbacks as one, with a progress bar unless `verbose` is 0."""
    options = dict(model=model, verbose=verbose, epochs=epochs, steps=steps)
    return keras.callbacks.CallbackList(list(callbacks), add_progbar=verbose != 0, **options)


def run_epochs(
    trainer: Any,
    batches: Batches,
    epochs: range,
    steps: int | None,
    told: keras.callbacks.CallbackList,
    tests: Batches | None,
    test_steps: int | None,
    test_epochs: int | list[int],
) -> None:
    """Trains, validates and tells the callbacks, as `keras.Model.fit` does."""
    step, owner, logs = trainer.steps.get(True), told.model, dict[str, float]()
    owner.stop_training = False
    told.on_train_begin()
    # This is where Keras's `BackupAndRestore` leaves the epoch that it has restored.
    for epoch in range(max(epochs.start, getattr(owner, "_initial_epoch", 0) or 0), epochs.stop):
        told.on_epoch_begin(epoch)
        coming, means = batches.epoch(epoch, int(trainer.steps_taken.numpy()), steps), _Means()
        with closing(_ahead(coming) if batches.reads_ahead else (x for x in coming)) as coming:
            for batch in coming:
                told.on_train_batch_begin(means.count)
                means.add(step(batch))
                for later in islice(coming, trainer.steps_per_execution - 1):
                    means.add(step(later))
                told.on_train_batch_end(means.count - 1, means.result() | batches.figures())
                if owner.stop_training:
                    break
        logs = means.result() | batches.figures()
        is_listed = isinstance(test_epochs, list) and epoch + 1 in test_epochs
        is_due = isinstance(test_epochs, int) and (epoch + 1) % test_epochs == 0
        if tests is not None and (is_listed or is_due):
            logs |= {f"val_{k}": v for k, v in run_tests(trainer, tests, test_steps, told).items()}
        told.on_epoch_end(epoch, logs)
        if owner.stop_training:
            break
    if trainer.steps_taken.numpy():
        trainer.optimizer.finalize_variable_values(trainer.trainable_weights)
    told.on_train_end(logs)


def run_tests(
    trainer: Any, batches: Batches, steps: int | None, told: keras.callbacks.CallbackList
) -> dict[str, float]:
    """Returns each figure's mean over all the examples."""
    if steps is None and is_endless(getattr(batches, "source", None)):
        raise ValueError("This data set never ends. Leave out repeat(), or say how many steps.")
    step, spread, means = trainer.steps.get(False), active_spread(), _Means()
    told.on_test_begin()
    with closing(_ahead(islice(batches.but(spread=spread).in_order(), steps))) as coming:
        for index, (batch, count) in enumerate(coming):
            told.on_test_batch_begin(index)
            means.add(step(spread.share(batch)), count)
            told.on_test_batch_end(index, means.result())
    told.on_test_end(logs := means.result())
    return logs


class _Means:
    """Running means. A figure is fetched from its device only once a result is asked for."""

    def __init__(self) -> None:
        self.count, self._sums, self._waiting = 0, defaultdict[str, float](float), list[Any]()

    def add(self, figures: dict[str, Any], count: int = 1) -> None:
        self._waiting.append((figures, count))
        self.count += count

    def result(self) -> dict[str, float]:
        if not self.count:
            raise ValueError("The data gave no batch. A generator can be read only once.")
        while self._waiting:
            figures, count = self._waiting.pop()
            for name, value in figures.items():
                self._sums[name] += count * float(value)
        return {name: total / self.count for name, total in self._sums.items()}


def _ahead(items: Iterator[Any]) -> Any:
    """Yields the items, and makes each next one in a thread meanwhile."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _arrays(convert: Callable[[np.ndarray], Any], batch: Batch) -> Batch:
    def each(rows: Any) -> Any:
        if isinstance(rows, dict):
            return _arrays(convert, rows)
        rows = np.asarray(rows)
        return convert(rows.astype(np.float32) if rows.dtype == np.float64 else rows)

    return {name: each(rows) for name, rows in batch.items()}


def _tensorflow(trainer: Any, training: bool) -> Step:
    import tensorflow as tf

    strategy, devices = trainer.distribute_strategy, active_spread().replicas
    step = trainer.train_step if training else trainer.test_step

    def everywhere(batch: Any) -> dict[str, Any]:
        logs = strategy.run(step, (batch,))
        return {name: strategy.reduce("MEAN", x, axis=None) for name, x in logs.items()}

    def spread(batch: Batch) -> Any:
        def part(place: Any) -> Batch:
            own = Spread(devices, place.replica_id_in_sync_group, devices).share(batch)
            return _arrays(tf.convert_to_tensor, own)

        return strategy.experimental_distribute_values_from_function(part)

    run: Any = everywhere if tf.distribute.has_strategy() else step
    # One function for each shape, since TensorFlow warns if it has to trace one several times.
    runs = defaultdict[str, Any](
        lambda: run if trainer.run_eagerly else traced(run, trainer.jit_compile)
    )
    place = spread if has_tf_replicas() else partial(_arrays, tf.convert_to_tensor)
    return lambda batch: runs[str(keras.tree.map_structure(np.shape, batch))](place(batch))


def _torch(trainer: Any, training: bool) -> Step:
    import torch

    step = trainer.train_step if training else torch.no_grad()(trainer.test_step)
    step = torch.compile(step) if trainer.jit_compile else step

    def run(batch: Batch) -> dict[str, Any]:
        figures = step(_arrays(keras.ops.convert_to_tensor, batch))
        return {name: keras.ops.stop_gradient(value) for name, value in figures.items()}

    return run


def _jax(trainer: Any, training: bool) -> Step:
    import jax

    groups, active = trainer.state_variables(training), keras.distribution.distribution()
    # A new function each time, since JAX would find a method's earlier trace.
    step: Any = lambda *x: (trainer.train_step if training else trainer.test_step)(*x)  # noqa: E731
    if trainer.jit_compile:
        # On several devices each variable stays where it is.
        places = tuple([variable.value.sharding for variable in group] for group in groups)
        step = jax.jit(step, donate_argnums=0, out_shardings=active and (None, places))

    def placed(rows: np.ndarray) -> Any:
        if active is None:
            return jax.numpy.asarray(rows)
        layout = active.get_data_layout(rows.shape).backend_layout
        return jax.make_array_from_process_local_data(layout, rows)

    def run(batch: Batch) -> dict[str, Any]:
        state = tuple([variable.value for variable in group] for group in groups)
        figures, state = step(state, _arrays(placed, batch))
        for group, values in zip(groups, state, strict=True):
            for variable, value in zip(group, values, strict=True):
                variable.assign(value)
        return figures

    return run
