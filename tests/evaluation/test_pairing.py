import json

import pytest

from keras_intraspeech.data import Caption
from keras_intraspeech.evaluation.pairing import held_out_split, pair_files


@pytest.fixture
def pair(tmp_path):
    def pair(references, candidates, **options):
        paths = tmp_path / "references.json", tmp_path / "candidates.json"
        for path, content in zip(paths, (references, candidates), strict=True):
            path.write_text(json.dumps(content))
        return pair_files(*paths, **options)

    return pair


def named(*names):
    return [{"image": name, "caption": f"of {name}"} for name in names]


@pytest.mark.parametrize(
    "references, candidates",
    [
        (["a.jpg", "b"], ["/data/photos/a.jpg", "photos/b.PNG"]),
        (["train/a.jpg", "v1.2.jpg"], ["a", "v1.2"]),
        (["C:\\old\\CAFÉ.JPG", "./b.jpg"], ["new/cafe\u0301.jpg", "b.jpg"]),
        (["cats/1.jpg", "dogs/1.jpg", "1.jpg"], ["all/cats/1.jpg", "all/dogs/1.jpg", "all/1.jpg"]),
        (["a.jpg", "a.png", "A.png"], ["in/a.jpg", "in/a.png", "in/A.png"]),
    ],
)
def test_names_match_however_their_paths_are_spelled(pair, references, candidates):
    pairs = pair(named(*references), named(*reversed(candidates)))
    expected = {f"of {a}": [f"of {b}"] for a, b in zip(candidates, references, strict=True)}
    assert dict(zip(pairs.candidates, pairs.references, strict=True)) == expected


def test_images_on_one_side_only_are_listed(pair):
    references = [*named("cats/1.jpg", "b.jpg", "c.jpg"), {"image": "d.jpg", "caption": ""}]
    pairs = pair(references, named("dogs/1.jpg", "cats/1.jpg", "c.png", "d.jpg"))
    assert pairs.candidates == ["of cats/1.jpg"]
    assert (pairs.missing, pairs.extra) == (["b.jpg", "c.jpg"], ["dogs/1.jpg", "c.png", "d.jpg"])


@pytest.mark.parametrize(
    "references",
    [
        {
            "images": [{"id": 1, "file_name": "2.jpg"}, {"id": 2, "file_name": "1.jpg"}],
            "annotations": [{"image_id": 1, "caption": "one"}, {"image_id": 2, "caption": "two"}],
        },
        {
            "images": [
                {"filename": "2.jpg", "imgid": 0, "cocoid": 1, "sentences": [{"raw": "one"}]},
                {"filename": "1.jpg", "imgid": 1, "cocoid": 2, "sentences": [{"raw": "two"}]},
            ]
        },
    ],
    ids=["coco", "karpathy"],
)
def test_coco_results_match_by_id_and_other_files_by_name(pair, references):
    assert pair(references, [{"image_id": 1, "caption": "x"}]).references == [["one"]]
    assert pair(references, [{"image": "1", "caption": "x"}]).references == [["two"]]
    assert pair(references, [{"image_id": "1.jpg", "caption": "x"}]).references == [["two"]]


def test_a_repeated_candidate_counts_once(pair):
    assert pair(named("a.jpg"), named("a.jpg", "a.jpg")).candidates == ["of a.jpg"]


@pytest.mark.parametrize(
    "references, candidates, cause",
    [
        (named("a.jpg"), named("b.jpg"), "such as 'b.jpg', is among .* such as 'a.jpg'"),
        (named("a.jpg"), {"a.jpg": ["x", "y"]}, "2 different captions for 'a.jpg'"),
        (named("a.jpg"), named("x/a.jpg", "y/a.jpg"), "'x/a.jpg' and 'y/a.jpg' both fit"),
        (named("x/a.jpg", "y/a.jpg"), named("a.jpg"), "fits both 'x/a.jpg' and 'y/a.jpg'"),
        (named("a.jpg"), [{"image": "a.jpg", "guess": "x"}], "with --candidate-column"),
        ({"a.jpg": ""}, named("a.jpg"), "Every caption .* is empty"),
    ],
)
def test_what_is_unclear_is_refused(pair, references, candidates, cause):
    with pytest.raises(ValueError, match=cause):
        pair(references, candidates)


def test_the_test_split_comes_before_validation_unless_it_has_no_captions():
    def split(**texts):
        return held_out_split([Caption("a", text, name) for name, text in texts.items()], "f")

    assert split(train="x", dev="x", test="x") == "test"
    assert split(train="x", dev="x", test="") == "dev"
    assert held_out_split([Caption("a", "x")], "f") is None
    with pytest.raises(ValueError, match="one of extra, train with --split"):
        split(train="x", extra="x")
