import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from keras_intraspeech.data import read_image
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import captioned_frames, unlabeled_frames
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


def metadata(folder):
    return [json.loads(line) for line in Path(folder, "metadata.jsonl").read_text().splitlines()]


def test_frames_and_captions_come_from_training_houses(run):
    report = run("render", "--count", 6, "--out", "a/b", "--seed", 3, "--rooms", 2, "--json").json
    assert report == {"folder": "a/b", "frames": 6, "metadata": "a/b/metadata.jsonl"}
    frames = captioned_frames(ToyhouseEnv(rooms=2), world_seeds("train", "captions", 3)[2**23 :])
    for row, frame in zip(metadata("a/b"), islice(frames, 6), strict=True):
        assert row["text"] == frame.caption
        np.testing.assert_array_equal(read_image(Path("a/b", row["file_name"])), frame.image)
    assert len(list(Path("a/b").iterdir())) == 7


def test_each_shown_kind_gets_its_own_frames(run, mushroom):
    shown = ["--show", "mushroom", "--show", "Drum", "--show", "drum"]
    assert run("render", "--count", 3, "--out", "a", "--objects", mushroom, *shown).status == 0
    named = [{"mushroom", "drum"} & set(row["text"].split()) for row in metadata("a")]
    assert named == [{"mushroom"}] * 3 + [{"drum"}] * 3


def test_frames_without_captions_are_not_filtered(run):
    assert run("render", "--count", 12, "--out", ".", "--no-captions").status == 0
    frames = islice(unlabeled_frames(ToyhouseEnv(), world_seeds("train", "frames")[2**23 :]), 12)
    for path, frame in zip(sorted(Path().iterdir()), frames, strict=True):
        np.testing.assert_array_equal(read_image(path), frame.image)


def test_a_folder_in_use_is_left_alone(run):
    Path("metadata.jsonl").write_text("mine")
    assert run("render", "--count", 1, "--out", ".").refused("not empty")
    assert run("render", "--count", 1, "--out", "metadata.jsonl").refused("not a folder")
    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("metadata.jsonl", "mine")]


def test_a_toy_too_small_to_see_ends_the_search(run):
    part = {"shape": "box", "center": [0, 0.1, 0], "size": [0.01] * 3, "color": "main"}
    Path("toys.json").write_text(json.dumps([{"name": "speck", "parts": [part]}]))
    shown = ["--objects", "toys.json", "--show", "drum", "--show", "speck"]
    assert run("render", "--count", 1, "--out", "a", *shown).refused("'speck'", "larger")
    assert list(Path("a").iterdir()) == []


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--count", 0], "1 to 1,000,000"),
        (["--count", 600_000, "--show", "drum", "--show", "ball"], "1,200,000"),
        (["--show", "drun"], "Did you mean 'drum'"),
        (["--show", "drum", "--no-captions"], "never chosen"),
        (["--objects", "absent.json"], "absent.json"),
        (["--seed", 10**9], "seed"),
        (["--out", ""], "empty"),
    ],
)
def test_bad_input_writes_nothing(run, arguments, cause):
    assert run("render", "--count", 1, "--out", "a", *arguments).refused(cause)
    assert list(Path().iterdir()) == []
