"""The examples at a small size, the README's Python, and the manual's links."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.experience.frames import FrameFolder
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
from tests import tiny

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "script, size, cls",
    [
        pytest.param("train_captioner.py", "--captions=16", "Captioner", marks=pytest.mark.slow),
        pytest.param("train_agent.py", "--episodes=4", "Agent", marks=pytest.mark.slow),
        pytest.param("extend.py", "--episodes=2", "Agent", marks=pytest.mark.slow),
    ],
)
def test_an_example_trains_and_saves_its_model(script, size, cls, tmp_path, monkeypatch):
    run_example(monkeypatch, script, size, "--epochs=1", "--out", tmp_path)
    assert getattr(kis, cls).from_preset(tmp_path).backbone.count_params() > 100_000


def test_the_example_of_another_world_teaches_two_colours(tmp_path, monkeypatch):
    run_example(monkeypatch, "own_world.py", "--episodes=32", "--steps=1", "--out", tmp_path)
    assert {"purple", "yellow", "red", "key"} < set(kis.Agent.from_preset(tmp_path).names)


def run_readme(word, **names):
    """Runs the README's one block of Python that holds `word`, and returns its variables."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if word in block)
    exec(block, names)
    return names


def test_the_readme_lifts_a_drum():
    assert run_readme("drum")["result"].value >= 0.9


def test_the_readme_fits_a_captioner():
    (images, captions), (frames, _) = tiny.pictures(8), tiny.pictures(8, seed=1)
    captioner = run_readme(".fit(", images=images, captions=captions, frames=frames)["captioner"]
    assert (captioner.score(images, captions) > captioner.score(images, ["zebra"] * 8)).all()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


def run_example(monkeypatch, script, *arguments):
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")


@pytest.mark.slow
def test_the_teaching_example_adds_a_word(tmp_path, monkeypatch):
    sizes = "--captions=4", "--steps=3", "--episodes=1"
    run_example(monkeypatch, "teach_word.py", *sizes, "--out", tmp_path)
    assert "mushroom" in kis.Agent.from_preset(tmp_path).names


@pytest.mark.slow
def test_the_example_for_own_images_captions_them(tmp_path, monkeypatch, capsys):
    FrameFolder(ToyhouseEnv(), images := tmp_path / "images", 24).write()
    options = "--tower=resnet", "--steps=1", "--out", tmp_path / "out"
    run_example(monkeypatch, "own_images.py", images / "metadata.jsonl", images, *options)
    assert "000004.png |" in capsys.readouterr().out


@pytest.mark.slow
def test_the_tpu_example_runs_on_the_processor(tmp_path, monkeypatch):
    sizes = "--captions=2", "--batch-size=2", "--unlabeled-batch-size=2", "--steps=1", "--epochs=1"
    run_example(monkeypatch, "tpu.py", *sizes, "--devices=one", "--out", tmp_path / "out")
    assert kis.Captioner.from_preset(tmp_path / "out").backbone.count_params() > 5_000_000


@pytest.mark.slow
def test_the_notebook_teaches_its_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads((ROOT / "examples" / "teach_word.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code" and not (code := "".join(cell["source"])).startswith("%"):
            exec(code, names)
            names.update(CAPTIONS=4, STEPS=3, EPISODES=1)
    assert "mushroom" in kis.Agent.from_preset("my_agent").names


@pytest.mark.parametrize(
    ("script", "option", "name"),
    [
        ("run_program.py", ["--out"], "a.gif"),
        pytest.param("redraw.py", [], "a.png", marks=pytest.mark.slow),
    ],
)
def test_an_example_writes_its_picture(script, option, name, tmp_path, monkeypatch):
    run_example(monkeypatch, script, *option, tmp_path / name)
    assert Image.open(tmp_path / name).width >= 900
