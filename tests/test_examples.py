"""The examples at a small size, and the README's Python."""

import re
import runpy
import sys
from pathlib import Path

import pytest

import keras_intraspeech as kis

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "script, size, cls",
    [
        ("train_captioner.py", "--captions=16", "Captioner"),
        ("train_agent.py", "--episodes=4", "Agent"),
        ("own_world.py", "--episodes=4", "Agent"),
        ("extend.py", "--episodes=2", "Agent"),
    ],
)
def test_an_example_trains_and_saves_its_model(script, size, cls, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script, size, "--epochs=1", f"--out={tmp_path}"])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert getattr(kis, cls).from_preset(tmp_path).backbone.count_params() > 100_000


def test_the_readme_lifts_a_drum():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL):
        exec(block, names)
    assert (names["info"]["success"], names["info"]["target"]) == (True, "drum")
