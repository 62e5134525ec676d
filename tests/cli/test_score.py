import json
from pathlib import Path

import pytest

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


def test_the_tokenised_oracle(score, shared_data):
    oracle = json.loads((shared_data / "metric-oracle" / "ptb_tokenized.json").read_bytes())
    for side, texts in oracle.items():
        rows = [{"image": image, "caption": texts[image]} for image in texts]
        Path(f"{side}.json").write_text(json.dumps(rows))
    figures = score("references.json", "candidates.json", "--json").json
    assert {name: figures[name] for name in ORACLE} == pytest.approx(ORACLE, abs=1e-6)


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
    assert "On 2 images" in ran.out and "5.000 (95% interval 0.000 to 10.000)" in ran.out


def test_one_table_can_hold_both(score):
    Path("t.csv").write_text("shot,split,right,said\na,val,x y,x z\nb,train,y,y\n")
    columns = "--image-column", "shot", "--text-column", "right", "--candidate-column", "said"
    ran = score("t.csv", "t.csv", *columns, "--split", "VAL", "--json")
    assert ran.json["rouge_l"] == 0.5
    assert "for one image it is always 0" in ran.err
    assert score("t.csv", "t.csv", *columns, "--split", "vla").refused("Did you mean 'val'")
    assert score("t.csv", "absent.csv", *columns).refused("absent.csv")
