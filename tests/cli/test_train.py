import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from keras_intraspeech import recipes
from keras_intraspeech.studies import STUDIES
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
    assert calls == [("soup", Path("a"), options | {"speed": choose_speed(), "overwrite": False})]
    run("train", "soup", "--out", "a", "--overwrite")
    assert calls[1][2]["overwrite"] is True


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
        "The preset is in a/preset",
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


TEXTS = {"red": "un carré écarlate", "lime": "зелёный квадрат", "blue": "蓝色的方块"}


@pytest.fixture
def photos(tmp_path):
    """30 captioned images and 6 others, of three colours, and one that is broken."""
    (tmp_path / "photos").mkdir()
    rng, rows = np.random.default_rng(0), [("image", "caption")]
    for index, color in enumerate(list(TEXTS) * 12):
        image = Image.new("RGB", (16, 16), color)
        image.putpixel((0, 0), tuple(map(int, rng.integers(0, 256, 3))))
        image.save(tmp_path / "photos" / f"{index}.png")
        rows += [(f"{index}.png", TEXTS[color])] * (index < 30)
    (tmp_path / "photos" / "broken.png").write_bytes(b"not an image")
    with (tmp_path / "captions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return ["train", "captioner", "--captions", "captions.csv", "--images", "photos"]


def test_own_images_replace_no_model_unless_told_to(run, photos, zoo, monkeypatch):
    shutil.copytree(zoo / "captioner", "a")
    command = [*photos, "--tower", "resnet", "--out", "a"]
    assert run(*command).refused("Will not replace a,", "--overwrite")

    def fit_captioner(*arguments):
        raise ValueError("Training began.")

    monkeypatch.setattr("keras_intraspeech.recipes.photo_training.fit_captioner", fit_captioner)
    assert run(*command, "--overwrite").refused("Training began.")


def test_own_images_get_a_table_without_intervals_from_three_images(run, photos, monkeypatch):
    figures = dict(cider=0.5, bleu_4=0.25, rouge_l=0.75)
    counts = dict(train=27, validation=3, unlabeled=6, captions=27)
    scores = dict(nearest=figures, supervised=figures, kept="supervised", images=counts)
    result = SimpleNamespace(finished=True, preset=Path("a"), scores=scores)
    monkeypatch.setattr("keras_intraspeech.recipes.job.Job.run", lambda *_: result)
    printed = " ".join(run(*photos, "--tower", "resnet", "--out", "a").out.split())
    assert "Supervised (kept) 0.500 0.250 0.750 Training images: 27" in printed
    assert "interval" not in printed


@pytest.mark.slow
def test_own_images_are_trained_on(run, photos, hub_tower):
    small = dict(
        tower_side=32, hidden_dim=16, num_layers=1, steps=2, semi_supervised_steps=1, pool=24
    )
    changes = [f"--set={name}={value}" for name, value in small.items()]
    ran = run(*photos, "--tower", hub_tower.address, "--out", "a", *changes)
    assert "(kept)" in ran.out and "The preset is in a" in ran.out


def test_fine_tuning_lists_its_own_settings(run):
    asking = "train", "captioner", "--settings", "--json"
    tuning = run(*asking, "--preset", "captioner_toyhouse").json
    assert tuning["learning_rate"] < run(*asking).json["learning_rate"]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--tower", "dinov2"], "hf://owner/repo or resnet"),
        (["--tower", "resnet", "--preset", "captioner_toyhouse"], "a preset or a tower"),
        (["--preset", "prior_toyhouse"], "needs Captioner"),
        (["--preset", "captioner_toyhouse", "--set", "hidden_dim=8"], "leave out hidden_dim"),
        (["--set", "step=3"], "Did you mean 'steps'"),
        (["--unlabeled", "absent"], "absent"),
        (["--text-column", "words"], "words"),
        (["--out", "photos"], "not empty"),
    ],
)
def test_bad_images_or_settings_train_nothing(run, photos, arguments, cause):
    assert run(*photos, "--out", "a", *arguments).refused(cause)
    assert not Path("a").exists()


RESULTS = Path(__file__).parents[2] / "results"


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != "babyai")) for n in STUDIES]
)
def test_the_published_results_are_those_of_todays_study(run, name):
    published = RESULTS / f"{name}.json"
    merged = run("study", name, "--merge", published, "--max-minutes=0", "--json").json
    assert merged == json.loads(published.read_bytes())
    assert Path("study", f"{name}.png").exists()


def test_finished_runs_are_shown_and_not_repeated(run, tmp_path):
    shutil.copy(RESULTS / "babyai.json", tmp_path)
    ran = run("study", "babyai", "--out", tmp_path, "--arm", "speech", "--seed", 0)
    assert (ran.status, ran.err) == (0, "") and "PickupDist purple" in ran.out
    assert run("study", "babyai", "--out", tmp_path, "--quick").refused(
        "captions=2000, not 200", "new folder"
    )


def test_a_study_ends_with_the_conclusions_that_its_runs_allow(run):
    published = json.loads((RESULTS / "labels.json").read_bytes())
    kept = [each for each in published["runs"] if not each["arm"].startswith("plans")]
    Path("part.json").write_text(json.dumps(published | {"runs": kept}))
    shown = run("study", "labels", "--merge", "part.json", "--max-minutes=0").out
    rows = [line.split() for line in shown.splitlines()]
    low, high = published["label_efficiency_range"]
    assert ["label_efficiency", f"{published['label_efficiency']:.3f}"] in rows
    assert ["label_efficiency_range", f"{low:.3f}", "to", f"{high:.3f}"] in rows
    assert "label_efficiency_generative" not in shown


@pytest.mark.parametrize(
    "arguments, word",
    [
        ([], "babyai"),
        (["babyia"], "Did you mean 'babyai'"),
        (["babyai", "--arm", "speach"], "Did you mean 'speech'"),
        (["babyai", "--set", "step=3"], "Did you mean 'steps'"),
        (["babyai", "--set", "speech.steps=many"], "steps must be a whole number"),
        (["babyai", "--set", "steps=3", "--merge", RESULTS / "babyai.json"], "not 3"),
        (["babyai", "--seed", 10**6], "seed must lie"),
        (["babyai", "--merge", "absent.json"], "absent.json"),
        (["babyai", "--max-minutes", "nan"], "--max-minutes"),
    ],
)
def test_a_bad_study_writes_nothing(run, arguments, word):
    assert run("study", *arguments).refused(word)
    assert not Path("study").exists()
