from pathlib import Path

from PIL import Image

from keras_intraspeech.cli import demo


def test_untrained_agents_are_reported_as_they_are(run, zoo, monkeypatch):
    for name, preset in (("CAPTIONER", "captioner"), ("SPEAKING", "agent"), ("SILENT", "agent")):
        monkeypatch.setattr(demo, name, str(zoo / preset))
    ran = run("demo", "--episodes", 1)
    assert ran.status == 0, ran.err
    rows = [line.split() for line in ran.out.splitlines()]
    assert "ask_color drum 0.00 (0.00 to 0.79) 0.00 (0.00 to 0.79) 0.10".split() in rows
    assert "ask_color drum, seed 0: the first episode; 0 of 1 test episodes succeeded" in ran.out
    assert "grammar" in ran.out and "script" in ran.out
    with Image.open("demo.gif") as gif:
        assert gif.n_frames >= 6


def test_the_shipped_presets_run(run):
    report = run("demo", "--episodes", 2, "--out", "new", "--json").json
    cells = {(row["task"], row["target"]): row for row in report["scores"]}
    for task in ("lift", "ask_color"):
        for agent in ("speaking", "silent"):
            assert [e["seed"] for e in cells[task, "drum"][agent]["episodes"]] == [0, 1]
    for film in report["filmed"]:
        scored = cells[film["task"], film["target"]]["speaking"]["episodes"]
        assert {"seed": film["seed"], "success": film["success"]} in scored
    assert any(toy in c["caption"] for c in report["captions"] for toy in c["in_view"])
    assert Path(report["gif"]) == Path("new/demo.gif")
    assert 10_000 < Path("new/demo.gif").stat().st_size < 2_000_000


def test_a_file_in_the_way_is_refused_at_once(run):
    Path("taken").write_text("mine")
    assert run("demo", "--out", "taken").refused("not a folder")
    assert Path("taken").read_text() == "mine"
