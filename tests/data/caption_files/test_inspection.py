import json

import pytest
from PIL import Image

from keras_intraspeech.data import images_in, inspect_captions, read_lesson
from keras_intraspeech.data.caption_files.inspection import (
    LONG_CHARACTERS,
    LONG_WORDS,
    Extent,
    Split,
)
from keras_intraspeech.data.caption_files.records import Chosen

ROWS = [
    "a.png,a dog,train",
    "in/a,a brown dog,test",
    f"b.png,{'w ' * LONG_WORDS},train",
    f"b.png,{'w ' * (LONG_WORDS + 1)},",
    "blank.png,,train",
    f"gone.png,{'w' * LONG_CHARACTERS},train",
    f"twin,{'w' * (LONG_CHARACTERS + 1)},train",
    "../out.png,one,train",
    "phone.dng,two,test",
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("in/a.png", "b.png", "blank.png", "twin.png", "twin.jpg", "alone.png"):
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    for name in ("broken.png", "phone.dng"):
        (tmp_path / name).write_text("hello")
    (tmp_path / "captions.csv").write_text("\n".join(["image,caption,split", *ROWS]))
    return tmp_path


def names(findings):
    return [finding.image for finding in findings]


def test_counts(folder):
    report = inspect_captions(folder)
    assert (report.captions, report.images) == (9, 7)
    assert report.splits == [Split("train", 6, 6), Split("test", 2, 2), Split(None, 1, 1)]
    assert report.captions_per_image == Extent(0, 1, 2)
    assert report.words == Extent(1, 1.5, LONG_WORDS + 1)
    assert report.characters == Extent(3, 55, LONG_CHARACTERS + 1)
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
    assert names(report.folder.unreadable) == ["broken.png", "phone.dng"]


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


@pytest.fixture
def lesson(tmp_path):
    (folder := tmp_path / "lesson").mkdir()
    for name in ("a.png", "b.png", "uncaptioned.png"):
        Image.new("RGB", (8, 6), "red").save(folder / name)
    rows = [("a.png", "a drum"), ("b.png", "a teddy"), ("a.png", "a red drum"), ("b.png", " ")]
    lines = [json.dumps({"file_name": name, "text": text}) for name, text in rows]
    (folder / "metadata.jsonl").write_text("\n".join(lines))
    return folder


@pytest.mark.parametrize("inner", ["", "metadata.jsonl"])
def test_there_is_an_entry_for_each_caption(lesson, inner):
    images, captions = read_lesson(lesson / inner)
    assert images == [lesson / "a.png", lesson / "b.png", lesson / "a.png"]
    assert captions == ["a drum", "a teddy", "a red drum"]


def test_lessons_can_be_put_side_by_side_in_a_folder(lesson):
    assert read_lesson(lesson.parent) == read_lesson(lesson)


def test_text_files_beside_the_images(lesson):
    (lesson / "metadata.jsonl").unlink()
    (lesson / "b.txt").write_text("a teddy\n")
    assert read_lesson(lesson) == ([lesson / "b.png"], ["a teddy"])
    (lesson / "gone.txt").write_text("a drum\n")
    with pytest.raises(ValueError, match="missing from .*lesson: 'gone'"):
        read_lesson(lesson)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("*", "lesson is empty"),
        ("*.jsonl", "lesson holds no captions"),
        ("*.png", "lesson holds no images"),
        ("b.png", "1 of 2 captioned images is missing from .*lesson: 'b.png'"),
    ],
)
def test_what_is_missing_is_named(lesson, pattern, message):
    for path in list(lesson.glob(pattern)):
        path.unlink()
    with pytest.raises(ValueError, match=message):
        read_lesson(lesson)


def test_only_empty_captions(lesson):
    (lesson / "metadata.jsonl").write_text('{"file_name": "a.png", "text": ""}')
    with pytest.raises(ValueError, match="Every caption in .*lesson is empty"):
        read_lesson(lesson)


@pytest.mark.parametrize("length", [0, 45])
def test_an_image_that_is_cut_short_is_named(lesson, length):
    (lesson / "b.png").write_bytes((lesson / "b.png").read_bytes()[:length])
    with pytest.raises(ValueError, match="Cannot read .*b.png"):
        read_lesson(lesson)


def test_a_link_to_nothing_is_named(lesson):
    (lesson / "b.png").unlink()
    (lesson / "b.png").symlink_to("nothing.png")
    with pytest.raises(ValueError, match="no image at .*b.png"):
        read_lesson(lesson)


@pytest.mark.parametrize("read", [read_lesson, images_in])
def test_a_missing_folder_is_named(tmp_path, read):
    with pytest.raises(ValueError, match="no folder at .*absent"):
        read(tmp_path / "absent")


def test_images_without_captions(lesson):
    assert [path.name for path in images_in(lesson)] == ["a.png", "b.png", "uncaptioned.png"]
    with pytest.raises(ValueError, match="a.png is a file"):
        images_in(lesson / "a.png")
    (lesson / "empty").mkdir()
    with pytest.raises(ValueError, match="empty holds no images"):
        images_in(lesson / "empty")


def test_the_chosen_columns_are_reported(folder):
    assert inspect_captions(folder).columns == [Chosen("image", ("caption",), "split")]
    (folder / "captions.csv").write_text("id,Photo,prompt,response\n1,b.png,Describe it.,a dog")
    assert inspect_captions(folder).columns == [Chosen("Photo", ("response",), None)]


@pytest.mark.parametrize(
    ("rows", "same"),
    [("a,A photo\nb,a photo\nc,", "A photo"), ("a,x\nb,y", None), ("a,x\na,x", None)],
)
def test_captions_that_are_all_the_same_are_reported(tmp_path, rows, same):
    (tmp_path / "a.csv").write_text(f"image,caption\n{rows}")
    assert inspect_captions(tmp_path / "a.csv").same_caption == same


def test_a_split_is_that_of_the_folder_where_the_image_is_found(folder):
    (folder / "in").rename(folder / "test_set")
    (folder / "captions.csv").write_text("image,caption\na.png,a dog")
    assert inspect_captions(folder).splits == [Split("test", 1, 1)]


def test_a_lesson_leaves_out_the_test_split_of_a_data_set(lesson):
    (lesson / "metadata.jsonl").unlink()
    (lesson / "metadata.csv").write_text("image,text,split\na.png,one,train\nb.png,two,test")
    assert read_lesson(lesson).captions == ["one"]
