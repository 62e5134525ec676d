import pickle
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

from keras_intraspeech.experience.toyhouse_captions import CaptionsConfig
from keras_intraspeech.experience.toyhouse_episodes import EpisodesConfig


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "exists", lambda path: pytest.fail(str(path)))


@pytest.mark.parametrize(
    ("name", "cls", "size"),
    [
        ("toyhouse_captions", CaptionsConfig, "frames"),
        ("toyhouse_episodes", EpisodesConfig, "episodes"),
    ],
)
def test_a_changed_config_gets_data_of_its_own(tmp_path, name, cls, size):
    for count in (2, 3, 2):
        options = {"config": cls(name="mine", **{size: count})}
        data = tfds.load(name, split="train", data_dir=tmp_path, builder_kwargs=options)
        assert len(data) == count
    assert len(list((tmp_path / name).glob("mine*"))) == 2


def test_equal_settings_share_a_folder_and_other_settings_do_not(tmp_path):
    def builder(**settings):
        config = EpisodesConfig(name="mine", **settings)
        return tfds.builder("toyhouse_episodes", data_dir=tmp_path, config=config)

    first = builder(tasks=("go",))
    assert first.data_dir == builder(tasks=["go"]).data_dir
    assert first.data_dir == pickle.loads(pickle.dumps(first)).data_dir
    changes = [{}, {"noise": 0.1}, {"held_out": ("bus",)}, {"tasks": ("lift",)}]
    assert len({builder(**change).data_dir for change in changes}) == 4


@pytest.mark.parametrize(
    "name",
    [
        "toyhouse_captions/small",
        "toyhouse_captions/large",
        "toyhouse_episodes/small",
        "toyhouse_episodes/paper",
    ],
)
def test_the_built_in_configs_look_where_their_data_was_prepared(tmp_path, name):
    assert Path(tfds.builder(name, data_dir=tmp_path).data_dir) == tmp_path / name / "1.0.0"
