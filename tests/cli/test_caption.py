import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import keras_intraspeech as kis


@pytest.fixture
def caption(run, zoo):
    return lambda *arguments: run("caption", "--preset", zoo / "captioner", *arguments)


def pictures(*names):
    rng = np.random.default_rng(0)
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(5, 7, 3), dtype=np.uint8)).save(name)
    return list(names)


def test_files_and_folders_get_the_models_own_captions(caption, zoo):
    # More than one batch.
    names = pictures("z.png", *(f"in/{n:02}.PNG" for n in range(70)), "in/sub/a.JpG")
    pictures("in/.hidden.png")
    rows = caption("z.png", "in", "--json", "--out", "new/all.jsonl").json
    model = kis.Captioner.from_preset(zoo / "captioner")
    captions = model.generate(names)
    assert [(row["image"], row["caption"]) for row in rows] == list(
        zip(names, captions, strict=True)
    )
    scores = [row["log_probability"] for row in rows]
    np.testing.assert_allclose(scores, model.score(names, captions), rtol=1e-4)
    assert list(map(json.loads, Path("new/all.jsonl").read_bytes().splitlines())) == rows


def test_a_random_sampler_follows_the_seed(caption):
    pictures("a.png")
    first, again, other = (caption("a.png", "--sampler", "random", "--seed", s) for s in (1, 1, 2))
    assert first.status == 0
    assert first.out == again.out != other.out


def test_a_file_name_cannot_steer_the_terminal(caption):
    pictures("[red]\x1b[2J.png")
    assert caption(".").out.startswith("[red]\\x1b[2J.png: ")


def test_an_unreadable_image_is_named_and_the_others_are_kept(caption):
    pictures("a.png", "c.png")
    Path("b.png").write_text("not a picture")
    ran = caption(".", "--out", "all.csv", "--json")
    assert ran.status == 2
    assert "b.png" in ran.err and "2 of 3" in ran.err
    with open("all.csv", newline="") as file:
        assert [row["image"] for row in csv.DictReader(file)] == ["a.png", "c.png"]
    assert len(json.loads(ran.out)) == 2


def test_a_run_with_no_readable_image_writes_nothing(caption):
    Path("b.png").write_text("not a picture")
    assert caption("b.png", "--out", "all.json", "--json").refused("b.png")
    assert not Path("all.json").exists()


def test_a_users_own_captions_are_never_overwritten(caption):
    pictures("a.png")
    Path("mine.csv").write_text("image,caption\na.png,mine")
    assert caption(".", "--out", "mine.csv").refused("Will not write to mine.csv")
    assert Path("mine.csv").read_text() == "image,caption\na.png,mine"


def test_a_resumed_run_reports_and_reviews_every_image(caption):
    pictures(*(f"{n}.png" for n in range(6)))
    rows, chosen = caption(".", "--json").json, caption(".", "--review", 3, "--json").json
    assert len(chosen) == 3 and chosen[0] == min(rows, key=lambda row: row["confidence"])
    caption(".", "--out", "all.jsonl")
    whole = Path("all.jsonl").read_bytes()
    for options, expected in [((), rows), (("--review", 3), chosen)]:
        Path("all.jsonl").write_bytes(whole[:-20])
        ran = caption(".", "--out", "all.jsonl", "--json", *options)
        assert ran.json == expected and "captions of 5 images" in ran.err
        assert Path("all.jsonl").read_bytes() == whole
    assert caption(".", "--review", 1).out.startswith(f"{chosen[0]['image']}: ")


def test_the_sampler_is_by_default_the_presets_own(caption, zoo):
    pictures("a.png")
    model = kis.Captioner.from_preset(zoo / "captioner")
    model.default_sampler = "top_k"
    model.save_to_preset("own")
    own = caption("a.png", "--preset", "own", "--json").json
    assert own == caption("a.png", "--sampler", "top_k", "--json").json
    assert own != caption("a.png", "--json").json


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["absent.png"], "absent.png"),
        ([""], "empty"),
        (["a.png", "--out", "a.png"], ".jsonl"),
        (["a.png", "--out", "a.png/b.csv"], "not a folder"),
        (["a.png", "--review", "1001"], "at most 1,000"),
        (["a.png", "--sampler", "baem"], "Did you mean 'beam'"),
        (["a.png", "--preset", "absent"], "Unknown preset 'absent'"),
    ],
)
def test_bad_input_is_refused(caption, arguments, cause):
    pictures("a.png")
    assert caption(*arguments).refused(cause)


@pytest.mark.parametrize("name, cause", [("agent", "class Agent"), ("weightless", "no weights")])
def test_the_wrong_kind_of_preset_is_refused(caption, zoo, name, cause):
    pictures("a.png")
    assert caption("a.png", "--preset", zoo / name).refused(cause)


def test_a_review_skips_the_images_that_have_a_caption(caption):
    first, second, *rest = pictures("a.png", "b.png", "c.png")
    Path("mine.csv").write_text(f"image,caption\n{first},a ball\n{second},\n")
    chosen = caption(".", "--review", 99, "--captions", "mine.csv", "--json").json
    assert {row["image"] for row in chosen} == {second, *rest}
    assert caption(".", "--captions", "mine.csv").refused("--review")
