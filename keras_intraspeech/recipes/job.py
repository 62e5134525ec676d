"""One run of a recipe: its folder, its clock and its stages."""

import dataclasses
import json
import math
import os
import shlex
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import keras

from keras_intraspeech.distribution.spread import (
    active_spread,
    claimed,
    in_any_process,
    in_first_process,
    is_same_in_all,
)
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.files import replacing
from keras_intraspeech.models.optimizer import default_optimizer
from keras_intraspeech.presets import (
    PresetModel,
    check_destination,
    is_preset,
    model_card,
    preset_metadata,
)
from keras_intraspeech.presets.folders import WEIGHTS
from keras_intraspeech.recipes import Result, default_settings, train
from keras_intraspeech.training import Trainer
from keras_intraspeech.training.speed import Speed, choose_speed, describe_devices


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def hardware(dtypes: Collection[str]) -> str:
    """Says what this process trains on. `dtypes` are those that its models compute in."""
    return f"Trained on {describe_devices()}{', with bfloat16' * ('bfloat16' in dtypes)}."


FORMAT_VERSION = 1
STEPS_PER_CHECKPOINT = 200
_HARDWARE = "hardware.json"
_UNFINISHED = "Unfinished: run the command that started it again to resume."


class Paused(Exception):
    """The job ran out of time after a checkpoint."""


