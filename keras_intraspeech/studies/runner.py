"""Running a study, and its results: one JSON file that several jobs can add to, and a plot."""

import gc
import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock
from PIL import Image

from keras_intraspeech import recipes
from keras_intraspeech.checks import check_unchanged, resolve
from keras_intraspeech.distribution.spread import (
    FolderInUse,
    active_spread,
    claimed,
    in_any_process,
    in_first_process,
)
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.files import check_folder, check_output, replacing
from keras_intraspeech.recipes.settings import metered, read_record, write_record
from keras_intraspeech.studies.design import CAVEAT, Figures, Study

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed

FORMAT_VERSION = 1
MAX_BYTES = 64 * 2**20

Record = dict[str, Any]
"""One finished run: its `arm`, `seed`, `recipe`, `overrides`, `settings`, `cost` and `scores`."""


def planned_overrides(study: Study, name: str) -> dict[str, Any]:
    """Returns an arm's settings as they are recorded. Another arm's preset goes by its name."""
    arm = study.arms[name]
    return {**arm.settings, **{key: f"arm:{other}" for key, other in arm.needs.items()}}


def read_records(study: Study, path: Path) -> list[Record]:
    """Returns the runs in a results file, or raises if they are not of this very study."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over {MAX_BYTES >> 20} MB, so it is no study's results.")
    document = read_record(path, None, _is_sound, "Or else it is no study's results")
    if document["format_version"] > FORMAT_VERSION:
        raise ValueError(f"{path} was written by a newer keras-intraspeech. Upgrade to use it.")
    if document["study"] != study.name:
        raise ValueError(f"{path} holds the study {document['study']!r}, not {study.name!r}.")
    for run in document["runs"]:
        if (name := run["arm"]) not in study.arms:
            raise ValueError(f"{path} holds an arm {name!r} that this study lacks.")
        ours = dict.fromkeys(run["overrides"], "the default") | planned_overrides(study, name)
        quick = " (Is only one of them --quick?)" * (document.get("quick", False) != study.quick)
        try:
            check_unchanged(f"{path}, in the arm {name},", run["settings"] | run["overrides"], ours)
        except ValueError as error:
            raise ValueError(f"{error}{quick}") from None
    return document["runs"]


def add_records(
    study: Study, out: Path, records: Iterable[Record] = (), overwrite: bool = False
) -> dict[str, Any]:
    """Adds runs to `out`'s results and returns those. A run that is there already stays.

    With `overwrite`, files that are not this study's are replaced once there is a run to record.
    """
    path, plot = out / f"{study.name}.json", out / f"{study.name}.png"
    with FileLock(out / "runs" / f"{study.name}.lock"):
        earlier: list[Record] = []
        with suppress(*[ValueError] * overwrite):
            earlier = read_records(study, path) if path.exists() else []
        is_own_plot = _is_plot(study, plot, bool(earlier))
        check_output(plot, lambda _: is_own_plot, overwrite, advice="Choose another folder")
        by_key = {(run["arm"], run["seed"]): run for run in [*records, *earlier]}
        order = list(study.arms)
        runs = sorted(by_key.values(), key=lambda run: (order.index(run["arm"]), run["seed"]))
        figures = _figures(runs)
        try:
            document = {
                "format_version": FORMAT_VERSION,
                "study": study.name,
                **({"quick": True} if study.quick else {}),
                "complete": all(run in by_key for run in study.runs()),
                **study.conclude(figures),
                "arms": figures,
                "runs": runs,
            }
            if runs and (len(runs) > len(earlier) or not is_own_plot):
                _plot(study, figures, plot)
                write_record(path, document)
        except KeyError as error:
            raise ValueError(f"The study needs a score {error} that an arm lacks.") from error
    return document


def _is_sound(document: Any) -> bool:
    def is_run(run: Record) -> bool:
        kinds = dict(arm=str, seed=int, overrides=dict, settings=dict)
        fmean(map(_value, run["scores"].values()))
        return all(isinstance(run[key], kind) for key, kind in kinds.items())

    if document["format_version"] > FORMAT_VERSION:
        return True
    return isinstance(document["study"], str) and all(map(is_run, document["runs"]))


def _is_plot(study: Study, path: Path, has_results: bool) -> bool:
    """The first release's plots have no title, and are known by the results beside them."""
    with suppress(OSError), Image.open(path) as image:
        is_drawn = image.info.get("Software", "").startswith("Matplotlib")
        return image.info.get("Title") == f"Study {study.name}" or (is_drawn and has_results)
    return False


def _value(score: Any) -> float:
    return score["value"] if isinstance(score, dict) else score


def _figures(runs: list[Record]) -> Figures:
    values: dict[str, dict[str, list[float]]] = {}
    for run in runs:
        for name, score in run["scores"].items():
            values.setdefault(run["arm"], {}).setdefault(name, []).append(_value(score))
    return {
        arm: {
            name: {"mean": fmean(each), "low": min(each), "high": max(each), "values": each}
            for name, each in figures.items()
        }
        for arm, figures in values.items()
    }


def _plot(study: Study, figures: Figures, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    study.draw(figure, figures)
    if study.quick:
        figure.suptitle(CAVEAT, color="C3")
    with replacing(path) as partial:
        figure.savefig(partial, format="png", dpi=110, metadata={"Title": f"Study {study.name}"})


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
