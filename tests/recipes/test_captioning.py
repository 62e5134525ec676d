from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from keras_intraspeech.data import read_captions, resolve_images
from keras_intraspeech.recipes.captioning import caption_files
from tests import tiny


@pytest.fixture(scope="module")
def captioner():
    return tiny.model("Captioner")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pictures(*names):
    for name, pixels in zip(names, tiny.pictures(len(names))[0], strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(name)
    return list(map(Path, names))


def test_confidence_is_the_geometric_mean_over_tokens_and_the_end():
    trained = tiny.trained("Captioner")
    (row,) = caption_files(trained, pictures("red.png"))
    assert row["caption"] == "a red ball"
    assert 0.9 < row["confidence"] == pytest.approx(np.exp(row["log_probability"] / 4))


@pytest.mark.parametrize("name", ["all.csv", "all.jsonl"])
def test_a_stopped_run_skips_finished_images_and_ends_with_the_same_file(name):
    captioner = tiny.model("Captioner")
    captioner.compile(sampler="random")
    files = pictures(*(f"in/{n:02}.png" for n in range(70)))
    rows = list(caption_files(captioner, "in", f"whole-{name}", seed=3))
    run = caption_files(captioner, "in", name, seed=3)
    assert list(islice(run, 60)) == rows[:60]
    run.close()
    Path(name).write_bytes(Path(name).read_bytes()[:-30])
    for file in files[:59]:
        file.write_text("It would be an error to read this.")
    resumed = list(caption_files(captioner, "in", name, seed=3))
    assert [row["log_probability"] for row in resumed] == [row["log_probability"] for row in rows]
    assert Path(name).read_bytes() == Path(f"whole-{name}").read_bytes()


def test_new_images_are_added_however_the_folder_is_spelled(captioner):
    pictures("in/b.png", "in/gone.png")
    list(caption_files(captioner, "in", "all.csv"))
    Path("in/gone.png").unlink()
    pictures("in/a.png")
    assert len(list(caption_files(captioner, [Path("in").absolute(), "in"], "all.csv"))) == 2
    assert [Path(c.image).stem for c in read_captions("all.csv")] == ["b", "gone", "a"]


def test_a_run_from_another_folder_does_not_caption_everything_again(captioner, monkeypatch):
    pictures("in/a.png")
    list(caption_files(captioner, "in", "all.csv"))
    monkeypatch.chdir("in")
    with pytest.raises(ValueError, match="'in/a.png', is found from here"):
        list(caption_files(captioner, ".", "../all.csv"))


def test_two_captioners_are_never_mixed():
    def add(model, sampler, seed):
        (captioner := tiny.model("Captioner", model)).compile(sampler=sampler)
        return list(caption_files(captioner, "a.png", "all.jsonl", seed=seed))

    pictures("a.png")
    assert add(0, "top_k", 0) == add(0, "top_k", 0)
    before = Path("all.jsonl").read_bytes()
    for other in [(1, "top_k", 0), (0, "greedy", 0), (0, "top_k", 1)]:
        with pytest.raises(ValueError, match="another preset, sampler or seed"):
            add(*other)
    assert Path("all.jsonl").read_bytes() == before


@pytest.mark.parametrize("folder", ["=in", "other/../=in", "twice"])
def test_the_file_leads_back_to_its_images(captioner, folder):
    pictures("=in/-é.png", "=in/犬/-é.png", "twice/a.png", "twice/twice/a.png", "other/a.png")
    list(caption_files(captioner, folder, "all.csv"))
    found = resolve_images(read_captions("all.csv"), folder)
    assert found == sorted(Path(folder).rglob("*.png"))
