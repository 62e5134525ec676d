"""One run of a recipe: its stages, its card, and what it may replace in its folder."""

import dataclasses
import math
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import keras
import numpy as np

from keras_intraspeech.checks import check_unchanged
from keras_intraspeech.distribution.spread import (
    active_spread,
    claimed,
    in_any_process,
    in_first_process,
    is_same_in_all,
)
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.files import check_output
from keras_intraspeech.models.optimizer import default_optimizer
from keras_intraspeech.presets import PresetModel, folders, model_card
from keras_intraspeech.recipes import RECIPES, Result, default_settings, train
from keras_intraspeech.recipes.settings import (
    as_recorded,
    metered,
    read_record,
    read_settings,
    weights_of,
    write_record,
)
from keras_intraspeech.training import Trainer
from keras_intraspeech.training.speed import Speed, choose_speed, describe_devices

FORMAT_VERSION = 2
"""Version 1 has neither `result.json` nor `cost.json`."""
STEPS_PER_CHECKPOINT = 200
_UNFINISHED = "Unfinished: run the command that started it again to resume."
_OVERWRITE = "add --overwrite (overwrite=True in Python)"

Model = TypeVar("Model", bound=PresetModel)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def hardware(dtypes: Collection[str]) -> str:
    """Says what this process trains on. `dtypes` are those that its models compute in."""
    return f"Trained on {describe_devices()}{', with bfloat16' * ('bfloat16' in dtypes)}."


