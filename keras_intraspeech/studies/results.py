"""A study's results: one JSON file that several jobs can add to, and its plot."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock

from keras_intraspeech.files import replacing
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
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] > FORMAT_VERSION:
            raise _Unfit("was written by a newer keras-intraspeech. Upgrade to use it")
        if document["study"] != study.name:
            raise _Unfit(f"holds the study {document['study']!r}, not {study.name!r}")
        for record in document["runs"]:
            _check(study, record)
        return document["runs"]
    except _Unfit as error:
        raise ValueError(f"{path} {error}.") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is damaged, and no longer JSON: {error}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is no study's results.") from error


def add_records(study: Study, out: Path, records: Iterable[Record] = ()) -> dict[str, Any]:
    """Adds runs to `out`'s results and returns those. A run that is there already stays."""
    path = out / f"{study.name}.json"
    with FileLock(out / "runs" / f"{study.name}.lock"), _naming_what_is_missing():
        earlier = read_records(study, path) if path.exists() else []
        by_key = {(run["arm"], run["seed"]): run for run in [*records, *earlier]}
        order = list(study.arms)
        runs = sorted(by_key.values(), key=lambda run: (order.index(run["arm"]), run["seed"]))
        figures = _figures(runs)
        document = {
            "format_version": FORMAT_VERSION,
            "study": study.name,
            **({"quick": True} if study.quick else {}),
            "complete": all(run in by_key for run in study.runs()),
            **study.conclude(figures),
            "arms": figures,
            "runs": runs,
        }
        plot = path.with_suffix(".png")
        if runs and (len(runs) > len(earlier) or not plot.exists()):
            _plot(study, figures, plot)
            with replacing(path) as partial:
                partial.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    return document


@contextmanager
def _naming_what_is_missing() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"The study needs a score {error} that one of its arms lacks.") from error


class _Unfit(Exception):
    """The file is sound, but its runs cannot join these."""


def _check(study: Study, record: Record) -> None:
    name, scores = record["arm"], record["scores"]
    if not isinstance(record["seed"], int) or not scores:
        raise TypeError
    fmean(map(_value, scores.values()))
    if name not in study.arms:
        raise _Unfit(f"holds an arm {name!r} that this study lacks. Is only one of them --quick?")
    ours, theirs = planned_overrides(study, name), record["overrides"]
    for key in {**ours, **theirs}:
        if ours.get(key) != theirs.get(key):
            raise _Unfit(
                f"holds a run of {name} with {key}={theirs.get(key, 'the default')}, not "
                f"{ours.get(key, 'the default')}. Quick and full runs each need their own folder"
            )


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
        figure.savefig(partial, format="png", dpi=110)
