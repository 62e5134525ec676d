import shutil
from pathlib import Path

import pytest

from keras_intraspeech.data import Caption, read_captions
from keras_intraspeech.data.caption_files.collection import collect, kept_from_training


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for index in range(40):
        (tmp_path / "images" / f"{index}.png").write_bytes(b"content %d" % index)
    return tmp_path / "images"


def captioned(numbers, split=None, text="a thing"):
    return [Caption(f"{number}.png", text, split) for number in numbers]


def numbers(pictures):
    return sorted(int(p.path.rsplit("/", 1)[1].split(".")[0]) for p in pictures)


def test_an_image_that_only_its_name_keeps_from_training_is_reported(folder):
    (folder / "test_tube.png").write_bytes(b"glass")
    found = collect(captioned([*range(9), "test_tube"]), folder, warn=(said := []).append)
    assert len(found.test) == 1 and "1 images, such as test_tube.png" in said[0]


def test_a_tenth_is_held_out_by_image_and_the_uncaptioned_are_unlabeled(folder):
    captions = captioned(range(30)) + captioned(range(30), text="more") + captioned([30], text="")
    found = collect(captions, folder)
    assert (len(found.train), len(found.validation)) == (27, 3)
    assert numbers([*found.train, *found.validation]) == list(range(30))
    assert {p.captions for p in found.validation} == {("a thing", "more")}
    assert numbers(found.unlabeled) == list(range(30, 40))
    assert collect(captions, folder) == found
    assert collect(captions, folder, seed=1).validation != found.validation


def test_splits_are_honoured_and_no_copy_of_a_held_out_image_is_trained_on(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "more")
    (tmp_path / "more" / "99.png").write_bytes(b"new")
    shutil.copy(folder / "10.png", folder / "0.png")
    captions = captioned(range(5), "train") + captioned([5], "restval") + captioned([10, 11], "dev")
    captions += captioned([20], "test") + captioned([21], "test", "") + captioned([22])
    warnings = []
    found = collect(captions, folder, tmp_path / "more", warn=warnings.append)
    assert numbers(found.train) == [1, 2, 3, 4, 5]
    assert len(found.validation) == 2
    # The first image's old content is still in the other folder, with no caption.
    assert numbers(found.unlabeled) == [0, *range(6, 10), *range(12, 20), *range(23, 40), 99]
    assert ["no split" in warnings[0], "two splits" in warnings[1]] == [True, True]


def test_captions_in_no_split_train_if_only_the_others_are_marked(folder):
    found = collect(captioned(range(5)) + captioned([5, 6], "val"), folder)
    assert (numbers(found.train), numbers(found.validation)) == ([0, 1, 2, 3, 4], [5, 6])


def test_a_missing_image_is_named_and_the_rest_go_on(folder):
    warnings = []
    found = collect(captioned([*range(10), 77]), folder, warn=warnings.append)
    assert len(found.train) + len(found.validation) == 10
    assert "'77.png'" in warnings[0]


def test_the_fingerprint_follows_content_and_not_place(folder, tmp_path):
    before = collect(captioned(range(10)), folder).fingerprint()
    moved = shutil.move(folder, tmp_path / "moved")
    assert collect(captioned(range(10)), moved).fingerprint() == before
    assert collect(captioned(range(10), text="other"), moved).fingerprint() != before
    (moved / "39.png").write_bytes(b"changed")
    assert collect(captioned(range(10)), moved).fingerprint() != before


@pytest.mark.parametrize(
    "captions, cause",
    [
        (captioned(range(3)), "at least 4"),
        (captioned(range(9), "val"), "has 0 to train on"),
        (captioned(range(9), "holdout"), "'holdout'"),
        (captioned(range(50, 60)), "10 of 10 captioned images are missing"),
    ],
)
def test_what_cannot_be_trained_on_is_refused(folder, captions, cause):
    with pytest.raises(ValueError, match=cause):
        collect(captions, folder)


