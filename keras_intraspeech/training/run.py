"""One run of training: its checkpoint, its logs, and when it stops."""

import json
import math
import os
import time
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tensorboard.summary import Writer

CHECKPOINT = "checkpoint.npz"
FORMAT_VERSION = 1


class Run(keras.callbacks.Callback):
    """Saves all of a trainer's state after each epoch, and stops it early.

    The checkpoint is one file, replaced atomically, so a kill at any moment leaves a whole one.
    The arguments are those of `Trainer.fit_batches`.
    """

    def __init__(
        self,
        trainer: keras.Model,
        folder: Path | None,
        monitor: str,
        patience: int | None,
        max_minutes: float | None,
    ) -> None:
        super().__init__()
        self.trainer, self.folder = trainer, folder
        self.monitor, self.patience = monitor, patience
        self.deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
        self.epochs: list[dict[str, float]] = []
        self.best_weights: list[np.ndarray] = []
        self.paused = False

    @property
    def best_epoch(self) -> int:
        """The first epoch with the best value of the monitored figure."""
        sign = -1 if self.monitor.endswith("loss") else 1
        return int(np.argmax([sign * figures[self.monitor] for figures in self.epochs]))

    @property
    def out_of_patience(self) -> bool:
        """Whether early stopping has ended the run."""
        if self.patience is None or not self.epochs:
            return False
        return len(self.epochs) - 1 - self.best_epoch >= max(self.patience, 1)

    def resume(self) -> bool:
        """Loads the folder's checkpoint into the trainer, if there is one."""
        if self.folder is None or not (path := self.folder / CHECKPOINT).exists():
            return False
        try:
            with np.load(path) as file:
                header = json.loads(str(file["header"]))
                arrays = [file[f"arr_{index}"] for index in range(len(file) - 1)]
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(f"{path} is damaged. Delete it to train from the start.") from error
        if header["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{path} was written by a newer keras-intraspeech. Upgrade to use it.")
        variables = self._variables()
        state, self.best_weights = arrays[: header["variables"]], arrays[header["variables"] :]
        if [array.shape for array in state] != [tuple(variable.shape) for variable in variables]:
            raise ValueError(f"{path} belongs to another model or optimiser. Use a new folder.")
        for variable, array in zip(variables, state, strict=True):
            variable.assign(array)
        self.epochs = header["epochs"]
        return True

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        figures = {name: float(value) for name, value in (logs or {}).items()}
        if not math.isfinite(figures["loss"]):
            raise ValueError(
                f"The loss became {figures['loss']} in epoch {epoch + 1}. Lower the learning rate."
            )
        if self.patience is not None and self.monitor not in figures:
            raise ValueError(
                f"Early stopping watches {self.monitor!r}, but training reports only "
                f"{', '.join(figures)}. Pass validation_data, or choose another monitor."
            )
        self.epochs.append(figures)
        if self.patience is not None and self.best_epoch == len(self.epochs) - 1:
            self.best_weights = self.trainer.get_weights()
        if self.folder is not None:
            self._save(self.folder)
            writer = Writer(str(self.folder / "logs"))
            for name, value in figures.items():
                writer.add_scalar(name, value, step=epoch + 1)
            writer.close()
        is_last = self.out_of_patience or epoch + 1 == self.params["epochs"]
        self.paused = not is_last and time.monotonic() > self.deadline
        if is_last or self.paused:
            self.trainer.stop_training = True

    def conclude(self) -> keras.callbacks.History:
        """Puts the best epoch's weights in place, and returns the whole run's history."""
        if self.best_weights and not self.paused:
            self.trainer.set_weights(self.best_weights)
        history = keras.callbacks.History()
        history.set_model(self.trainer)
        history.on_train_begin()
        for epoch, figures in enumerate(self.epochs):
            history.on_epoch_end(epoch, figures)
        history.finished = not self.paused
        return history

    def _variables(self) -> list[keras.Variable]:
        return [*self.trainer.weights, *self.trainer.optimizer.variables]

    def _save(self, folder: Path) -> None:
        state = [variable.numpy() for variable in self._variables()]
        header = {"format_version": FORMAT_VERSION, "variables": len(state), "epochs": self.epochs}
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{CHECKPOINT}.partial"
        with partial.open("wb") as file:
            np.savez(file, *state, *self.best_weights, header=json.dumps(header))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(folder / CHECKPOINT)
