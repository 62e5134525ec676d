"""Frames of any world, as the things that a new word does not mean."""

from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

import gymnasium
import numpy as np

from keras_intraspeech.experience.frames import shows
from keras_intraspeech.experience.play import check_observation
from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.experience.variety import varied_frames

_STEPS, _APART = 12, 4


def moves_of(env: gymnasium.Env) -> Any:
    """Returns the `Discrete` space of an environment's moves."""
    if not isinstance(env, gymnasium.Env):
        raise ValueError(f"Expected an environment, such as gymnasium.make gives. Got {env!r}.")
    space = env.action_space
    moves = space.get("move") if isinstance(space, gymnasium.spaces.Dict) else space
    if not isinstance(moves, gymnasium.spaces.Discrete):
        raise ValueError(f'The actions must be Discrete, or a Dict with a "move". Got {space}.')
    return moves


def wandering_views(env: gymnasium.Env, seed: int) -> Iterator[np.ndarray]:
    """Yields a few frames from each of ever new episodes, in which the moves are random."""
    moves, rng = moves_of(env), np.random.default_rng(seed)
    is_spoken = moves is not env.action_space
    for start in count(world_seeds("train", "frames", seed).start):
        observation, _ = env.reset(seed=start)
        check_observation(observation, env)
        for step in range(_STEPS):
            if step % _APART == 0:
                yield np.array(observation["image"])
            move = int(moves.start + rng.integers(moves.n))
            observation, _, *ends, _ = env.step({"move": move, "text": ""} if is_spoken else move)
            if any(ends):
                break


def toyhouse_views(without: Collection[str], seed: int) -> Iterator[np.ndarray]:
    """Yields views of built-in toys and of random shapes, but of no kind in `without`."""
    frames = varied_frames(world_seeds("train", "frames", seed))
    return (frame.image for frame in frames if not shows(frame, without))
