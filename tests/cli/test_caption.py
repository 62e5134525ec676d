import csv
import json
import subprocess
import sys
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
    Path("all.json").write_text("mine")
    assert caption("b.png", "--out", "all.json", "--overwrite").refused("b.png")
    assert Path("all.json").read_text() == "mine"


def test_a_users_own_captions_are_replaced_only_when_asked(caption):
    pictures("a.png")
    Path("mine.csv").write_text("image,caption\na.png,mine")
    assert caption(".", "--out", "mine.csv").refused(
        "Will not replace mine.csv", "line 1", "--overwrite"
    )
    assert Path("mine.csv").read_text() == "image,caption\na.png,mine"
    rows = caption(".", "--out", "mine.csv", "--overwrite", "--json").json
    assert [row.text for row in kis.data.read_captions("mine.csv")] == [rows[0]["caption"]]
    assert Path("mine.csv").read_text().startswith("image,caption,log_probability")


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


@pytest.mark.slow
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


COLUMNS = ("--image-column", "Bild", "--text-column", "Titel")


@pytest.fixture
def files(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("a.png", "b.png", "c.png"):
        Image.new("RGB", (4, 4)).save(tmp_path / "photos" / name)
    rows = ["a;ein Hund;train", "b.png;;val", *(f"\x1b[31m{i}.png;weg;train" for i in range(12))]
    (tmp_path / "mine.csv").write_text("\n".join(["Bild;Titel;Split", *rows]))


def test_findings_are_a_report(run, files):
    ran = run("inspect", "mine.csv", "--images", "photos", *COLUMNS)
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert ran.status == 0 and "\x1b" not in ran.out
    assert {"train 13 13", "val 1 1", "all 14 14", "Words in a caption 1 1 2"} <= set(lines)
    assert {"Empty captions: 1", "Missing images: 12", "and 2 more, which --json lists"} <= set(
        lines
    )
    assert (
        lines[0] == "Columns: images from 'Bild', captions from 'Titel', and splits from 'Split'."
    )
    assert "All the captions are the same" not in ran.out
    assert lines[-1] == "Uncaptioned images: 2 of the 3 in photos"
    assert "No image was checked" in run("inspect", "mine.csv", *COLUMNS).out


def test_captions_that_are_all_the_same_are_pointed_out(run):
    Path("a.csv").write_text("image,caption\na.png,Describe it.\nb.png,Describe it.\n")
    assert "All the captions are the same: 'Describe it.'" in run("inspect", "a.csv").out


def test_json_lists_every_finding(run, files):
    report = run("inspect", "mine.csv", "--images", "photos", "--json", *COLUMNS).json
    assert (report["captions"], len(report["folder"]["missing"])) == (14, 12)
    assert report["empty"] == [{"image": "b.png", "problem": "The caption is empty."}]


def test_what_cannot_be_read_is_refused(run, files):
    assert run("inspect", "mine.csv").refused("mine.csv", "--image-column")
    assert run("inspect", "absent.csv").refused("absent.csv")
    assert run("inspect", "mine.csv", "--images", "nowhere", *COLUMNS).refused("nowhere")


def test_no_framework_is_loaded(tmp_path, files):
    command = [sys.executable, "-X", "importtime", "-m", "keras_intraspeech", "inspect", "mine.csv"]
    command += ["--images", "photos", *COLUMNS]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "PIL.Image" in loaded and not loaded & {"keras", "tensorflow", "jax"}


# By pycocoevalcap, on ptb_tokenized.json.
ORACLE = {
    "cider": 1.2346054374,
    "bleu_1": 0.7832286814,
    "bleu_2": 0.6226378540,
    "bleu_3": 0.4754263633,
    "bleu_4": 0.3573567239,
    "rouge_l": 0.5774238053,
}


@pytest.fixture
def score(run):
    return lambda references, candidates, *more: run(
        "score", "--references", references, "--candidates", candidates, *more
    )


@pytest.mark.slow
def test_the_tokenised_oracle(score, shared_data):
    oracle = json.loads((shared_data / "metric-oracle" / "ptb_tokenized.json").read_bytes())
    for side, texts in oracle.items():
        rows = [{"image": image, "caption": texts[image]} for image in texts]
        Path(f"{side}.json").write_text(json.dumps(rows))
    figures = score("references.json", "candidates.json", "--json").json
    assert {name: figures[name] for name in ORACLE} == pytest.approx(ORACLE, abs=1e-6)


@pytest.mark.slow
def test_the_raw_coco_files(score, shared_data):
    files = (
        shared_data / "metric-oracle" / f"image_caption_{n}.json" for n in ("gt", "prediction")
    )
    figures = score(*files, "--json").json
    assert {name: figures[name] for name in ORACLE} == pytest.approx(ORACLE, abs=0.005)
    assert figures["cider_low"] < figures["cider"] < figures["cider_high"]
    assert (figures["images"], figures["missing"], figures["extra"]) == (5000, 0, 0)


def test_it_says_what_it_left_out(score):
    Path("right.csv").write_text("image,caption\na,A red ball rolls.\nb,Two dogs run by\nc,Fog\n")
    Path("said.csv").write_text("image,caption\nin/a.png,a red ball rolls\nin/b.png,\nd.png,x\n")
    ran = score("right.csv", "said.csv")
    assert "1 image with no candidate: c\n" in ran.err
    assert "1 image with no reference: d.png\n" in ran.err
    assert "On 2 images" in ran.out and "5.000" in ran.out


@pytest.mark.parametrize("images", [19, 20])
def test_a_handful_of_images_get_no_interval(score, images):
    Path("t.csv").write_text(
        "image,caption\n" + "".join(f"{n}.png,ball {n}\n" for n in range(images))
    )
    assert ("95% interval" in score("t.csv", "t.csv").out) == (images == 20)
    assert (score("t.csv", "t.csv", "--json").json["cider_low"] is None) == (images < 20)


def test_one_table_can_hold_both(score):
    Path("t.csv").write_text("shot,split,right,said\na,val,x y,x z\nb,train,y,y\n")
    columns = "--image-column", "shot", "--text-column", "right", "--candidate-column", "said"
    ran = score("t.csv", "t.csv", *columns, "--split", "VAL", "--json")
    assert ran.json["rouge_l"] == 0.5
    assert "for one image it is always 0" in ran.err
    assert score("t.csv", "t.csv", *columns, "--split", "vla").refused("Did you mean 'val'")
    assert score("t.csv", "absent.csv", *columns).refused("absent.csv")
