import json
import shutil
from pathlib import Path

import pytest

from keras_intraspeech.studies import STUDIES

RESULTS = Path(__file__).parents[2] / "results"


@pytest.mark.parametrize("name", STUDIES)
def test_the_published_results_are_those_of_todays_study(run, name):
    published = RESULTS / f"{name}.json"
    merged = run("study", name, "--merge", published, "--max-minutes=0", "--json").json
    assert merged == json.loads(published.read_bytes())
    assert Path("study", f"{name}.png").exists()


def test_finished_runs_are_shown_and_not_repeated(run, tmp_path):
    shutil.copy(RESULTS / "babyai.json", tmp_path)
    ran = run("study", "babyai", "--out", tmp_path, "--arm", "speech", "--seed", 0)
    assert (ran.status, ran.err) == (0, "") and "PickupDist purple" in ran.out
    assert run("study", "babyai", "--out", tmp_path, "--quick").refused("own folder")


def test_a_study_ends_with_the_conclusions_that_its_runs_allow(run):
    published = json.loads((RESULTS / "labels.json").read_bytes())
    kept = [each for each in published["runs"] if not each["arm"].startswith("generative")]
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
        (["babyai", "--seed", 10**6], "seed must lie"),
        (["babyai", "--merge", "absent.json"], "absent.json"),
        (["babyai", "--max-minutes", "nan"], "--max-minutes"),
    ],
)
def test_bad_input(run, arguments, word):
    assert run("study", *arguments).refused(word)
    assert not Path("study").exists()
