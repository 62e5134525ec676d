"""BabyAI turned into captioned frames and demonstrations."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_intraspeech.experience.demonstrations import stream_episodes
from keras_intraspeech.experience.frames import Frame
from keras_intraspeech.worlds.babyai import HARMLESS_MOVES, BabyAIEnv


def captioned_frames(env: BabyAIEnv, seeds: range, color: str | None = None) -> Iterator[Frame]:
    """Yields first views of rooms, with captions. None shows a held-out colour other than `color`.

    With `color`, each shows an object of it, which its caption names.
    """
    rng = np.random.default_rng([seeds.start, *(color or "").encode()])
    wanted = {color} if color else set()
    for seed in seeds:
        observation, _ = env.reset(seed=seed, options={"present": list(wanted)})
        if {shown for shown, _ in env.in_view()} & set(env.held_out) == wanted:
            yield Frame(observation["image"], [], env.caption(rng, color))


def demonstrations(env: BabyAIEnv, seeds: range, noise: float = 0.0) -> Iterator[dict[str, Any]]:
    """Yields the bot's episodes of both levels, but for those that concern a held-out colour."""
    for episode in stream_episodes(env, None, seeds, None, noise, HARMLESS_MOVES):
        if not env.concerns_held_out:
            yield episode
