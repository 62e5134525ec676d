import re

import numpy as np
import pytest
import tensorflow_datasets as tfds

from keras_intraspeech.data.examples import caption_batches
from keras_intraspeech.experience.frames import shows, unlabeled_frames
from keras_intraspeech.experience.seeds import SPLITS, world_seeds
from keras_intraspeech.experience.toyhouse_captions import CaptionsConfig
from keras_intraspeech.worlds.toyhouse import HELD_OUT, KINDS, ToyhouseEnv
from tests import tiny


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.utils.gcs_utils, "exists", lambda path: pytest.fail(str(path)))
        config = CaptionsConfig(name="forty", frames=40, captions_per_frame=3)
        folder = tmp_path_factory.mktemp("tfds")
        return tfds.load("toyhouse_captions", data_dir=folder, builder_kwargs={"config": config})


def test_the_layout_is_that_of_coco_captions(splits):
    spec = splits["train"].element_spec
    assert set(spec) == {"image", "image/filename", "image/id", "captions"}
    captions = {name: (s.dtype.name, s.shape.as_list()) for name, s in spec["captions"].items()}
    assert captions == {"id": ("int64", [None]), "text": ("string", [None])}
    assert {name: len(split) for name, split in splits.items()} == {
        "train": 40,
        "validation": 4,
        "test": 4,
    }


@pytest.mark.parametrize("split", SPLITS)
def test_frames_are_from_the_splits_houses_and_show_no_held_out_toy(splits, split):
    drawn = unlabeled_frames(ToyhouseEnv(), world_seeds(split, "captions")[:30])
    truth = {frame.image.tobytes(): frame for frame in drawn}
    assert any(shows(frame, HELD_OUT) for frame in truth.values())
    named = 0
    for example in splits[split].as_numpy_iterator():
        frame = truth[example["image"].tobytes()]
        assert int(example["image/id"]) in SPLITS[split] and not shows(frame, HELD_OUT)
        words = re.findall(r"\w+", b" ".join(example["captions"]["text"]).decode())
        kinds = set(words) & set(KINDS)
        assert all(shows(frame, {kind}) for kind in kinds)
        named += len(kinds)
    assert named


def test_a_split_is_ready_for_fit(splits):
    preprocessor = tiny.model("Captioner", sequence_length=80).preprocessor
    batches = caption_batches(splits["train"], None, preprocessor, batch_size=30)
    assert [np.shape(batch["images"]) for batch in batches] == [(30, 8, 12, 3)] * 4


def test_an_empty_config_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        CaptionsConfig(name="none", captions_per_frame=0)
