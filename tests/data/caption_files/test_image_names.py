import pytest

from keras_intraspeech.data import Caption, ImageFolder, resolve_images

FILES = ["a.jpg", "b.jpg", "b.png", "v1.2.png", "cafe\u0301 1.JPG"]
FILES += ["train/a.jpg", "train/c.jpg", "test/c.jpg", "test/deep/d.png"]


@pytest.fixture
def photos(tmp_path):
    for name in [*FILES, "../outside.jpg"]:
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).touch()
    return tmp_path / "photos"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.jpg", "a.jpg"),
        ("./a", "a.jpg"),
        ("v1.2", "v1.2.png"),
        ("b.png", "b.png"),
        ("d.png", "test/deep/d.png"),
        ("deep/d", "test/deep/d.png"),
        ("train\\c.jpg", "train/c.jpg"),
        ("photos/a.jpg", "a.jpg"),
        ("{photos}/test/c.jpg", "test/c.jpg"),
        ("Caf\u00e9\u00a01.jpg", "cafe\u0301 1.JPG"),
    ],
)
def test_a_name_finds_its_file(photos, name, expected):
    assert ImageFolder(photos).find(name.format(photos=photos)).samefile(photos / expected)


@pytest.mark.parametrize("name", ["a.png", "train/d.png", "train", ".", "*", "a\0", "a" * 5000])
def test_another_file_is_never_taken_instead(photos, name):
    assert ImageFolder(photos).find(name) is None


@pytest.mark.parametrize(
    ("name", "choices"), [("b", "'b.jpg', 'b.png'"), ("c.jpg", "'test/c.jpg', 'train/c.jpg'")]
)
def test_an_ambiguous_name_lists_its_files(photos, name, choices):
    with pytest.raises(ValueError, match=f"fits several images .*{choices}"):
        ImageFolder(photos).find(name)


@pytest.mark.parametrize(
    "name",
    ["../outside.jpg", "train\\..\\..\\outside.jpg", "{photos}/../outside.jpg", "C:\\me\\a.jpg"],
)
def test_a_name_stays_in_the_folder(photos, name):
    with pytest.raises(ValueError, match="lies outside"):
        ImageFolder(photos).find(name.format(photos=photos))


def test_records_keep_their_order(photos):
    records = [Caption(name, "text") for name in ("d", "a.jpg", "d")]
    deep = photos / "test/deep/d.png"
    assert resolve_images(records, photos) == [deep, photos / "a.jpg", deep]


def test_missing_images_are_counted(photos):
    with pytest.raises(ValueError, match="7 of 8 .* are missing .*'0', .*'4' and 2 more"):
        resolve_images([Caption(name, "text") for name in "a0123456"], photos)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("/data/upload/3/1a2b3c4d-a.jpg", "a.jpg"),
        ("http://localhost:8080/data/upload/3/1a2b3c4d-caf%C3%A9_1.JPG", "cafe\u0301 1.JPG"),
        ("/data/local-files/?d=photos/test/c.jpg", "test/c.jpg"),
        ("/data/local-files/?d=deep%2Fd.png", "test/deep/d.png"),
        ("s3://bucket/2024/train/a.jpg?version=2", "train/a.jpg"),
    ],
)
def test_an_address_stands_for_a_file_in_the_folder(photos, name, expected):
    assert ImageFolder(photos).find(name) == photos / expected


def test_an_upload_keeps_its_prefix_if_the_file_does(photos):
    (photos / "1a2b3c4d-a.jpg").touch()
    assert ImageFolder(photos).find("/data/upload/3/1a2b3c4d-a.jpg").name == "1a2b3c4d-a.jpg"
