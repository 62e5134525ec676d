import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.recipes import photo_training
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.photo_settings import score_table
from keras_intraspeech.recipes.photo_training import Stages
from keras_intraspeech.training.speech.picking import Picker
from tests import tiny

TEXTS = {"red": "un carré écarlate", "lime": "зелёный квадрат", "blue": "蓝色的方块"}
RATES = dict(batch_size=16, learning_rate=0.02, weight_decay=0.01, semi_supervised_steps=4)
SMALL = RATES | dict(hidden_dim=16, num_layers=1, pool=24, tower_side=32, steps=200)


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    """30 captioned images and 6 others, of three colours, and one that is broken."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    rng = np.random.default_rng(0)
    for index, color in enumerate(list(TEXTS) * 12):
        image = Image.new("RGB", (16, 16), color)
        image.putpixel((0, 0), tuple(map(int, rng.integers(0, 256, 3))))
        image.save(f"photos/{index}.png")
    Path("photos/broken.png").write_bytes(b"not an image")
    write_captions([*TEXTS.values()] * 10)


@pytest.fixture
def untrained(monkeypatch):
    """Leaves out the training and the baseline, and notes each stage's rate."""
    rates = {}
    monkeypatch.setattr(Job, "fit", lambda _, stage, *rest: rates.update({stage: rest[3]}))
    monkeypatch.setattr(photo_training, "nearest_captions", lambda *given: [""] * len(given[-1]))
    return rates


@pytest.fixture
def mute(untrained, monkeypatch):
    """Leaves out the captioning too. A run with `max_minutes=0` pauses before its first stage."""
    supervised = Stages.supervised
    monkeypatch.setattr(
        Stages, "supervised", lambda own: own.job.pause_if_late() or supervised(own)
    )
    monkeypatch.setattr(kis.Captioner, "generate", lambda _, images: [""] * len(images))
    return untrained


def write_captions(texts, splits=("",) * 30):
    rows = [(f"{i}.png", *row) for i, row in enumerate(zip(texts, splits, strict=True))]
    with open("captions.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "caption", "split"), *rows])


def train(out="a", warned=None, **options):
    warn = ([] if warned is None else warned).append
    return kis.train_captioner("captions.csv", "photos", out, verbose=0, warn=warn, **options)


def said(preset):
    return kis.Captioner.from_preset(preset).generate([f"photos/{i}.png" for i in (33, 34, 35)])


def test_a_tower_captioner_learns_any_script_resumes_and_keeps_the_better_stage(
    hub_tower, monkeypatch
):
    picks, pick = [], Picker.pick

    def nonsense(self, images, count):
        picks.append(pick(self, images, count))
        return [["un"] * 9 + ["x y z " * 20]] * len(images)

    monkeypatch.setattr(Picker, "pick", nonsense)
    options = dict(tower=hub_tower.address, overrides=SMALL | dict(semi_supervised_steps=60))
    assert not train(max_minutes=0, **options).finished
    Path("a/run/picked-0.json").write_text('[["a re')
    scores = train(warned=(warned := []), **options).scores
    assert sorted(best for best, *_ in picks[0][:6]) == sorted([*TEXTS.values()] * 2)
    assert len(json.loads(Path("a/run/picked-0.json").read_text())) == 6 + 27
    assert "broken.png" in str(warned) and "only 3 to validate on" in str(warned)
    assert scores["images"] == dict(train=27, validation=3, unlabeled=6, captions=27)
    assert scores["nearest"]["rouge_l"] == scores["supervised"]["rouge_l"] == 1
    assert scores["semi_supervised"]["rouge_l"] < 1 and scores["kept"] == "supervised"
    assert said("a") == list(TEXTS.values())
    assert Path("a/model.weights.h5").stat().st_size < 100_000
    card = Path("a/README.md").read_text()
    assert f"base_model: {hub_tower.address[5:]}" in card
    assert "license:" not in card and "It took " in card
    assert "interval" not in card and "cider_low" not in scores["supervised"]
    assert train(**options).scores == scores

    Image.new("RGB", (16, 16), "white").save("photos/0.png")
    with pytest.raises(ValueError, match=r"images and captions.*new folder"):
        train(**options)


@pytest.mark.parametrize("trunk", ["tower", pytest.param("resnet", marks=pytest.mark.slow)])
def test_a_preset_learns_the_new_words(monkeypatch, hub_tower, trunk):
    if trunk == "tower":
        monkeypatch.setattr(Stages, "semi_supervised", lambda *_: None)
    start = tiny.model("Captioner", **dict(tower=hub_tower) if trunk == "tower" else {})
    start.save_to_preset("start")
    scores = train(preset="start", overrides=RATES | dict(steps=150)).scores
    assert scores["start"]["rouge_l"] < scores[scores["kept"]]["rouge_l"]
    assert said("a") == list(TEXTS.values())
    assert kis.Captioner.from_preset("a").preprocessor.tokenizer.count("écarlate") == 1


def test_a_model_that_is_worse_than_its_start_is_not_kept(untrained, monkeypatch):
    def forget(stages):
        backbone = stages.captioner.backbone
        backbone.set_weights([0 * weight for weight in backbone.get_weights()])

    monkeypatch.setattr(Stages, "supervised", forget)
    (start := tiny.model("Captioner")).save_to_preset("start")
    texts = start.generate([f"photos/{index}.png" for index in range(30)])
    write_captions(texts, ["train"] * 10 + ["validation"] * 20)
    scores = train(preset="start", warned=(warned := [])).scores
    assert scores["kept"] == "start" and "saved unchanged" in str(warned)
    assert not tiny.changed(start.get_weights(), kis.Captioner.from_preset("a").get_weights())
    header, rows = score_table(scores, "start")
    assert "95% interval" in header[1] and rows[1][0] == "Starting preset (kept)"
    assert " to " in rows[1][1]


def test_fine_tuning_is_gentle_but_a_run_of_version_1_resumes_as_it_began(mute):
    tiny.model("Captioner").save_to_preset("start")
    train(preset="start")
    assert set(mute.values()) == {2e-4}
    assert not train("b", preset="start", overrides={"learning_rate": 3e-3}, max_minutes=0).finished
    path = Path("b/run/settings.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 1}))
    assert train("b", preset="start").finished and mute["supervised"] == 3e-3


def test_a_preset_is_trained_in_place_only_on_request(mute):
    tiny.model("Captioner").save_to_preset("a")
    before = Path("a/model.weights.h5").read_bytes()
    with pytest.raises(ValueError, match="--overwrite"):
        train(preset="a")
    assert not train(preset="a", overwrite=True, max_minutes=0).finished
    assert Path("a/model.weights.h5").read_bytes() == before


def test_the_images_of_a_test_file_beside_the_captions_are_not_taken_for_unlabeled(mute):
    Path("train.csv").write_text("image,caption\n" + "".join(f"{i}.png,a\n" for i in range(30)))
    Path("test.csv").write_text("image,caption\n30.png,a\n")
    small = dict(tower="resnet", overrides=dict(hidden_dim=8, num_layers=1), verbose=0)
    result = kis.train_captioner("train.csv", "photos", "a", **small)
    assert result.scores["images"]["unlabeled"] == 5
