"""Toyhouse's demonstrations as a TFDS data set. Importing this registers `toyhouse_episodes`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from keras_intraspeech.experience.demonstrations import stream_episodes
from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.experience.tfds_builder import ToyhouseBuilder
from keras_intraspeech.worlds.toyhouse import GOALS, HARMLESS_MOVES, HELD_OUT, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS


@dataclass(eq=False)
class EpisodesConfig(tfds.core.BuilderConfig):
    """What to record.

    Attributes:
        tasks: They take turns.
        episodes: In the training split. The other two have a tenth as many.
        noise: See `kis.record_episodes`.
        held_out: Kinds that no episode is about.
    """

    tasks: tuple[str, ...] = GOALS
    episodes: int = 1000
    noise: float = 0.15
    held_out: tuple[str, ...] = HELD_OUT


class ToyhouseEpisodes(ToyhouseBuilder):
    """The scripted expert's episodes, in the RLDS layout. They are made here, not downloaded."""

    BUILDER_CONFIGS = [
        EpisodesConfig(name="small", description="1,000 episodes of all ten tasks."),
        EpisodesConfig(
            name="paper",
            description="The demonstrations of agent_toyhouse_paper.",
            tasks=DEFAULT_TASKS,
            episodes=15_000,
        ),
    ]

    def _features(self, image: tfds.features.Image) -> dict[str, Any]:
        step = {
            "observation": {"image": image, "text": tfds.features.Text()},
            "action": {"move": np.int32, "text": tfds.features.Text()},
            "made_move": np.int32,
            **dict.fromkeys(("reward", "discount"), np.float32),
            **dict.fromkeys(("is_first", "is_last", "is_terminal"), np.bool_),
        }
        return {"episode_id": np.int64, "steps": tfds.features.Dataset(step)}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        config = self.builder_config
        count = config.episodes if split == "train" else max(1, config.episodes // 10)
        env, seeds = ToyhouseEnv(held_out=config.held_out), world_seeds(split)[:count]
        options = [{"task": task} for task in config.tasks]
        for episode in stream_episodes(env, None, seeds, options, config.noise, HARMLESS_MOVES):
            yield episode["episode_id"], episode
