import json
import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from keras_intraspeech.data import read_image
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import captioned_frames, unlabeled_frames
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


@pytest.fixture
def lesson(run, mushroom):
    run("render", "--objects", mushroom, "--show", "mushroom", "--count", 4, "--out", "lesson")
    return Path("lesson")


def test_teach_replaces_a_model_only_when_told_to(run, lesson, zoo, monkeypatch):
    for stage in ("learn_to_see", "_learn_to_say"):
        monkeypatch.setattr(f"keras_intraspeech.workflows.teaching.{stage}", lambda *_: None)
    shutil.copytree(zoo / "agent", "mine")
    before, teach = contents("mine"), ["teach", lesson, "--out", "mine", "--steps", 1]
    assert run(*teach).refused("holds a model", "--preset mine --out NEW_FOLDER", "--overwrite")
    assert contents("mine") == before
    printed = run(*teach, "--unlabeled", lesson, "--overwrite").out
    assert "New word: mushroom" in printed and "evaluate ./mine --task lift" in printed
    assert "taught: mushroom" in Path("mine/README.md").read_text() and "--objects" not in printed
    tried = run("evaluate", "mine", "--task", "lift", "--target", "mushroom", "--episodes", 1)
    assert tried.status == 0


@pytest.mark.slow
def test_the_journey(run, lesson, mushroom):
    run("render", "--objects", mushroom, "--count", 5, "--no-captions", "--out", "frames")
    taught = run("teach", lesson, "--unlabeled", "frames", "--out", "mine", "--steps", 3, "--json")
    assert taught.json == {"words": ["mushroom"], "preset": "mine"}
    options = "--task", "lift", "--target", "mushroom", "--episodes", 2
    ran = run("evaluate", "mine", *options, "--json")
    assert len(ran.json["tasks"]["lift"]["episodes"]) == 2
    assert "never taught" not in ran.err
    Path("a.prog").write_text("if is_there[Mushroom]: lift(mushroom)")
    for preset in ("mine", "agent_toyhouse"):
        ran = run("run", "a.prog", "--preset", preset, "--objects", mushroom, "--json")
        assert ran.json["episodes"][0]["trace"][0]["text"] == "if is_there[mushroom]:"
        assert ("never taught the word 'mushroom'" in ran.err) == (preset != "mine")
    again = run("teach", lesson, "--preset", "mine", "--out", "again", "--steps", 1, "--json")
    assert again.json["words"] == ["mushroom"]


def test_bad_lessons_are_refused_before_training(run, lesson, zoo, monkeypatch):
    monkeypatch.setattr("keras_intraspeech.workflows.teaching.learn_to_see", None)

    def teach(folder, *options):
        return run("teach", folder, "--out", "mine", *options)

    Path("empty").mkdir()
    assert teach("empty").refused("empty")
    assert teach("absent").refused("absent")
    assert teach(lesson, "--unlabeled", "empty").refused("empty")
    assert teach(lesson, "--preset", zoo / "agent").refused("grounded")
    assert teach(lesson, "--word", "zorp").refused("zorp")
    assert run("teach", lesson, "--out", lesson).refused("not empty")
    assert teach(lesson, "--text-column", "Titel").refused("Titel")
    lost = min(lesson.glob("*.png"))
    lost.write_bytes(b"not a picture")
    assert teach(lesson).refused(lost.name)
    lost.unlink()
    assert teach(lesson).refused(lost.name)
    assert not Path("mine").exists()


def metadata(folder):
    return [json.loads(line) for line in Path(folder, "metadata.jsonl").read_text().splitlines()]


def test_frames_and_captions_come_from_training_houses(run):
    report = run("render", "--count", 6, "--out", "a/b", "--seed", 3, "--rooms", 2, "--json").json
    assert report == {"folder": "a/b", "frames": 6, "metadata": "a/b/metadata.jsonl"}
    frames = captioned_frames(ToyhouseEnv(rooms=2), world_seeds("train", "captions", 3)[2**23 :])
    for row, frame in zip(metadata("a/b"), islice(frames, 6), strict=True):
        assert row["text"] == frame.caption
        np.testing.assert_array_equal(read_image(Path("a/b", row["file_name"])), frame.image)
    assert len(list(Path("a/b").iterdir())) == 7


