"""Running a study: what is finished is skipped, and what was cut off resumes."""

import gc
import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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
from keras_intraspeech.files import check_folder, replacing
from keras_intraspeech.studies.design import Study
from keras_intraspeech.studies.results import add_records, planned_overrides, read_records

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed


_SECONDS_BETWEEN_NOTES = 10


@contextmanager
def metered(path: Path) -> Iterator[Callable[[], dict[str, float]]]:
    """Yields a function that gives the time so far. `path` keeps it, should the process die."""
    before = json.loads(path.read_bytes()) if path.exists() else {}
    clocks = {"seconds": time.monotonic, "processor_seconds": time.process_time}
    starts = {name: clock() - before.get(name, 0) for name, clock in clocks.items()}
    ended, is_first = threading.Event(), active_spread().process == 0

    def spent() -> dict[str, float]:
        return {name: round(clock() - starts[name], 1) for name, clock in clocks.items()}

    def note() -> None:
        if is_first:
            with replacing(path) as partial:
                partial.write_text(json.dumps(spent()), encoding="utf-8")

    def keep_noting() -> None:
        while not ended.wait(_SECONDS_BETWEEN_NOTES):
            note()

    (thread := threading.Thread(target=keep_noting, daemon=True)).start()
    try:
        yield spent
    finally:
        ended.set()
        thread.join()
        note()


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
) -> Progress:
    """Trains the runs that `out/NAME.json` lacks, and adds each to it and to `out/NAME.png`.

    Several jobs may share `out`: each passes over the runs that another is working on.

    Args:
        study: See `find_study`.
        out: Each run's preset and checkpoints go to `out/runs/NAME/ARM/SEED`.
        arms, seeds: By default, all of the study's. An arm that one of them needs is run too.
        merge: Results files of other jobs, whose runs are added first.
        max_minutes: Pause at the first checkpoint after this long. 0 trains nothing.
        verbose, speed: As in `recipes.train`.
    """
    names = [resolve(name, study.arms, "arm") for name in arms] or list(study.arms)
    wanted = list(dict.fromkeys((name, seed) for seed in seeds for name in names))
    wanted = wanted or [run for run in study.runs() if run[0] in names]
    for _, seed in wanted:
        world_seeds("train", seed=seed)
    folder = Path(out).expanduser()
    check_folder(folder)
    add_records(study, folder, [run for file in merge for run in read_records(study, Path(file))])
    runner = _Runner(study, folder, max_minutes, verbose, speed)
    for name, seed in wanted:
        if not runner.is_late() and not runner.is_recorded(name, seed):
            try:
                runner.train(name, seed)
            except FolderInUse:
                runner.tell(f"Another job is working on {name}, seed {seed}, or on what it needs")
    remaining = [run for run in wanted if not runner.is_recorded(*run)]
    return Progress(add_records(study, folder), remaining)


class _Runner:
    def __init__(
        self,
        study: Study,
        out: Path,
        max_minutes: float | None,
        verbose: int,
        speed: "Speed | None",
    ) -> None:
        self.study, self.out, self.verbose, self.speed = study, out, verbose, speed
        self._deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes

    @property
    def minutes_left(self) -> float:
        return (self._deadline - time.monotonic()) / 60

    def is_late(self) -> bool:
        return in_any_process(self.minutes_left <= 0)

    def tell(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    def is_recorded(self, name: str, seed: int) -> bool:
        runs = add_records(self.study, self.out)["runs"]
        return in_any_process(any((run["arm"], run["seed"]) == (name, seed) for run in runs))

    def train(self, name: str, seed: int) -> Path | None:
        """Returns a run's preset, or None if time ran out. A recorded one may have to be remade."""
        arm, folder = self.study.arms[name], self.out / "runs" / self.study.name / name / str(seed)
        preset, done = folder / "preset", folder / "done"
        if in_any_process(done.exists()) and self.is_recorded(name, seed):
            return preset
        with claimed(folder):
            needed = {key: self.train(other, seed) for key, other in arm.needs.items()}
            if None in needed.values() or self.is_late():
                return None
            self.tell(f"Run: {name}, seed {seed}")
            with metered(folder / "cost.json") as spent:
                result = recipes.train(
                    arm.recipe,
                    preset,
                    seed=seed,
                    overrides={
                        **arm.settings,
                        **{k: str(p.resolve()) for k, p in needed.items() if p},
                    },
                    max_minutes=self.minutes_left,
                    verbose=self.verbose,
                    speed=self.speed,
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
        record = dict(
            arm=name,
            seed=seed,
            recipe=recipe,
            overrides=overrides,
            settings=recipes.default_settings(recipe) | overrides,
            cost=cost,
            scores=scores,
        )
        in_first_process(lambda: add_records(self.study, self.out, [record]))
        # That would also forget the active distribution.
        if active_spread().replicas == 1:
            keras.backend.clear_session()
        gc.collect()
