import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

from keras_intraspeech.recipes import default_settings
from keras_intraspeech.recipes.settings import check_counted, check_unfamiliar
from keras_intraspeech.studies import STUDIES, find_study
from keras_intraspeech.studies.labels import labels_needed
from keras_intraspeech.studies.runner import planned_overrides, read_records


class Cells(dict):
    """An arm that has the same value for every figure that it is not given."""

    def __init__(self, value, **others):
        super().__init__({name.replace("__", " "): cell(x) for name, x in others.items()})
        self.value = value

    def __missing__(self, name):
        return cell(self.value)


def cell(value):
    return {"mean": value, "low": value - 0.01, "high": value + 0.01}


@pytest.mark.parametrize(
    "precision, count", [(0.1, 100), (0.6, 200), (0.7, 400), (0.8, 1200), (0.99, 3600)]
)
def test_labels_are_read_off_a_log_scale_and_never_beyond_it(precision, count):
    assert labels_needed({3600: 0.9, 100: 0.5, 400: 0.7}, precision) == pytest.approx(count)


def test_label_efficiency_is_the_saving_at_2000_captions():
    conclude = find_study("labels").conclude
    figures = {"supervised-2000": Cells(0.7), "supervised-6000": Cells(0.9)}
    assert conclude(figures)["label_efficiency"] is None
    savings = conclude(figures | {"ours-2000": Cells(0.9), "words-2000": Cells(0.8)})
    assert savings["label_efficiency"] == pytest.approx(3**0.5)
    assert savings["label_efficiency_additions"]["supervised"] == pytest.approx(3)


def test_the_saving_on_the_papers_terms_is_read_off_its_own_curve():
    figures = {"supervised-6000": Cells(0.9), "plain-contrastive-6000": Cells(0.5)}
    figures |= {"plain-supervised-6000": Cells(0.4), "plain-supervised-18000": Cells(0.6)}
    assert find_study("labels").conclude(figures)["label_efficiency_plain"] == pytest.approx(3**0.5)
    figures["plain-contrastive-6000"] = Cells(0.3)
    assert find_study("labels").conclude(figures)["label_efficiency_plain"] is None


def test_label_efficiency_is_given_for_the_seeds_range_and_for_each_figure():
    figures = {"supervised-2000": Cells(0.7), "supervised-20000": Cells(0.9)}
    savings = find_study("labels").conclude(figures | {"words-2000": Cells(0.8, cider=0.75)})
    assert savings["label_efficiency_range"] == pytest.approx([10**0.45, 10**0.55])
    assert savings["label_efficiency_by_figure"]["cider"] == pytest.approx(10**0.25)


@pytest.mark.parametrize("name", ["labels", "new-word"])
def test_a_control_differs_from_ours_only_in_its_frames(name):
    arms = find_study(name).arms
    controls = [arm for arm in arms if "control-" in arm]
    assert controls
    for control in controls:
        name = control.replace("-control", "").replace("control", "ours")
        if name in arms:
            assert arms[control].settings == arms[name].settings | {"unlabeled_from": "captioned"}
            assert arms[control].needs == arms[name].needs


@pytest.mark.parametrize("name", ["labels", "new-word", "zero-shot"])
def test_every_arm_may_start_from_the_arm_that_it_needs(name, tmp_path):
    arms = find_study(name).arms
    settings = {key: default_settings(arm.recipe) | arm.settings for key, arm in arms.items()}
    for key, values in settings.items():
        (tmp_path / key / "run").mkdir(parents=True)
        (tmp_path / key / "run/settings.json").write_text(json.dumps(values))
    later = {key: arm.needs["start_from"] for key, arm in arms.items() if "start_from" in arm.needs}
    assert later
    for key, start in later.items():
        ours = SimpleNamespace(**settings[key] | {"start_from": str(tmp_path / start)})
        check_unfamiliar(ours, "start_from")
        check_counted(ours, "start_from")
        with pytest.raises(ValueError, match="was trained with floors=tidy"):
            check_counted(SimpleNamespace(**vars(ours) | {"floors": "cluttered"}), "start_from")
        ours.captions -= 1
        with pytest.raises(ValueError, match="was trained with captions="):
            check_counted(ours, "start_from")


def test_a_setting_changes_in_every_arm_that_has_it_or_in_one():
    arms = find_study("labels", overrides={"reinforce.kl_weight": "2", "kl_weight": "0.05"}).arms
    assert arms["generative-2000"].settings["kl_weight"] == 0.05
    assert arms["reinforce"].settings["kl_weight"] == 2
    assert arms["codes"] == find_study("labels").arms["codes"]


def test_the_share_of_demonstrations_counts_only_held_out_toys():
    figures = {
        "cm": Cells(0.4, lift__known=1, lift__drum=0.8),
        "d": Cells(0.8),
        "grounded": Cells(1),
    }
    shares = find_study("zero-shot").conclude(figures)["share_of_demonstrated"]
    assert shares == {"paper": pytest.approx(0.5 / 0.8)}


@pytest.mark.parametrize("name", STUDIES)
def test_a_plot_draws_whichever_arms_have_run(name):
    study, marks = find_study(name), []
    for arms in (list(study.arms)[:1], study.arms):
        study.draw(figure := Figure(), dict.fromkeys(arms, Cells(0.5)))
        marks.append(
            sum(len(a.patches) + sum(len(x.get_xdata()) for x in a.lines) for a in figure.axes)
        )
    assert marks[0] < marks[1]


@pytest.mark.parametrize("name", STUDIES)
def test_each_arm_comes_to_the_settings_of_its_published_runs(name):
    study = find_study(name)
    runs = read_records(study, Path(__file__).parents[2] / "results" / f"{name}.json")
    assert {run["arm"] for run in runs} == set(study.arms)
    for run in runs:
        ours = default_settings(run["recipe"]) | planned_overrides(study, run["arm"])
        assert {key: ours[key] for key in run["settings"]} == run["settings"]
