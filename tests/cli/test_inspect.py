import subprocess
import sys

import pytest
from PIL import Image

COLUMNS = ("--image-column", "Bild", "--text-column", "Titel")


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("a.png", "b.png", "c.png"):
        Image.new("RGB", (4, 4)).save(tmp_path / "photos" / name)
    rows = ["a;ein Hund;train", "b.png;;val", *(f"\x1b[31m{i}.png;weg;train" for i in range(12))]
    (tmp_path / "mine.csv").write_text("\n".join(["Bild;Titel;Split", *rows]))


def test_findings_are_a_report(run):
    ran = run("inspect", "mine.csv", "--images", "photos", *COLUMNS)
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert ran.status == 0 and "\x1b" not in ran.out
    assert {"train 13 13", "val 1 1", "all 14 14", "Words in a caption 1 1 2"} <= set(lines)
    assert {"Empty captions: 1", "Missing images: 12", "and 2 more, which --json lists"} <= set(
        lines
    )
    assert lines[-1] == "Uncaptioned images: 2 of the 3 in photos"
    assert "No image was checked" in run("inspect", "mine.csv", *COLUMNS).out


def test_json_lists_every_finding(run):
    report = run("inspect", "mine.csv", "--images", "photos", "--json", *COLUMNS).json
    assert (report["captions"], len(report["folder"]["missing"])) == (14, 12)
    assert report["empty"] == [{"image": "b.png", "problem": "The caption is empty."}]


def test_what_cannot_be_read_is_refused(run):
    assert run("inspect", "mine.csv").refused("mine.csv", "--image-column")
    assert run("inspect", "absent.csv").refused("absent.csv")
    assert run("inspect", "mine.csv", "--images", "nowhere", *COLUMNS).refused("nowhere")


def test_no_framework_is_loaded(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "keras_intraspeech", "inspect", "mine.csv"]
    command += ["--images", "photos", *COLUMNS]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "PIL.Image" in loaded and not loaded & {"keras", "tensorflow", "jax"}
