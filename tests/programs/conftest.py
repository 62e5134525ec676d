from functools import partial

import pytest

from keras_intraspeech.experience.gridcraft_programs import VOCABULARY
from keras_intraspeech.programs import parse


@pytest.fixture(scope="session")
def read():
    return partial(parse, vocabulary=VOCABULARY)
