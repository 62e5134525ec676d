import pytest
from PIL import Image

from keras_intraspeech.data import inspect_captions
from keras_intraspeech.data.caption_files.inspection import (
    LONG_CHARACTERS,
    LONG_WORDS,
    Split,
    Spread,
)

ROWS = [
    "a.png,a dog,train",
    "in/a,a brown dog,test",
    f"b.png,{'w ' * LONG_WORDS},train",
    f"b.png,{'w ' * (LONG_WORDS + 1)},",
    "blank.png,,train",
    f"gone.png,{'w' * LONG_CHARACTERS},train",
    f"twin,{'w' * (LONG_CHARACTERS + 1)},train",
    "../out.png,one,train",
    "phone.heic,two,test",
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("in/a.png", "b.png", "blank.png", "twin.png", "twin.jpg", "alone.png"):
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    for name in ("broken.png", "phone.heic"):
        (tmp_path / name).write_text("hello")
    (tmp_path / "captions.csv").write_text("\n".join(["image,caption,split", *ROWS]))
    return tmp_path


def names(findings):
    return [finding.image for finding in findings]


def test_counts(folder):
    report = inspect_captions(folder)
    assert (report.captions, report.images) == (9, 7)
    assert report.splits == [Split("train", 6, 6), Split("test", 2, 2), Split(None, 1, 1)]
    assert report.captions_per_image == Spread(0, 1, 2)
    assert report.words == Spread(1, 1.5, LONG_WORDS + 1)
    assert report.characters == Spread(3, 55, LONG_CHARACTERS + 1)
    assert (report.folder.images, report.folder.uncaptioned) == (7, 5)


def test_findings(folder):
    report = inspect_captions(folder / "captions.csv", folder)
    assert names(report.empty) == ["blank.png"]
    assert names(report.over_long) == ["b.png", "twin"]
    assert [(f.image, f.problem) for f in report.in_two_splits] == [
        ("a.png", "It is in test and train.")
    ]
    assert names(report.folder.missing) == ["gone.png", "../out.png"]
    assert names(report.folder.ambiguous) == ["twin"]
    assert names(report.folder.unreadable) == ["broken.png", "phone.heic"]


def test_a_file_alone_checks_no_image(folder):
    report = inspect_captions(folder / "captions.csv")
    assert (report.folder, report.images) == (None, 8)


def test_an_empty_folder_lacks_every_image(folder):
    (folder / "none").mkdir()
    assert len(inspect_captions(folder / "captions.csv", folder / "none").folder.missing) == 8


def test_captions_that_are_all_empty_have_no_lengths(tmp_path):
    (tmp_path / "captions.csv").write_text("image,caption\na.png,")
    report = inspect_captions(tmp_path)
    assert (report.words, report.characters, names(report.empty)) == (None, None, ["a.png"])
