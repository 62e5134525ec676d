from pathlib import Path

import pytest
from PIL import Image

from tests import tiny

TABLE = """image,caption,split
0.png,A red ball.,val
0,Something round,val
1.png,A green ball.,val
2.png,A white ball.,train
3.png,,test
"""


@pytest.fixture(scope="module")
def preset(tmp_path_factory):
    tiny.trained("Captioner").save_to_preset(folder := tmp_path_factory.mktemp("captioner"))
    return folder


@pytest.fixture
def evaluate(run, preset):
    Path("photos").mkdir()
    for number, pixels in enumerate(tiny.pictures(4)[0]):
        Image.fromarray(pixels).save(f"photos/{number}.png")
    Path("all.csv").write_text(TABLE)
    return lambda *more: run("evaluate", preset, "--captions", "all.csv", *more)


def test_it_scores_the_held_out_split_as_caption_and_score_do(evaluate, run, preset):
    ran = evaluate("--images", "photos", "--json")
    assert "the split 'val'" in ran.err
    assert (ran.json["split"], ran.json["images"], ran.json["rouge_l"]) == ("val", 2, 1)
    run("caption", "photos", "--preset", preset, "--out", "said.csv")
    Path("all.csv").write_text(TABLE.replace("\n0,", "\n0.png,"))
    files = "--references", "all.csv", "--candidates", "said.csv"
    assert run("score", *files, "--split", "val", "--json").json["cider"] == ran.json["cider"] > 0


def test_a_named_split_and_named_columns(evaluate):
    Path("all.csv").write_text(TABLE.replace("image,caption", "shot,words"))
    ran = evaluate("--split", "Train", "--image-column", "shot", "--text-column", "words", "--json")
    assert (ran.json["split"], ran.json["rouge_l"]) == ("train", pytest.approx(2 / 3))


def test_a_broken_image_is_named_and_the_rest_are_scored(evaluate):
    Path("photos/0.png").write_text("not a picture")
    ran = evaluate()
    assert ran.status == 2 and "On 1 image" in ran.out
    assert "Scored only 1 of 2 images" in ran.err and "0.png" in ran.err


def test_bad_input_is_refused(evaluate, run, preset):
    assert evaluate("--split", "test").refused("Every caption", "'test'")
    assert evaluate("--episodes", 3).refused("leave out --episodes")
    assert run("evaluate", preset, "--text-column", "x").refused("--captions", "--text-column")
    Path("photos/1.png").unlink()
    assert evaluate().refused("missing", "1.png")
