from pathlib import Path

import pytest

import keras_intraspeech as kis


@pytest.fixture
def lesson(run, mushroom):
    run("render", "--objects", mushroom, "--show", "mushroom", "--count", 4, "--out", "lesson")
    return Path("lesson")


def test_the_journey(run, lesson, mushroom):
    run("render", "--objects", mushroom, "--count", 5, "--no-captions", "--out", "frames")
    taught = run("teach", lesson, "--unlabeled", "frames", "--out", "mine", "--steps", 3, "--json")
    assert taught.json == {"words": ["mushroom"], "preset": "mine"}
    options = "--objects", mushroom, "--task", "lift", "--target", "mushroom", "--episodes", 2
    ran = run("evaluate", "mine", *options, "--json")
    assert len(ran.json["tasks"]["lift"]["episodes"]) == 2
    assert "never taught" not in ran.err
    Path("a.prog").write_text("if is_there[Mushroom]: lift(mushroom)")
    for preset in ("mine", "agent_toyhouse"):
        ran = run("run", "a.prog", "--preset", preset, "--objects", mushroom, "--json")
        assert ran.json["episodes"][0]["trace"][0]["text"] == "if is_there[mushroom]:"
        assert ("never taught the word 'mushroom'" in ran.err) == (preset != "mine")
    assert run("teach", lesson, "--preset", "mine", "--out", "again").refused("no new word")


def test_bad_lessons_are_refused_before_training(run, lesson, zoo, monkeypatch):
    monkeypatch.setattr(kis.training.Trainer, "fit_batches", None)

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
