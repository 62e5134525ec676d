from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.data import read_captions, resolve_images
from keras_intraspeech.recipes.captioning import caption_files
from tests import tiny


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pictures(*names):
    for name, pixels in zip(names, tiny.pictures(len(names))[0], strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(name)
    return list(map(Path, names))


@pytest.fixture(scope="module")
def captioner():
    """A tiny captioner that says "a red ball" and so on, which loads faster than it trains."""
    return kis.Captioner.from_preset(Path(__file__).parents[1] / "compatibility/format_1/preset")


def said(name):
    return {caption.image: caption.text for caption in read_captions(name)}


def edit(name, old, new):
    assert old in (text := Path(name).read_text())
    Path(name).write_text(text.replace(old, new))


def test_confidence_is_the_geometric_mean_over_tokens_and_the_end(captioner):
    (row,) = caption_files(captioner, pictures("red.png"))
    assert row["caption"] == "a red ball"
    assert 0.9 < row["confidence"] == pytest.approx(np.exp(row["log_probability"] / 4))


@pytest.mark.parametrize("name", ["all.csv", pytest.param("all.jsonl", marks=pytest.mark.slow)])
def test_a_stopped_run_skips_finished_images_and_ends_with_the_same_file(name, monkeypatch):
    captioner = tiny.model("Captioner")
    captioner.compile(sampler="random")
    files = pictures(*(f"in/{n:02}.png" for n in range(70)))
    rows = list(caption_files(captioner, "in", f"whole-{name}", seed=3))
    run = caption_files(captioner, "in", name, seed=3)
    assert list(islice(run, 60)) == rows[:60]
    run.close()
    Path(name).write_bytes(Path(name).read_bytes()[:-30])
    read, pixels = [], captioner.preprocessor.pixels

    def noting(images):
        read.extend(image for image in images if isinstance(image, Path))
        return pixels(images)

    monkeypatch.setattr(captioner.preprocessor, "pixels", noting)
    resumed = list(caption_files(captioner, "in", name, seed=3))
    assert read == files[59:]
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
    with pytest.raises(ValueError, match="found from here, such as 'in/a.png'"):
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


@pytest.mark.filterwarnings("error:Changed images")
@pytest.mark.parametrize("name", ["all.csv", "all.jsonl", "all.json"])
def test_a_changed_image_is_captioned_again_and_no_correction_is_lost(captioner, name):
    files, aside = pictures("a.png", "b.png", "c.png"), name.replace("all", "all-replaced")
    list(caption_files(captioner, files, name))
    edit(name, "a green ball", "a lime")
    files[0].write_bytes(files[2].read_bytes())
    rows = list(caption_files(captioner, files, name))
    expected = {"a.png": "a blue ball", "b.png": "a lime", "c.png": "a blue ball"}
    assert {row["image"]: row["caption"] for row in rows} == said(name) == expected
    assert len(read_captions(name)) == 3 and not Path(aside).exists()

    files[1].write_bytes(files[2].read_bytes())
    with pytest.warns(UserWarning, match=f"corrections.*b.png.*{aside}"):
        list(caption_files(captioner, files, name))
    assert said(name) == dict.fromkeys(expected, "a blue ball")
    assert said(aside) == {"b.png": "a lime"}


def test_an_image_that_has_broken_since_is_reported_once_and_not_yielded(captioner):
    files, errors = pictures("a.png", "b.png"), []
    list(caption_files(captioner, files, "all.csv"))
    files[0].write_text("not a picture")
    rows = list(caption_files(captioner, files, "all.csv", errors.append))
    assert [row["image"] for row in rows] == list(said("all.csv")) == ["b.png"]
    assert len(errors) == 1 and "a.png" in str(errors[0])


# As version 0.1.0 wrote them for plain 96x72 images, with seed 1.
VERSION_1 = {
    "greedy": """image,caption,log_probability,confidence,preset
"red.png","a person",-1.3485915660858154,0.6379275742735708,"greedy-2fe042b44eb5"
"green.png","i can see a person",-2.3207736015319824,0.679229915159974,"greedy-2fe042b44eb5"
"blue.png","i see a blue table",-3.5584027767181396,0.5526296958860695,"greedy-2fe042b44eb5"
"white.png","i can see a white teddy",-3.8397879600524902,0.577792115279234,"greedy-2fe042b44eb5"
""",
    "random": """image,caption,log_probability,confidence,preset
"blue.png","a blue person",-6.60504150390625,0.1918080060057726,"random-1e5a76b6ebae"
"white.png","i see a white teddy bed",-7.18312931060791,0.35838002613415393,"random-1e5a76b6ebae"
""",
}


@pytest.fixture(scope="module")
def shipped():
    return kis.Captioner.from_preset("captioner_toyhouse")


def version_1(shipped, sampler):
    if sampler not in type(shipped.sampler).__name__.lower():
        shipped.compile(sampler=sampler)
    for color in ("red", "green", "blue", "white"):
        Image.new("RGB", (96, 72), color).save(f"{color}.png")
    Path("all.csv").write_text(VERSION_1[sampler])


def test_a_version_1_row_tells_a_changed_image_from_a_corrected_caption(shipped):
    version_1(shipped, "greedy")
    edit("all.csv", "i can see a person", "all green")
    edit("all.csv", "i can see a white teddy", "all white")
    Path("white.png").write_bytes(Path("red.png").read_bytes())
    Path("blue.png").write_bytes(Path("red.png").read_bytes())
    told = []
    list(caption_files(shipped, ["red.png", "green.png", "white.png"], "all.csv", warn=told.append))
    assert said("all.csv") == {
        "red.png": "a person",
        "green.png": "all green",
        "blue.png": "i see a blue table",
        "white.png": "a person",
    }
    assert said("all-replaced.csv") == {"white.png": "all white"} and len(told) == 1

    # The row that was not asked about is checked when it is, and the correction is still known.
    Path("green.png").write_bytes(Path("red.png").read_bytes())
    list(caption_files(shipped, ".", "all.csv", warn=told.append))
    assert set(said("all.csv").values()) == {"a person"}
    assert said("all-replaced.csv")["green.png"] == "all green"


def test_a_version_1_file_that_was_cut_short_resumes(shipped):
    version_1(shipped, "greedy")
    whole = said("all.csv")
    for size in (50, 70, 300):
        Path("all.csv").write_text(VERSION_1["greedy"][:size])
        list(caption_files(shipped, list(whole), "all.csv"))
        assert said("all.csv") == whole


@pytest.mark.filterwarnings("error:Changed images")
def test_random_captions_of_version_1_stay_though_they_would_be_drawn_differently(shipped):
    version_1(shipped, "random")
    before = said("all.csv")
    assert len(list(caption_files(shipped, ".", "all.csv", seed=1))) == 4
    assert before.items() < said("all.csv").items()
