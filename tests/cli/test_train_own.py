import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.training.picking import Picker

TEXTS = {"red": "un carré écarlate", "lime": "зелёный квадрат", "blue": "蓝色的方块"}
SMALL = dict(hidden_dim=16, num_layers=1, batch_size=16, semi_supervised_steps=4, pool=24)
SMALL |= dict(learning_rate=0.02, weight_decay=0.01)


def options(**settings):
    return [word for k, v in (SMALL | settings).items() for word in ("--set", f"{k}={v}")]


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


def said(preset):
    return kis.Captioner.from_preset(preset).generate([f"photos/{i}.png" for i in (33, 34, 35)])


def test_a_tower_captioner_learns_any_script_resumes_and_keeps_the_better_stage(
    run, photos, hub_tower, monkeypatch
):
    def nonsense(self, images, count):
        return [["x y z"] * 9] * len(images)

    monkeypatch.setattr(Picker, "pick", nonsense)
    settings = dict(tower_side=32, steps=200, semi_supervised_steps=60)
    command = [*photos, "--tower", hub_tower.address, "--out", "a", *options(**settings)]
    assert run(*command, "--max-minutes", 0, "--json").json["finished"] is False
    ran = run(*command, "--json")
    scores = ran.json["scores"]
    assert "broken.png" in ran.err and "only 3 to validate on" in ran.err
    assert scores["images"] == dict(train=27, validation=3, unlabeled=6, captions=27)
    assert scores["nearest"]["rouge_l"] == scores["supervised"]["rouge_l"] == 1
    assert scores["semi_supervised"]["rouge_l"] < 1
    assert scores["kept"] == "supervised"
    assert said("a") == list(TEXTS.values())
    assert Path("a/model.weights.h5").stat().st_size < 100_000
    assert f"base_model: {hub_tower.address[5:]}" in Path("a/README.md").read_text()

    Image.new("RGB", (16, 16), "white").save("photos/0.png")
    assert run(*command).refused("images and captions", "new folder")


def test_the_second_stage_learns_from_samples_of_the_unlabeled_images(run, photos, hub_tower):
    command = [*photos, "--tower", hub_tower.address, *options(tower_side=32, steps=200)]
    printed = run(*command, "--out", "a").out
    assert all(name in printed for name in ("Nearest", "Supervised", "Semi-supervised", "(kept)"))
    chosen = json.loads(Path("a/run/picked-0.json").read_text())
    assert sorted(best for best, *_ in chosen[:6]) == sorted([*TEXTS.values()] * 2)
    assert len(chosen) == 6 + 27


def test_a_preset_learns_the_new_words(run, photos, zoo, monkeypatch):
    monkeypatch.setattr("keras_intraspeech.training.speech.WARM_UP_STEPS", 2)
    settings = dict(SMALL, steps=150, semi_supervised_steps=2)
    del settings["hidden_dim"], settings["num_layers"]
    start = zoo / "captioner"
    result = kis.train_captioner(
        "captions.csv", "photos", "a", preset=start, overrides=settings, verbose=0
    )
    assert said(result.preset) == list(TEXTS.values())
    assert kis.Captioner.from_preset("a").preprocessor.tokenizer.count("écarlate") == 1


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
def test_bad_input_trains_nothing(run, photos, arguments, cause):
    assert run(*photos, "--out", "a", *arguments).refused(cause)
    assert not Path("a").exists()
