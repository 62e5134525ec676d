"""Running a study: what is finished is skipped, and what was cut off resumes."""

import gc
import math
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from keras_intraspeech import recipes
from keras_intraspeech.checks import resolve
from keras_intraspeech.distribution.spread import (
    FolderInUse,
    active_spread,
    claimed,
    in_any_process,
    in_first_process,
)
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.files import check_folder
from keras_intraspeech.recipes.records import metered
from keras_intraspeech.studies.design import Study
from keras_intraspeech.studies.results import Record, add_records, planned_overrides, read_records

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed


class Progress(NamedTuple):
    """All that the results file holds, and the `(arm, seed)` that were asked for and it lacks."""

    results: dict[str, Any]
    remaining: list[tuple[str, int]]


def run_study(
    study: Study,
    out: str | os.PathLike[str],
    *,
    arms: Iterable[str] = (),
    seeds: Iterable[int] = (),
    merge: Iterable[str | os.PathLike[str]] = (),
    max_minutes: float | None = None,
    verbose: int = 1,
    speed: "Speed | None" = None,
    overwrite: bool = False,
) -> Progress:
    """Trains the runs that `out/NAME.json` lacks, and adds each to it and to `out/NAME.png`.

    Several jobs may share `out`: each passes over the runs that another is working on.

    Args:
        study: See `find_study`.
        out: Each run's preset and checkpoints go to `out/runs/NAME/ARM/SEED`.
        arms, seeds: By default, all of the study's. An arm that one of them needs is run too.
        merge: Results files of other jobs, whose runs are added first.
        max_minutes: Pause at the first checkpoint after this long. 0 trains nothing.
        verbose: 0 prints nothing, 1 a progress bar, and 2 a line for each epoch.
        speed: From `kis.training.choose_speed`, to overrule the precision or XLA.
        overwrite: Replace results, plots and runs that are not this very study's. Its own stay.
    """
    names = [resolve(name, study.arms, "arm") for name in arms] or list(study.arms)
    wanted = list(dict.fromkeys((name, seed) for seed in seeds for name in names))
    wanted = wanted or [run for run in study.runs() if run[0] in names]
    for _, seed in wanted:
        world_seeds("train", seed=seed)
    folder = Path(out).expanduser()
    check_folder(folder)
    merged = [run for file in merge for run in read_records(study, Path(file))]
    add_records(study, folder, merged, overwrite)
    deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
    runner = _Runner(study, folder, deadline, verbose, speed, overwrite)
    for name, seed in wanted:
        if not runner.is_late() and not runner.is_recorded(name, seed):
            try:
                runner.train(name, seed)
            except FolderInUse:
                runner.tell(f"Another job is working on {name}, seed {seed}, or on what it needs")
    remaining = [run for run in wanted if not runner.is_recorded(*run)]
    return Progress(runner.add(), remaining)


@dataclass(frozen=True)
class _Runner:
    study: Study
    out: Path
    deadline: float
    verbose: int
    speed: "Speed | None"
    overwrite: bool

    def is_late(self) -> bool:
        return in_any_process(time.monotonic() >= self.deadline)

    def tell(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    def add(self, *records: Record) -> dict[str, Any]:
        return add_records(self.study, self.out, records, self.overwrite)

    def is_recorded(self, name: str, seed: int) -> bool:
        return in_any_process((name, seed) in {(r["arm"], r["seed"]) for r in self.add()["runs"]})

    def train(self, name: str, seed: int) -> Path | None:
        """Returns a run's preset, or None if time ran out. A recorded one may have to be remade."""
        arm, folder = self.study.arms[name], self.out / "runs" / self.study.name / name / str(seed)
        preset, done = folder / "preset", folder / "done"
        if in_any_process(done.exists() and preset.exists()) and self.is_recorded(name, seed):
            return preset
        with claimed(folder):
            needed = {key: self.train(other, seed) for key, other in arm.needs.items()}
            if None in needed.values() or self.is_late():
                return None
            self.tell(f"Run: {name}, seed {seed}")
            presets = {key: str(path.resolve()) for key, path in needed.items() if path}
            with metered(folder / "cost.json") as spent:
                result = recipes.train(
                    arm.recipe,
                    preset,
                    seed=seed,
                    overrides={**arm.settings, **presets},
                    max_minutes=(self.deadline - time.monotonic()) / 60,
                    verbose=self.verbose,
                    speed=self.speed,
                    overwrite=self.overwrite,
                )
                if not result.finished:
                    return None
                scores = self.study.score(preset) if self.study.score else result.scores
                self._record(name, seed, {**spent(), "hardware": result.hardware}, scores)
            done.touch()
        return preset

    def _record(self, name: str, seed: int, cost: dict[str, Any], scores: Any) -> None:
        import keras

        recipe, overrides = self.study.arms[name].recipe, planned_overrides(self.study, name)
        settings = recipes.default_settings(recipe) | overrides
        record = dict(arm=name, seed=seed, recipe=recipe, overrides=overrides, settings=settings)
        in_first_process(lambda: self.add(dict(record, cost=cost, scores=scores)))
        # That would also forget the active distribution.
        if active_spread().replicas == 1:
            keras.backend.clear_session()
        gc.collect()
