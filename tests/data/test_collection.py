import shutil

import pytest

from keras_intraspeech.data import Caption
from keras_intraspeech.data.caption_files.collection import collect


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
