"""One run of training: its checkpoint, its logs, and when it stops."""

import io
import json
import math
import os
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tensorboard.summary import Writer

from keras_intraspeech.checks import check_unchanged
from keras_intraspeech.data.batching import Batches
from keras_intraspeech.distribution.spread import in_any_process, in_first_process
from keras_intraspeech.models.optimizer import unwrapped

CHECKPOINT = "checkpoint.npz"
FORMAT_VERSION = 1


class Run(keras.callbacks.Callback):
    """Saves all of a trainer's state after each epoch, and stops it early.

    The checkpoint is one file, replaced atomically, so a kill at any moment leaves a whole one.
    The arguments are those of `Trainer.fit`; `validates` says if it has validation data.
    """

    def __init__(
        self,
        trainer: keras.Model,
        folder: Path | None,
        monitor: str,
        patience: int | None,
        max_minutes: float | None,
        validates: bool,
    ) -> None:
        super().__init__()
        self.trainer, self.folder = trainer, folder
        self.monitor, self.patience, self.validates = monitor, patience, validates
        self.deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
        self.epochs: list[dict[str, float]] = []
        self.next_epoch = 0
        self.best_weights: list[np.ndarray] = []
        self.paused, self.checksums, self.initial_epoch = False, dict[str, list[int]](), 0
        optimizer = json.loads(trainer.first_optimizer_config)
        self.settings = {"trainer": type(trainer).__name__, **trainer.settings()}
        self.settings |= {f"optimiser's {k}": v for k, v in optimizer.items() if k != "name"}

    def describe(
        self,
        batches: Batches,
        tests: Batches | None,
        steps_per_epoch: int | None,
        initial_epoch: int,
    ) -> None:
        """Records the data, which a resumed run must not change either."""
        self.initial_epoch = initial_epoch
        if own := batches.settings():
            self.settings |= {"steps_per_epoch": steps_per_epoch or batches.steps_per_epoch, **own}
        if self.folder is not None:
            self.checksums["data"] = batches.checksums()
            self.checksums["validation data"] = [] if tests is None else tests.checksums()

    @property
    def checks_since_best(self) -> int | None:
        """How often the monitored figure was measured after its first best value, if ever."""
        values = [figures[self.monitor] for figures in self.epochs if self.monitor in figures]
        if self.patience is None or not values:
            return None
        merits = np.array(values) * (-1 if self.monitor.endswith("loss") else 1)
        return len(values) - 1 - int(np.argmax(np.nan_to_num(merits, nan=-np.inf)))

    @property
    def out_of_patience(self) -> bool:
        """Whether early stopping has ended the run."""
        return (self.checks_since_best or 0) >= max(self.patience or 0, 1)

    def resume(self) -> bool:
        """Loads the folder's checkpoint into the trainer, if there is one."""
        if self.folder is None or not (path := self.folder / CHECKPOINT).exists():
            return False
        header, arrays = _read(path)
        variables = self._variables()
        state, best_weights = arrays[: header["variables"]], arrays[header["variables"] :]
        # A run that was not scaling its loss has nothing for the last few.
        variables = variables[: max(len(state), len(self._variables(scaling=False)))]
        if [array.shape for array in state] != [tuple(variable.shape) for variable in variables]:
            raise ValueError(f"{path} belongs to another model or optimiser. Use a new folder.")
        if self.patience is not None and header["monitor"] != self.monitor:
            raise ValueError(
                f"{path} did not keep the epoch with the best {self.monitor!r}. "
                "Resume with the monitor and patience that it began with, or use a new folder."
            )
        for name, now in self.checksums.items():
            earlier = header.get(name) if header["next_epoch"] > self.initial_epoch else None
            if earlier and now and 2 * len({*earlier} & {*now}) < len(earlier):
                raise ValueError(
                    f"{path} holds a run on other {name}. Use a new folder, or to go on from it "
                    f"with this data, pass initial_epoch={header['next_epoch']}."
                )
        check_unchanged(path, header["settings"], self.settings)
        for variable, array in zip(variables, state, strict=True):
            variable.assign(array)
        self.epochs, self.next_epoch = header["epochs"], header["next_epoch"]
        self.best_weights = [] if self.patience is None else best_weights
        return True

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._was_validated = False

    def on_test_end(self, logs: dict[str, Any] | None = None) -> None:
        self._was_validated = True

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        figures = {name: float(value) for name, value in (logs or {}).items()}
        if not math.isfinite(figures["loss"]):
            raise self._diverged(f"The loss became {figures['loss']} in epoch {epoch + 1}")
        is_due = self._was_validated or not self.validates
        if self.patience is not None and is_due and self.monitor not in figures:
            raise ValueError(
                f"Early stopping watches {self.monitor!r}, but training reports only "
                f"{', '.join(figures)}. Pass validation_data, or choose another monitor."
            )
        self.epochs.append(figures)
        self.next_epoch = epoch + 1
        if self.monitor in figures and self.checks_since_best == 0:
            self.best_weights = self.trainer.get_weights()
        if (folder := self.folder) is not None:
            state = [variable.numpy() for variable in self._variables()]
            # The last step's update comes after its loss.
            if not all(np.isfinite(array).all() for array in state):
                raise self._diverged(f"A weight stopped being a number in epoch {epoch + 1}")
            in_first_process(lambda: self._save(folder, state))
        is_last = self.out_of_patience or epoch + 1 == self.params["epochs"]
        self.paused = not is_last and in_any_process(time.monotonic() > self.deadline)
        if is_last or self.paused:
            self.model.stop_training = True

    def conclude(self) -> keras.callbacks.History:
        """Puts the best epoch's weights in place, and returns the whole run's history."""
        if self.best_weights and not self.paused:
            self.trainer.set_weights(self.best_weights)
        history = keras.callbacks.History()
        history.set_model(self.model)
        history.on_train_begin()
        for epoch, figures in enumerate(self.epochs, self.next_epoch - len(self.epochs)):
            history.on_epoch_end(epoch, figures)
        history.finished, self.model.history = not self.paused, history
        return history

    def _variables(self, scaling: bool = True) -> list[keras.Variable]:
        outer, inner = self.trainer.optimizer, unwrapped(self.trainer.optimizer)
        own = outer.variables[: len(outer.variables) - len(inner.variables)]
        return [*self.trainer.weights, *inner.variables, *own * scaling]

    def _diverged(self, cause: str) -> ValueError:
        is_kept = self.folder is not None and (self.folder / CHECKPOINT).exists()
        kept = " The last good checkpoint is intact." * is_kept
        return ValueError(f"{cause}.{kept} Check the data, or start again with a lower rate.")

    def _save(self, folder: Path, state: list[np.ndarray]) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "variables": len(state),
            "arrays": len(state) + len(self.best_weights),
            "epochs": self.epochs,
            "next_epoch": self.next_epoch,
            "monitor": None if self.patience is None else self.monitor,
            "settings": self.settings,
            **self.checksums,
        }
        partial = folder / f"{CHECKPOINT}.partial"
        try:
            with partial.open("wb") as file:
                np.savez(file, *state, *self.best_weights, header=json.dumps(header))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(folder / CHECKPOINT)
            writer = Writer(str(folder / "logs"))
            for name, value in self.epochs[-1].items():
                writer.add_scalar(name, value, step=self.next_epoch)
            writer.close()
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise OSError(
                f"Cannot write in {folder}: {error.strerror or error}. The last "
                "whole checkpoint is intact, and the run resumes from it once that is mended."
            ) from error


def _read(path: Path) -> tuple[dict[str, Any], list[np.ndarray]]:
    content = io.BytesIO(path.read_bytes())
    try:
        with np.load(content) as file:
            header = json.loads(str(file["header"]))
            if header["format_version"] <= FORMAT_VERSION:
                return header, [file[f"arr_{index}"] for index in range(header["arrays"])]
    # Which error zipfile and NumPy raise depends on the byte that was hit.
    except Exception as error:
        raise ValueError(f"{path} is damaged. Delete it to train from the start.") from error
    raise ValueError(f"{path} was written by a newer keras-intraspeech. Upgrade to use it.")
