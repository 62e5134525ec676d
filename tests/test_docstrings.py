"""Every example in a docstring runs, with a few names ready for it."""

import doctest
import functools
from importlib import import_module
from pathlib import Path

import gymnasium
import keras
import numpy as np
import pytest

import keras_intraspeech as kis
import keras_intraspeech.worlds
from keras_intraspeech.experience.frames import captioned_frames, stack

ROOT = Path(__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "keras_intraspeech").rglob("*.py"))
    if ">>>" in path.read_text()
]
TRAINS = ("keras_intraspeech.training.", "keras_intraspeech.workflows.")


@functools.cache
def ready():
    env = gymnasium.make("intraspeech/Toyhouse-v0").unwrapped
    images, captions = stack(captioned_frames(env, kis.experience.world_seeds("validation")), 16)
    names = dict(images=images[:8], captions=captions[:8], unlabeled=images[8:])
    return dict(kis=kis, np=np, keras=keras, gymnasium=gymnasium, **names)


@pytest.mark.parametrize(
    "name", [pytest.param(m, marks=[pytest.mark.slow] * m.startswith(TRAINS)) for m in MODULES]
)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(import_module(name), extraglobs=ready(), optionflags=doctest.ELLIPSIS)
    assert result.attempted and not result.failed