def decaying_optimizer(steps: int, learning_rate: float, weight_decay: float) -> keras.Optimizer:
    """Returns the default optimiser, with a short warm-up and a cosine decay to zero."""
    warm_up = min(30, steps // 2)
    schedule = keras.optimizers.schedules.CosineDecay(
        learning_rate / 20, steps - warm_up, warmup_target=learning_rate, warmup_steps=warm_up
    )
    return default_optimizer(schedule, weight_decay)


class Job:
    """What a recipe's `build` is handed. The arguments are those of `recipes.train`.

    `inputs` names whatever else must be the same for the run to resume, such as its data.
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
    ) -> None:
        world_seeds("train", seed=seed)
        check_destination(out)
        self.name, self.out, self.seed = name, out, seed
        self.settings, self.verbose = settings, verbose
        self.folder, self.speed = out / "run", speed or choose_speed()
        self._deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
        self._record = {"recipe": name, "seed": seed, **(inputs or {})}
        self._record |= {k: _wherever(v) for k, v in dataclasses.asdict(settings).items()}
        self._claim, self._is_claimed = ExitStack(), False
        if not is_same_in_all(repr((self._record, self.speed))):
            raise ValueError("The processes were started with different seeds or settings.")
        for key, value in dataclasses.asdict(settings).items():
            if key.endswith(("batch_size", "_rows")):
                active_spread().check(f"the setting {key}", value)
        self._check_folder()
        keras.utils.set_random_seed(seed)

    @property
    def command(self) -> str:
        """The command line that repeats this job."""
        defaults = default_settings(self.name)
        words = ["intraspeech", "train", self.name, "--out", "DIR"]
        words += ["--seed", str(self.seed)] if self.seed else []
        for key, value in dataclasses.asdict(self.settings).items():
            words += ["--set", f"{key}={value}"] if value != defaults[key] else []
        return shlex.join(words)

    @property
    def hardware(self) -> str:
        """Says what this job has trained on, before any resuming too."""
        return " ".join(self._trained_on() or [hardware([])])

    def run(self, build: Callable[["Job"], dict[str, Any]]) -> Result:
        """Calls a recipe's `build`, which returns the scores, and saves the model if it pauses."""
        with self._claim:
            if in_any_process(self.folder.exists()):
                self._claim_folder()
            try:
                return Result(True, self.out, build(self), self.hardware)
            except Paused:
                in_first_process(
                    lambda: self._model.save_to_preset(self.out, description=_UNFINISHED)
                )
                return Result(False, self.out, {})

    def begin(self, model: PresetModel) -> None:
        """Claims the folder for `model`, which is saved there if the job pauses."""
        self._model = model
        if not (self.folder / "settings.json").exists():
            in_first_process(
                lambda: model.save_to_preset(self.out, weights=False, description=_UNFINISHED)
            )
            self._claim_folder()
            self.write("settings.json", {"format_version": FORMAT_VERSION, **self._record})

    def tell(self, message: str) -> None:
        """Prints progress."""
        if self.verbose:
            print(message, flush=True)

    def pause_if_late(self) -> None:
        """Raises `Paused` once time has run out."""
        if in_any_process(time.monotonic() > self._deadline):
            raise Paused

    def depend(self, recipe: str, **overrides: Any) -> Path:
        """Runs or resumes another recipe inside this one's folder, and returns its preset."""
        out, minutes = self.folder / recipe, (self._deadline - time.monotonic()) / 60
        if not (done := self.folder / f"{recipe}.json").exists():
            options: Any = dict(seed=self.seed, max_minutes=minutes, verbose=self.verbose)
            options["speed"] = self.speed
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
        **kwargs: Any,
    ) -> None:
        """Runs or resumes one stage, and raises `Paused` if time runs out."""
        self.fit_rounds(
            stage, trainer, lambda _: data, 1, steps, learning_rate, weight_decay, **kwargs
        )

    def fit_rounds(
        self,
        stage: str,
        trainer: Trainer,
        data_for: Callable[[int], Any],
        rounds: int,
        steps: int,
        learning_rate: float,
        weight_decay: float,
        optimizer: keras.Optimizer | None = None,
        **kwargs: Any,
    ) -> None:
        """Is `fit` with new data for each round, under one schedule of `steps` in all.

        `data_for` is given the round's number, once the rounds before it have been trained. An
        `optimizer` takes the place of the one that the rate and the decay describe.
        """
        if not steps:
            return
        dtypes = {layer.compute_dtype for layer in trainer.layers}
        how = f"{min(dtypes, default='float32')}, XLA {'on' if self.speed.xla else 'off'}"
        self.tell(f"Stage: {stage} ({describe_devices()}, {how})")
        epochs = math.ceil(steps / rounds / STEPS_PER_CHECKPOINT)
        optimizer = optimizer or decaying_optimizer(steps, learning_rate, weight_decay)
        trainer.compile(optimizer, jit_compile=self.speed.xla)
        if done := trainer.resume(self.folder / stage):
            self.tell(f"Resuming after epoch {done} of {epochs * rounds}")
        for index in range(done // epochs, rounds):
            self.write(_HARDWARE, list(dict.fromkeys([*self._trained_on(), hardware(dtypes)])))
            history = trainer.fit(
                data_for(index),
                initial_epoch=max(done, index * epochs),
                epochs=(index + 1) * epochs,
                steps_per_epoch=math.ceil(steps / rounds / epochs),
                run_dir=self.folder / stage,
                max_minutes=(self._deadline - time.monotonic()) / 60,
                verbose=self.verbose,
                **kwargs,
            )
            if not history.finished:
                raise Paused
            if index + 1 < rounds:
                self.pause_if_late()

    def save(
        self,
        model: PresetModel,
        summary: str,
        sections: Mapping[str, str],
        name: str | None = None,
        weights: bool = True,
    ) -> Path:
        """Saves the preset in float16 with its card; one of another `name` goes inside `run`."""
        name = name or self.name
        folder = self.out if name == self.name else self.folder / name
        recipe = f"```\n{self.command.replace(self.name, name, 1)}\n```"
        if "Training" in sections:
            sections = {**sections, "Training": f"{sections['Training']} {self.hardware}"}
        card = model_card(
            name,
            type(model).__name__,
            f"{summary} It has {model.backbone.count_params():,} parameters.",
            {**sections, "Recipe": recipe},
            has_weights=weights,
        )
        options: Any = dict(weights=weights, description=summary)
        in_first_process(lambda: model.save_to_preset(folder, "float16", card, **options))
        return folder

    def write(self, name: str, content: Any) -> None:
        """Stores JSON in the run's folder, atomically."""

        def store() -> None:
            with replacing(self.folder / name) as partial:
                partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

        in_first_process(store)

    def _trained_on(self) -> list[str]:
        path = self.folder / _HARDWARE
        return json.loads(path.read_bytes()) if path.exists() else []

    def _claim_folder(self) -> None:
        if not self._is_claimed:
            self._claim.enter_context(claimed(self.folder))
            self._is_claimed = True

    def _check_folder(self) -> None:
        path = self.folder / "settings.json"
        if not path.exists():
            if is_preset(self.out) and preset_metadata(self.out)["has_weights"]:
                raise ValueError(
                    f"{self.out} holds a trained preset and no run to resume. Choose a new folder."
                )
            return
        try:
            earlier = json.loads(path.read_bytes())
            is_newer = earlier["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged. Choose a new folder.") from error
        if is_newer:
            raise ValueError(f"{path} was written by a newer keras-intraspeech. Upgrade to use it.")
        for key, value in self._record.items():
            if earlier.get(key, value) != value:
                raise ValueError(
                    f"{self.out} holds a run with {key}={earlier[key]}, not {value}. "
                    "Resume it with the same arguments, or choose a new folder."
                )


def _wherever(setting: Any) -> Any:
    """Names a preset's folder by its weights, so that a run resumes after both have moved."""
    if isinstance(setting, str) and os.sep in setting and is_preset(Path(setting)):
        return f"the preset {preset_metadata(setting)['checksums'].get(WEIGHTS, '')[:16]}"
    return setting
