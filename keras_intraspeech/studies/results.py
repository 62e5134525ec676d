"""A study's results: one JSON file that several jobs can add to, and its plot."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock
from PIL import Image

from keras_intraspeech.checks import check_unchanged
from keras_intraspeech.files import check_output, replacing
from keras_intraspeech.recipes.records import read_record, write_record
from keras_intraspeech.studies.design import CAVEAT, Figures, Study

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
