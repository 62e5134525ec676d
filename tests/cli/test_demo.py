from pathlib import Path

import pytest
from PIL import Image

from keras_intraspeech.cli import demo
from keras_intraspeech.data.sheets import check_gif


def test_untrained_agents_are_reported_as_they_are(run, zoo, monkeypatch):
    ours, papers = str(zoo / "grounded_agent"), str(zoo / "agent")
    monkeypatch.setattr(demo, "AGENTS", {ours: "ours", papers: "the paper's"})
    monkeypatch.setattr("keras_intraspeech.worlds.toyhouse.env.STEPS_PER_ROOM", 2)
    ran = run("demo", "--episodes", 1)
    assert ran.status == 0, ran.err
    rows = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert "ask_color teddy 0.00 (0.00 to 0.79) 0.00 (0.00 to 0.79) 0.10" in rows
    assert any(r.startswith("put_on drum teddy 0.00 (0.00 to 0.79) not its task") for r in rows)
    assert "put_on drum teddy, seed 1: failure" in rows
    assert "grammar" in ran.out and "script" in ran.out
    with Image.open("demo.gif") as gif:
        assert gif.n_frames >= 6
    check_gif(Path("demo.gif"), "demo", overwrite=False)


@pytest.mark.slow
def test_the_shipped_presets_run(run):
    report = run("demo", "--episodes", 3, "--out", "new", "--json").json
    cells = {(row["task"], row["target"]): row["agents"] for row in report["scores"]}
    assert list(cells["lift", "drum"]) == list(demo.AGENTS)
    for score in cells["lift", "drum"].values():
        assert [episode["seed"] for episode in score["episodes"]] == [0, 1, 2]
    for film in report["filmed"]:
        scored = cells[film["task"], film["target"]][next(iter(demo.AGENTS))]["episodes"]
        assert {"seed": film["seed"], "success": film["success"]} in scored
    assert any(film["success"] for film in report["filmed"])
    assert Path(report["gif"]) == Path("new/demo.gif")
    assert 10_000 < Path("new/demo.gif").stat().st_size < 2_000_000


def test_a_file_in_the_way_is_refused_at_once(run):
    Path("taken").write_text("mine")
    assert run("demo", "--out", "taken").refused("not a folder")
    assert Path("taken").read_text() == "mine"
    Image.new("RGB", (4, 4)).save("demo.gif")
    assert run("demo").refused("Will not replace demo.gif", "--overwrite")


def test_it_writes_a_sheet_that_a_seed_decides_and_replaces_only_its_own(run):
    def sheet(text, *options):
        ran = run("imagine", text, "--out", "a.PNG", "--count", 2, *options)
        assert ran.status == 0, ran.err
        return Path("a.PNG").read_bytes()

    Image.new("RGB", (4, 4)).save("a.PNG")
    assert run("imagine", "a ball", "--out", "a.PNG").refused("Will not replace a.PNG")
    first = sheet("a red ball", "--overwrite")
    assert first == sheet("A red ball.") != sheet("a red ball", "--seed", 1)


def test_the_shipped_painter_names_words_that_it_cannot_know(run):
    ran = run("imagine", "a red zorp", "--out", "a.jpg", "--count", 2, "--json")
    assert ran.json["image"] == "a.jpg" and "no token for: zorp" in ran.err
    with Image.open("a.jpg") as picture:
        assert picture.size == (2 * 288 + 4, 216)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["?!", "--out", "a.png"], "no word"),
        (["a" * 1001, "--out", "a.png"], "limit is 1,000"),
        (["a red ball on a table " * 3, "--out", "a.png"], "tokens"),
        (["a ball", "--out", "a.txt"], ".png"),
        (["a ball", "--out", "a.png", "--preset", "captioner_toyhouse"], "ImageTransformer"),
        (["a ball", "--out", "a.png", "--preset", "image_transformer_paper_size"], "no weights"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(run, arguments, message):
    assert run("imagine", *arguments).refused(message)
    assert not list(Path().iterdir())
