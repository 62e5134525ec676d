import json

import pytest
from PIL import Image

from keras_intraspeech.data import images_in, read_lesson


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