def test_each_shown_kind_gets_its_own_frames(run, mushroom):
    shown = ["--show", "mushroom", "--show", "Drum", "--show", "drum"]
    assert run("render", "--count", 3, "--out", "a", "--objects", mushroom, *shown).status == 0
    named = [{"mushroom", "drum"} & set(row["text"].split()) for row in metadata("a")]
    assert named == [{"mushroom"}] * 3 + [{"drum"}] * 3


def test_frames_without_captions_are_not_filtered(run):
    assert run("render", "--count", 12, "--out", ".", "--no-captions").status == 0
    frames = islice(unlabeled_frames(ToyhouseEnv(), world_seeds("train", "frames")[2**23 :]), 12)
    for path, frame in zip(sorted(Path().iterdir()), frames, strict=True):
        np.testing.assert_array_equal(read_image(path), frame.image)


def test_a_folder_in_use_is_left_alone(run):
    Path("metadata.jsonl").write_text("mine")
    assert run("render", "--count", 1, "--out", ".").refused("not empty")
    assert run("render", "--count", 1, "--out", "metadata.jsonl").refused("not a folder")
    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("metadata.jsonl", "mine")]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", [["--show", "drum"], ["--no-captions"], []])
def test_a_render_replaces_only_an_earlier_one_of_the_same_kind(run, kind):
    for count in (3, 2):
        assert run("render", "--out", "a", "--count", count, *kind).status == 0
    assert len(list(Path("a").glob("*.png"))) == 2
    rendered = contents("a")
    for other in (["--show", "duck"], [] if kind else ["--no-captions"]):
        assert run("render", "--out", "a", "--count", 2, *other).refused("another kind")
    assert contents("a") == rendered


@pytest.mark.parametrize(
    "name, change",
    [
        ("metadata.jsonl", lambda old: old.replace(b'"text": "', b'"text": "well, ', 1)),
        ("metadata.jsonl", lambda old: old.replace(b"}", b', "split": "test"}', 1)),
        ("000001.png", lambda old: old[:100]),
        ("notes.txt", lambda old: b"mine"),
    ],
)
def test_a_folder_that_somebody_has_changed_is_theirs(run, name, change):
    render = "render", "--count", 2, "--out", "a"
    run(*render)
    rendered = contents("a")
    Path("a", name).write_bytes(change(rendered.get(name)))
    changed = contents("a")
    assert run(*render).refused("Will not replace a,", "--overwrite")
    assert contents("a") == changed
    assert run(*render, "--overwrite").status == 0
    assert contents("a") == changed | rendered


def test_a_toy_too_small_to_see_ends_the_search_and_costs_no_frame(run):
    run("render", "--count", 1, "--out", "a")
    before = contents("a")
    part = {"shape": "box", "center": [0, 0.1, 0], "size": [0.01] * 3, "color": "main"}
    Path("toys.json").write_text(json.dumps([{"name": "speck", "parts": [part]}]))
    shown = ["--objects", "toys.json", "--show", "drum", "--show", "speck"]
    assert run("render", "--count", 1, "--out", "a", "--overwrite", *shown).refused(
        "'speck'", "larger"
    )
    assert contents("a") == before


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--count", 0], "1 to 1,000,000"),
        (["--count", 600_000, "--show", "drum", "--show", "ball"], "1,200,000"),
        (["--show", "drun"], "Did you mean 'drum'"),
        (["--show", "drum", "--no-captions"], "never chosen"),
        (["--objects", "absent.json"], "absent.json"),
        (["--seed", 10**9], "seed"),
        (["--out", ""], "empty"),
    ],
)
def test_bad_input_writes_nothing(run, arguments, cause):
    assert run("render", "--count", 1, "--out", "a", *arguments).refused(cause)
    assert list(Path().iterdir()) == []
