"""Toyhouse's captioned frames as a TFDS data set. Importing this registers `toyhouse_captions`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from keras_intraspeech.experience.frames import captioned_frames
from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.experience.tfds_builder import ToyhouseBuilder
from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv


@dataclass(eq=False)
class CaptionsConfig(tfds.core.BuilderConfig):
    """What to draw.

    Attributes:
        frames: In the training split. The other two have a tenth as many.
        captions_per_frame: Each is drawn afresh, so two may be the same.
        held_out: Kinds of which no frame shows a pixel.
    """

    frames: int = 2000
    captions_per_frame: int = 5
    held_out: tuple[str, ...] = HELD_OUT

    def __post_init__(self) -> None:
        if min(self.frames, self.captions_per_frame) < 1:
            raise ValueError("frames and captions_per_frame must each be at least 1.")


class ToyhouseCaptions(ToyhouseBuilder):
    """Frames with a grammar's captions, laid out as `coco_captions`. Nothing is downloaded."""

    BUILDER_CONFIGS = [
        CaptionsConfig(name="small", description="2,000 frames with five captions each."),
        CaptionsConfig(
            name="large", description="28,000 frames with five captions each.", frames=28_000
        ),
    ]

    def _features(self, image: tfds.features.Image) -> dict[str, Any]:
        return {
            "image": image,
            "image/filename": tfds.features.Text(),
            "image/id": np.int64,
            "captions": tfds.features.Sequence({"id": np.int64, "text": np.str_}),
        }

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        config = self.builder_config
        count = config.frames if split == "train" else max(1, config.frames // 10)
        env, seeds = ToyhouseEnv(held_out=config.held_out), world_seeds(split, "captions")
        rng, each = np.random.default_rng([seeds.start, 2]), config.captions_per_frame
        # Counting from the split's first seed keeps the ids of all splits apart.
        for number, frame in enumerate(islice(captioned_frames(env, seeds), count), seeds.start):
            # The avatar still stands where it saw this frame.
            texts = [frame.caption, *(env.caption(rng) for _ in range(each - 1))]
            example = {
                "image": frame.image,
                "image/filename": f"{number}.png",
                "image/id": number,
                "captions": {"id": [number * each + i for i in range(each)], "text": texts},
            }
            yield number, example