def data_set(root, names, files):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        (root / name).write_text(name)
    for name, listed in files.items():
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        (root / name).write_text("file_name,text\n" + "".join(f"{n},a thing\n" for n in listed))


def seen(collection):
    parts = collection.train, collection.validation, collection.unlabeled
    return sorted(Path(picture.path).read_text() for part in parts for picture in part)


def series(pattern):
    return [pattern.format(number) for number in range(5)]


@pytest.mark.parametrize(
    ("train", "test", "files"),
    [
        ("train/{}.jpg", "test/{}.jpg", {"metadata.csv": ["train/{}.jpg", "test/{}.jpg"]}),
        ("train/{}.jpg", "test/{}.jpg", {"train/metadata.csv": ["{}.jpg"]}),
        ("all/{}.jpg", "eval/{}.jpg", {"metadata.csv": ["all/{}.jpg"]}),
        ("train/a{}.jpg", "test/b{}.jpg", {"captions.csv": ["a{}", "b{}"]}),
        ("train2017/{}.jpg", "val2017/{}.jpg", {"train2017/metadata.csv": ["{}.jpg"]}),
        (
            "train_set/{}.jpg",
            "test_set/{}.jpg",
            dict.fromkeys(["train_set/a.csv", "test_set/a.csv"], ["{}.jpg"]),
        ),
        (
            "training/a/{}.jpg",
            "training/test/{}.jpg",
            {"training/metadata.csv": ["a/{}.jpg", "test/{}.jpg"]},
        ),
        ("train_{}.jpg", "test_{}.jpg", {"metadata.csv": ["train_{}.jpg"]}),
        ("a{}.jpg", "b{}.jpg", {"train.csv": ["a{}.jpg"], "test.csv": ["b{}.jpg"]}),
        ("a{}.jpg", "b{}.jpg", {"data/x-train.csv": ["a{}.jpg"], "data/x-test.csv": ["b{}.jpg"]}),
    ],
)
def test_held_out_images_are_neither_trained_on_nor_unlabeled(tmp_path, train, test, files):
    listed = {name: [n for pattern in own for n in series(pattern)] for name, own in files.items()}
    data_set(tmp_path, series(train) + series(test), listed)
    assert seen(collect(read_captions(tmp_path), tmp_path)) == series(train)


def test_the_unlabeled_folder_has_splits_too_and_a_copy_of_a_test_image_is_one(tmp_path):
    data_set(tmp_path, [*series("a/{}.jpg"), "b/new.jpg", "b/test/0.jpg"], {})
    shutil.copy(tmp_path / "b/test/0.jpg", tmp_path / "a/copy.jpg")
    warnings = []
    captions = [Caption(name, "a thing") for name in series("{}.jpg")]
    found = collect(captions, tmp_path / "a", tmp_path / "b", warn=warnings.append)
    assert seen(found) == [*series("a/{}.jpg"), "b/new.jpg"]
    assert len(warnings) == 1 and "test/0.jpg" in warnings[0]


def test_the_images_of_a_test_file_beside_the_training_file_are_not_unlabeled(tmp_path):
    files = {"my_train.csv": series("a{}.jpg"), "my_test.csv": ["b.jpg", "elsewhere.jpg"]}
    data_set(tmp_path, [*series("a{}.jpg"), "b.jpg", "c.jpg"], files)
    source, warnings = tmp_path / "my_train.csv", []
    captions = read_captions(source) + kept_from_training(source, None, None, warnings.append)
    found = collect(captions, tmp_path, warn=warnings.append)
    assert (seen(found), warnings) == ([*series("a{}.jpg"), "c.jpg"], [])


def test_one_validation_image_is_too_few_to_choose_by(folder):
    found = collect(captioned(range(9)) + captioned([9], "val"), folder)
    assert len(found.validation) == 3 and 9 in numbers(found.validation)
