"""Training houses that hold nameless toys of random shape among the usual ones."""

from collections.abc import Iterable, Iterator

import numpy as np

from keras_intraspeech.experience.frames import Frame, shows, unlabeled_frames
from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.captions import describe_place
from keras_intraspeech.worlds.toyhouse.strangers import random_toys

STRANGERS = 4
"""Kinds of random shape that a house draws from, beside the built-in ones."""
_HOUSES_PER_CAST = 10
_TWO_ROOM_CHANCE = 0.25


def house_with_strangers(
    seed: int, rooms: int | None = None, held_out: Iterable[str] = HELD_OUT
) -> ToyhouseEnv:
    """Returns an environment with strangers of its own. No task is ever drawn about them."""
    return ToyhouseEnv(rooms, random_toys(np.random.default_rng([seed, 2]), STRANGERS), held_out)


def varied_frames(
    seeds: range, held_out: Iterable[str] = HELD_OUT, captions: bool = False, places: bool = False
) -> Iterator[Frame]:
    """Yields random views of houses of one or two rooms, with ever new strangers.

    With `captions`, it leaves out the views that show a held-out toy. No caption names a stranger.
    With `places`, more houses have two rooms, and some captions are of a doorway or of the room.
    """
    rng, held_out = np.random.default_rng(seeds.start), tuple(held_out)
    for start in range(0, len(seeds), _HOUSES_PER_CAST):
        rooms = 2 if rng.random() < _TWO_ROOM_CHANCE * (1 + places) else 1
        env = house_with_strangers(seeds[start], rooms, held_out)
        for frame in unlabeled_frames(env, seeds[start : start + _HOUSES_PER_CAST]):
            if not captions:
                yield frame
            elif not shows(frame, held_out):
                said = places and describe_place(env.world, rng)
                yield frame._replace(caption=said or env.caption(rng))
