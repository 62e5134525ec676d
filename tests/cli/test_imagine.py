from pathlib import Path

import pytest
from PIL import Image


def test_it_writes_a_sheet_that_a_seed_decides(run):
    def sheet(name, text, *options):
        assert run("imagine", text, "--out", name, "--count", 2, *options).status == 0
        return Path(name).read_bytes()

    first = sheet("a.png", "a red drum on a table")
    assert first == sheet("b.PNG", "A red drum on a table.")
    assert first != sheet("c.png", "a red drum on a table", "--seed", 1)
    with Image.open("a.png") as picture:
        assert picture.size == (2 * 288 + 4, 216)


def test_words_that_it_cannot_know_are_named(run):
    ran = run("imagine", "a red zorp " * 9, "--out", "a.jpg", "--count", 1, "--json")
    assert ran.json["image"] == "a.jpg"
    assert "no token for: zorp" in ran.err and "first 13 tokens" in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["?!", "--out", "a.png"], "no word"),
        (["a" * 1001, "--out", "a.png"], "limit is 1,000"),
        (["a ball", "--out", "a.txt"], ".png"),
        (["a ball", "--out", "a.png", "--preset", "captioner_toyhouse"], "ImageTransformer"),
        (["a ball", "--out", "a.png", "--preset", "image_transformer_paper_size"], "no weights"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(run, arguments, message):
    assert run("imagine", *arguments).refused(message)
    assert not list(Path().iterdir())
