"""The runner, around a stand-in recipe that trains nothing."""

import json
import shutil
from dataclasses import replace

import pytest
from filelock import FileLock
from PIL import Image

from keras_intraspeech import recipes
from keras_intraspeech.studies import STUDIES, Arm, Study, find_study, run_study
from keras_intraspeech.studies.design import shrunk
from keras_intraspeech.studies.plots import bars

STUDY = Study(
    "trial",
    {
        "base": Arm("captioner_toyhouse", {"captions": 10}),
        "more": Arm("captioner_toyhouse", {"captions": 20}, needs={"start_from": "base"}),
    },
    lambda figure, figures: bars(figure.subplots(), figures, {"x": "x"}, {"base": "", "more": ""}),
    seeds=(0, 1),
    conclude=lambda figures: {"arms_run": len(figures)},
)


@pytest.fixture
def calls(monkeypatch):
    made = []

    def train(name, out, *, seed, overrides, **_):
        made.append((overrides["captions"], seed))
        out.mkdir(exist_ok=True)
        (out / "seed").write_text(str(seed))
        if "start_from" in overrides:
            assert (out / overrides["start_from"] / "seed").read_text() == str(seed)
        return recipes.Result(True, out, {"x": {"value": overrides["captions"] + seed}})

    monkeypatch.setattr(recipes, "train", train)
    # With Keras loaded, each collection takes longer than the rest of a run.
    monkeypatch.setattr("gc.collect", lambda: 0)
    return made


def run(out, study=STUDY, **options):
    return run_study(study, out, verbose=0, **options)


def test_every_run_is_recorded_once(calls, tmp_path):
    results, remaining = run(tmp_path)
    assert run(tmp_path) == (results, remaining) and not remaining
    assert calls == [(10, 0), (20, 0), (10, 1), (20, 1)]
    assert results == json.loads((tmp_path / "trial.json").read_text())
    assert (results["complete"], results["arms_run"]) == (True, 2)
    assert results["arms"]["more"]["x"] == dict(mean=20.5, low=20, high=21, values=[20, 21])
    settings = results["runs"][-1]["settings"]
    assert (settings["start_from"], settings["batch_size"]) == ("arm:base", 32)
    assert Image.open(tmp_path / "trial.png").format == "PNG"


def test_an_interrupted_run_is_taken_up_again_with_its_cost(calls, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(recipes, "train", lambda _, out, **__: recipes.Result(False, out, {}))
        assert len(run(tmp_path).remaining) == 4
    (tmp_path / "runs/trial/base/0/cost.json").write_text('{"seconds": 500}')
    runs = run(tmp_path).results["runs"]
    assert [record["cost"]["seconds"] >= 500 for record in runs] == [True, False, False, False]


def test_a_needed_preset_that_is_gone_is_remade(calls, tmp_path):
    first = run(tmp_path, arms=["base"], seeds=[1]).results["runs"]
    shutil.rmtree(tmp_path / "runs")
    results = run(tmp_path, arms=["More"], seeds=[1]).results
    assert calls == [(10, 1), (10, 1), (20, 1)]
    assert results["runs"][:1] == first and not results["complete"]


def test_separate_jobs_merge(calls, tmp_path):
    for seed in (0, 1):
        run(tmp_path / str(seed), seeds=[seed])
    results = run(tmp_path / "0", merge=[tmp_path / "1" / "trial.json"]).results
    assert results["complete"] and len(calls) == 4


def test_a_run_that_another_job_holds_is_passed_over(calls, tmp_path):
    with FileLock(tmp_path / "runs/trial/base/0/lock"):
        assert run(tmp_path).remaining == [("base", 0), ("more", 0)]
    assert calls == [(10, 1), (20, 1)]


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda text: text[:-9], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"value": 10', '"value": "ten"'), "damaged"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "newer"),
        (lambda text: text.replace('"trial"', '"labels"'), "holds the study 'labels'"),
        (lambda text: text.replace('"captions": 10', '"captions": 5'), "captions=5, not 10"),
    ],
)
def test_results_that_do_not_fit_are_refused_and_kept(calls, tmp_path, change, message):
    run(tmp_path, arms=["base"], seeds=[0])
    path = tmp_path / "trial.json"
    path.write_text(text := change(path.read_text()))
    with pytest.raises(ValueError, match=message):
        run(tmp_path)
    assert path.read_text() == text and len(calls) == 1


@pytest.mark.parametrize("name", ["trial.png", "trial.json"])
def test_a_file_of_the_users_is_replaced_only_on_request(calls, tmp_path, name):
    Image.new("RGB", (4, 4)).save(path := tmp_path / name, "PNG")
    before = path.read_bytes()
    with pytest.raises(ValueError, match=name):
        run(tmp_path)
    run(tmp_path, overwrite=True, max_minutes=0)
    assert path.read_bytes() == before and not calls
    assert run(tmp_path, overwrite=True) == run(tmp_path, overwrite=True) == run(tmp_path)
    assert path.read_bytes() != before and len(calls) == 4


def test_a_damaged_cost_is_named(calls, tmp_path):
    (folder := tmp_path / "runs/trial/base/0").mkdir(parents=True)
    (folder / "cost.json").write_text('{"sec')
    with pytest.raises(ValueError, match=r"cost\.json is damaged"):
        run(tmp_path)


def test_a_run_without_a_needed_score_is_not_merged(calls, tmp_path):
    run(tmp_path / "theirs", arms=["base"], seeds=[0])
    path = tmp_path / "theirs" / "trial.json"
    path.write_text(path.read_text().replace('"x"', '"y"'))
    with pytest.raises(ValueError, match="needs a score 'x'"):
        run(tmp_path, merge=[path])
    assert not (tmp_path / "trial.json").exists()


def test_quick_results_say_so(calls, tmp_path):
    assert run(tmp_path / "quick", shrunk(STUDY)).results["quick"] is True
    assert "quick" not in run(tmp_path / "full").results


def test_quick_runs_do_not_pass_for_full_ones(calls, tmp_path):
    run(tmp_path)
    with pytest.raises(ValueError, match="captions=10, not the default"):
        run(tmp_path, replace(STUDY, arms={**STUDY.arms, "base": Arm("captioner_toyhouse")}))


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("name", STUDIES)
def test_each_arm_has_settings_that_its_recipe_takes(name, quick):
    study = find_study(name, quick)
    for arm in study.arms.values():
        assert {*arm.settings, *arm.needs} <= {*recipes.default_settings(arm.recipe)}
        assert {*arm.needs.values()} <= {*study.arms}
