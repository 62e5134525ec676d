"""Grids of trainings, one for each published figure. Importing this loads no Keras."""

import importlib

from keras_intraspeech.checks import resolve
from keras_intraspeech.studies.design import Arm, Study, shrunk
from keras_intraspeech.studies.runner import Progress, run_study

__all__ = ["STUDIES", "Arm", "Progress", "Study", "find_study", "run_study"]

STUDIES = ("labels", "new-word", "zero-shot", "babyai", "photos", "programs")
"""Each has a module whose `design()` returns its `Study`."""


def find_study(name: str, quick: bool = False) -> Study:
    """Returns one of `STUDIES`. A quick one runs the same code at a size that means nothing."""
    module = resolve(name, STUDIES, "study").replace("-", "_")
    study = importlib.import_module(f"{__name__}.{module}").design()
    return shrunk(study) if quick else study