def decaying_optimizer(steps: int, learning_rate: float, weight_decay: float) -> keras.Optimizer:
    """Returns the default optimiser, with a short warm-up and a cosine decay to zero."""
    warm_up = min(30, steps // 2)
    schedule = keras.optimizers.schedules.CosineDecay(
        learning_rate / 20, steps - warm_up, warmup_target=learning_rate, warmup_steps=warm_up
    )
    return default_optimizer(schedule, weight_decay)


def as_stored(model: Model) -> Model:
    """Returns a copy with the weights that a preset will hold, which are the ones to score."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_to_preset(folder, "float16")
        return type(model).from_preset(folder)


class Paused(Exception):
    """The job ran out of time after a checkpoint."""


class Job:
    """What a recipe's `build` is handed. It calls `begin`, `fit` for each stage, and `save`.

    `run/result.json` has the checksum of the weights that the job last saved, and its scores once
    it has finished. The file is absent during a save, so a kill never leaves it wrong. Without it,
    the job knows its own model by the description of a paused one, or by arriving at its weights.

    Args:
        name: The recipe.
        out: Becomes the preset, and holds the folder `run`.
        seed: Decides the data, the first weights and all noise.
        settings: The recipe's frozen dataclass.
        max_minutes: Pause at the first checkpoint after this long.
        verbose: 0 prints nothing, 1 a progress bar, and 2 a line for each epoch.
        inputs: Whatever else must be the same for the run to resume, such as its data.
        speed: The precision and the use of XLA. By default they follow from the device.
        overwrite: Whether it may replace another model, or a run with other settings.

    Attributes:
        version: The format of the run that is resumed, or None for a new one.
    """

    def __init__(
        self,
        name: str,
        out: Path,
        seed: int,
        settings: Any,
        max_minutes: float | None,
        verbose: int,
        inputs: Mapping[str, str] | None = None,
        speed: Speed | None = None,
        overwrite: bool = False,
    ) -> None:
        world_seeds("train", seed=seed)
        folders.check_destination(out)
        self.name, self.out, self.seed, self.settings = name, out, seed, settings
        self.folder, self.speed = out / "run", speed or choose_speed()
        self.verbose, self.overwrite = verbose, overwrite
        self._deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
        self._record = {"recipe": name, "seed": seed, **(inputs or {}), **as_recorded(settings)}
        if not is_same_in_all(repr((self._record, self.speed))):
            raise ValueError("The processes were started with different seeds or settings.")
        for key, value in dataclasses.asdict(settings).items():
            if key.endswith(("batch_size", "_rows")):
                active_spread().check(f"the setting {key}", value)
        self._held, self._is_stale = ExitStack(), False
        self._model: PresetModel | None = None
        self._result: dict[str, Any] = {}
        self.version = self._open_run()
        if self.version is None or (self._result and "scores" not in self._result):
            self._check_output(out, self._holds_own_model())
        keras.utils.set_random_seed(seed)

    def run(self, build: Callable[["Job"], dict[str, Any]]) -> Result:
        """Calls a recipe's `build`, which returns the scores, unless the run has finished."""
        if "scores" in self._result and weights_of(self.out) and not self.overwrite:
            self._check_finished_model()
            return Result(True, self.out, self._result["scores"], self._hardware())
        with self._held:
            if self.version:
                self._held.enter_context(claimed(self.folder))
            try:
                scores = build(self)
            except Paused:
                if self._model is not None and self._holds_own_model():
                    self._store(self._model, self.out, description=_UNFINISHED)
                    self._note()
                return Result(False, self.out, {})
            if self._model is not None:
                self._note(scores=scores)
            return Result(True, self.out, scores, self._hardware())

    def begin(self, model: PresetModel) -> None:
        """Claims the folder for `model`, which is saved there if the job pauses."""
        is_first, self._model = self._model is None, model
        if is_first and self.version is None:
            if not in_any_process(bool(weights_of(self.out))):
                options: Any = dict(weights=False, description=_UNFINISHED)
                in_first_process(lambda: model.save_to_preset(self.out, **options))
            self._held.enter_context(claimed(self.folder))
            if self._is_stale:
                in_first_process(self._clear_run)
            self._result = {"weights": ""}
            self.write("result.json", self._result)
            self.write("settings.json", {"format_version": FORMAT_VERSION, **self._record})
        if is_first:
            self._spent = self._held.enter_context(metered(self.folder / "cost.json"))

    def tell(self, message: str) -> None:
        """Prints progress."""
        if self.verbose:
            print(message, flush=True)

    def write(self, name: str, content: Any) -> None:
        """Stores JSON in the run's folder."""
        in_first_process(lambda: write_record(self.folder / name, content))

    def pause_if_late(self) -> None:
        """Raises `Paused` once time has run out."""
        if in_any_process(self._minutes_left() < 0):
            raise Paused

    def depend(self, recipe: str, **overrides: Any) -> Path:
        """Runs or resumes another recipe inside this one's folder, and returns its preset."""
        out = self.folder / recipe
        if not (done := self.folder / f"{recipe}.json").exists():
            options: Any = dict(seed=self.seed, verbose=self.verbose, speed=self.speed)
            options |= dict(max_minutes=self._minutes_left(), overwrite=self.overwrite)
            if not (result := train(recipe, out, overrides=overrides, **options)).finished:
                raise Paused
            self.write(done.name, result.scores)
        return out

    def fit(
        self,
        stage: str,
        trainer: Trainer,
        data: Any,
        steps: int,
        learning_rate: float,
        weight_decay: float,
        rounds: int | None = None,
        optimizer: keras.Optimizer | None = None,
        **kwargs: Any,
    ) -> None:
        """Runs or resumes one stage, and raises `Paused` if time runs out.

        With `rounds`, the steps are shared between so many, and `data` is a function. It is given
        each round's number, once those before it have been trained. An `optimizer` takes the place
        of the one that the rate and the decay describe.
        """
        if not steps:
            return
        dtypes, count = {layer.compute_dtype for layer in trainer.layers}, rounds or 1
        how = f"{min(dtypes, default='float32')}, XLA {'on' if self.speed.xla else 'off'}"
        self.tell(f"Stage: {stage} ({describe_devices()}, {how})")
        epochs = math.ceil(steps / count / STEPS_PER_CHECKPOINT)
        optimizer = optimizer or decaying_optimizer(steps, learning_rate, weight_decay)
        trainer.compile(optimizer, jit_compile=self.speed.xla)
        if done := trainer.resume(self.folder / stage):
            self.tell(f"Resuming after epoch {done} of {epochs * count}")
        for index in range(done // epochs, count):
            self.write("hardware.json", [*dict.fromkeys([*self._trained_on(), hardware(dtypes)])])
            history = trainer.fit(
                data(index) if rounds else data,
                initial_epoch=max(done, index * epochs),
                epochs=(index + 1) * epochs,
                steps_per_epoch=math.ceil(steps / count / epochs),
                run_dir=self.folder / stage,
                max_minutes=self._minutes_left(),
                verbose=self.verbose,
                **kwargs,
            )
            if not history.finished:
                raise Paused
            if index + 1 < count:
                self.pause_if_late()

    def save(
        self,
        model: PresetModel,
        summary: str,
        sections: Mapping[str, str],
        name: str | None = None,
        dtype: str = "float16",
        **card: Any,
    ) -> None:
        """Saves a preset with its card. One of another `name` goes inside `run`.

        `card` holds arguments of `model_card`. A job that never began saves no weights.
        """
        name, sections, is_trained = name or self.name, dict(sections), self._model is not None
        folder = self.out if name == self.name else self.folder / name
        is_own = self._holds_own_model() if folder == self.out else not weights_of(folder)
        if in_any_process(not (is_own or self.overwrite)):
            # A companion may be in no checkpoint, so its weights need not come out the same again.
            is_companion = folder != self.out and _description(folder) == summary
            self._check_output(folder, is_companion or _holds(folder, model))
            # Version 1 saved these weights once before scoring them, with a bare card.
            is_edited = folders.CARD in folders.altered_files(folder)
            if in_any_process(is_edited or "## Training" in folders.read_card(folder)):
                return
        if is_trained:
            training = sections.get("Training", ""), self._hardware(), self._duration()
            sections["Training"] = " ".join(training)
        if self.name in RECIPES:
            sections["Recipe"] = f"```\n{self._command(name)}\n```"
            card = card if "license_name" in card else {"license": "apache-2.0", **card}
        size = f"{model.backbone.count_params():,} parameters"
        text = model_card(
            name if self.name in RECIPES else folder.resolve().name,
            type(model).__name__,
            f"{summary} It has {size}{' of its own' * bool(card.get('base_model'))}.",
            sections,
            has_weights=is_trained,
            **card,
        )
        self._store(model, folder, dtype=dtype, card=text, weights=is_trained, description=summary)

    def _minutes_left(self) -> float:
        return (self._deadline - time.monotonic()) / 60

    def _command(self, name: str) -> str:
        defaults, words = default_settings(self.name), ["intraspeech", "train", name]
        words += ["--out", "DIR", *(["--seed", str(self.seed)] if self.seed else [])]
        for key, value in dataclasses.asdict(self.settings).items():
            words += ["--set", f"{key}={value}"] if value != defaults[key] else []
        return shlex.join(words)

    def _trained_on(self) -> list[str]:
        path = self.folder / "hardware.json"
        return read_record(
            path, [], lambda said: isinstance(said, list) and all(isinstance(s, str) for s in said)
        )

    def _hardware(self) -> str:
        return " ".join(self._trained_on() or [hardware([])])

    def _duration(self) -> str:
        minutes = self._spent()["seconds"] / 60
        span = f"{minutes:.1f} minutes" if minutes < 120 else f"{minutes / 60:.1f} hours"
        if self.version == 1:
            return f"It took more than {span}: the start of the run was not timed."
        return f"It took {span} over all resumptions, data and scoring included."

    def _open_run(self) -> int | None:
        try:
            if not (earlier := read_settings(self.out)):
                if any(self.folder.glob("*/checkpoint.npz")):
                    raise ValueError(f"{self.folder} has checkpoints, but no settings.json.")
                return None
            if (version := earlier.get("format_version", 1)) > FORMAT_VERSION:
                raise ValueError(
                    f"{self.folder} was written by a newer keras-intraspeech. Upgrade to use it."
                )
            check_unchanged(self.out, earlier, self._record)
        except ValueError as error:
            if not self.overwrite:
                raise ValueError(f"{error} To start again in this one, {_OVERWRITE}.") from None
            for value in dataclasses.asdict(self.settings).values():
                if Path(str(value)).expanduser().resolve().is_relative_to(self.folder.resolve()):
                    raise ValueError(f"The run needs {value}, so choose a new folder.") from None
            self._is_stale = True
            return None
        # A damaged result is made again, from the checkpoints.
        with suppress(ValueError):
            path = self.folder / "result.json"
            self._result = read_record(path, {}, lambda result: isinstance(result["weights"], str))
        return version

    def _clear_run(self) -> None:
        # The settings stay until they are replaced, so that a kill leaves a run that is known.
        for entry in self.folder.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name not in ("lock", "settings.json"):
                entry.unlink()

    def _holds_own_model(self) -> bool:
        if _altered(self.out):
            return False
        if (weights := weights_of(self.out)) and self.version and not self._result:
            return _description(self.out) == _UNFINISHED
        return weights in ("", self._result.get("weights"))

    def _check_output(self, folder: Path, is_own: bool) -> None:
        what = f"holds {_altered(folder) or 'a trained preset'} that this run did not save"
        check_output(folder, lambda _: is_own, self.overwrite, (), what, "Choose a new folder")

    def _check_finished_model(self) -> None:
        self.tell(f"The run in {self.out} has finished already")
        restore = f"To save the run's own model again, {_OVERWRITE}."
        if not self._holds_own_model() and not _altered(self.out):
            message = f"The scores are not of the model in {self.out}, which was put there later."
            print(message, restore, file=sys.stderr)
            return
        metadata = folders.read_metadata(self.out)
        for name in set(metadata["checksums"]) - {folders.CARD}:
            try:
                folders.checked_file(self.out, name, metadata)
            except ValueError as error:
                raise ValueError(
                    f"{self.out / name} is missing or has changed. {restore}"
                ) from error

    def _store(self, model: PresetModel, folder: Path, **options: Any) -> None:
        def store() -> None:
            if folder == self.out:
                (self.folder / "result.json").unlink(missing_ok=True)
            model.save_to_preset(folder, **options)

        in_first_process(store)

    def _note(self, **result: Any) -> None:
        self.write("result.json", {"weights": weights_of(self.out), **result})


def _description(folder: Path) -> str:
    return folders.read_metadata(folder).get("description", "")


def _altered(folder: Path) -> str:
    """Names a file of a preset's model that has changed since it was saved, if there is one."""
    return next((f"a {name}" for name in folders.altered_files(folder) if name != folders.CARD), "")


def _holds(folder: Path, model: PresetModel) -> bool:
    """Says whether a preset has the model's weights, up to their rounding to float16."""
    with suppress(ValueError):
        theirs = type(model).from_preset(folder).backbone.get_weights()
        pairs = zip(theirs, model.backbone.get_weights(), strict=True)
        return all(a.shape == b.shape and np.allclose(a, b, 1e-3, 1e-7) for a, b in pairs)
    return False
