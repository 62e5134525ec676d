from pathlib import Path

from PIL import Image

from keras_intraspeech.cli import demo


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
