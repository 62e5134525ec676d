import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from keras_intraspeech import recipes
from keras_intraspeech.training import choose_speed

SCORES = {"pairs": {"value": 0.5, "low": 0.25, "high": 0.75, "count": 12}, "val": {"loss": 1.5}}


@pytest.fixture
def calls(monkeypatch):
    """Stands in for the recipes, which take hours, and records what they are asked."""
    made = []

    def train(name, out, **options):
        made.append((name, out, options))
        print("Epoch 1/1")
        finished = options["max_minutes"] is None
        return SimpleNamespace(finished=finished, preset=out / "preset", scores=SCORES)

    monkeypatch.setattr(recipes, "RECIPES", ("soup",), raising=False)
    monkeypatch.setattr(recipes, "train", train, raising=False)
    return made


def test_options_reach_the_recipe_and_its_progress_stays_off_stdout(run, calls):
    ran = run(
        "train", "soup", "--out", "a", "--seed", 3, "--set", "x=1", "--set", "y=b=c", "--json"
    )
    assert ran.json == {"finished": True, "preset": "a/preset", "scores": SCORES}
    assert "Epoch 1/1" in ran.err
    options = {"seed": 3, "overrides": {"x": "1", "y": "b=c"}, "max_minutes": None, "verbose": 2}
    assert calls == [("soup", Path("a"), options | {"speed": choose_speed()})]


@pytest.mark.parametrize("xla", [True, False])
def test_precision_and_xla_can_be_overruled(run, calls, xla):
    run("train", "soup", "--out", "a", "--precision", "BFloat16", "--xla" if xla else "--no-xla")
    assert calls[0][2]["speed"] == ("mixed_bfloat16", "mixed_bfloat16", xla)


def test_scores_are_printed_with_their_intervals(run, calls):
    lines = [" ".join(line.split()) for line in run("train", "soup", "--out", "a").out.splitlines()]
    assert lines[2:] == [
        "pairs 0.50 (0.25 to 0.75)",
        "val loss 1.5",
        "",
        "Saved the preset to a/preset",
    ]


def test_a_paused_run_says_how_to_resume(run, calls):
    paused = ["train", "soup", "--out", "a", "--max-minutes", 0.5]
    assert "same command" in run(*paused).out
    ran = run(*paused, "--json")
    assert ran.json["finished"] is False
    assert "same command" in ran.err


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "Choose from: captioner, soup"),
        (["suop", "--out", "a"], "Did you mean 'soup'"),
        (["soup"], "--out"),
        (["soup", "--out", "a", "--devices", "4"], "one, all, tpu, cpu:COUNT"),
        (["soup", "--out", "a", "--precision", "bfloat"], "Did you mean 'bfloat16'"),
        (["soup", "--out", "a", "--images", "b"], "--images is for `train captioner`"),
        (["soup", "--out", "a", "--set", "epochs"], "KEY=VALUE"),
        (["soup", "--out", "a", "--max-minutes", "nan"], "--max-minutes"),
        (["soup", "--out", "a", "--max-minutes", -1], "--max-minutes"),
    ],
)
def test_bad_input_trains_nothing(run, calls, arguments, cause):
    assert run("train", *arguments).refused(cause)
    assert calls == []


def test_each_real_recipe_lists_its_settings_and_refuses_others(run):
    assert "captioner_toyhouse" in recipes.RECIPES
    for name in recipes.RECIPES:
        assert list(run("train", name, "--settings", "--json").json) == list(
            recipes.default_settings(name)
        )
        assert run("train", name, "--out", "a", "--set", "absent=1").refused("absent")
    assert not Path("a").exists()


def test_a_killed_run_is_not_taken_for_an_architecture(run, zoo):
    shutil.copytree(zoo / "weightless", "a")
    assert run("export", "a", "--out", "b").refused("holds an architecture")
    Path("a/run").mkdir()
    Path("a/run/settings.json").write_text("{}")
    assert run("export", "a", "--out", "b").refused("no weights yet", "resumes")
