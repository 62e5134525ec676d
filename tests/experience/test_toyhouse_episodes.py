import numpy as np
import pytest
import tensorflow_datasets as tfds

import keras_intraspeech as kis
from keras_intraspeech.experience.seeds import SPLITS
from keras_intraspeech.experience.toyhouse_episodes import EpisodesConfig
from keras_intraspeech.training.agents.episodes import read_episodes
from keras_intraspeech.worlds.toyhouse import HARMLESS_MOVES, MOVES, ToyhouseEnv
from tests import tiny

TASKS = ("lift", "ask_color")


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.utils.gcs_utils, "exists", lambda path: pytest.fail(str(path)))
        config = EpisodesConfig(name="four", tasks=TASKS, episodes=4)
        folder = tmp_path_factory.mktemp("tfds")
        return tfds.load("toyhouse_episodes", data_dir=folder, builder_kwargs={"config": config})


def test_stored_episodes_are_the_recorded_ones(splits):
    options = [{"task": task} for task in TASKS]
    recorded = kis.record_episodes(
        ToyhouseEnv(), None, 4, options=options, noise=0.15, noise_moves=HARMLESS_MOVES
    )
    stored = sorted(splits["train"], key=lambda episode: int(episode["episode_id"]))
    for ours, theirs in zip(read_episodes(stored), read_episodes(recorded), strict=True):
        np.testing.assert_equal(ours, theirs)
    for name, episodes in splits.items():
        assert [int(episode["episode_id"]) in SPLITS[name] for episode in episodes][0]


def test_the_trainer_takes_a_split_and_says_so_of_other_things(splits):
    trainer = kis.AgentTrainer(tiny.model("Agent", num_moves=len(MOVES), sequence_length=64))
    before = trainer.agent.get_weights()
    trainer.fit(splits["train"], verbose=0)
    assert tiny.changed(before, trainer.agent.get_weights())
    with pytest.raises(ValueError, match="Choose one of .*'train'"):
        trainer.fit(splits)
    with pytest.raises(ValueError, match="never end"):
        trainer.fit(splits["train"].repeat())
