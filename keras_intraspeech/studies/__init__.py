"""Grids of trainings, one for each published figure. Importing this loads no Keras."""

import importlib
from collections.abc import Mapping
from typing import Any

from keras_intraspeech.checks import resolve
from keras_intraspeech.studies.design import Arm, Study, changed, shrunk
from keras_intraspeech.studies.runner import Progress, run_study

__all__ = ["STUDIES", "Arm", "Progress", "Study", "find_study", "run_study"]

STUDIES = ("labels", "new-word", "zero-shot", "babyai", "photos", "programs")
"""Each has a module whose `design()` returns its `Study`."""


def find_study(name: str, quick: bool = False, overrides: Mapping[str, Any] | None = None) -> Study:
    """Returns one of `STUDIES`.

    Args:
        name: Which.
        quick: Run the same code at a size that means nothing.
        overrides: Settings to change, as values or as text. "KEY" changes every arm whose recipe
            has that setting, and "ARM.KEY" changes one arm.
    """
    module = resolve(name, STUDIES, "study").replace("-", "_")
    study = importlib.import_module(f"{__name__}.{module}").design()
    return changed(shrunk(study) if quick else study, overrides or {})
