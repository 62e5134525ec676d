"""Training houses that hold toys of random shape among the usual ones."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from keras_intraspeech.experience.frames import VIEWS_PER_HOUSE, Frame, shows, unlabeled_frames
from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.captions import describe, describe_place
from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.objects import ObjectSpec
from keras_intraspeech.worlds.toyhouse.strangers import random_toys

STRANGERS = 4
"""Kinds of random shape that a house draws from, beside the built-in ones."""
_HOUSES_PER_CAST = 10
_TWO_ROOM_CHANCE = 0.25
_NAMED_CAST = 20


def house_with_strangers(
    seed: int, rooms: int | None = None, held_out: Iterable[str] = HELD_OUT
) -> ToyhouseEnv:
    """Returns an environment with strangers of its own. No task is ever drawn about them."""
    return ToyhouseEnv(rooms, random_toys(np.random.default_rng([seed, 2]), STRANGERS), held_out)


def varied_frames(
    seeds: range, held_out: Iterable[str] = HELD_OUT, captions: bool = False
) -> Iterator[Frame]:
    """Yields random views of houses of one or two rooms, with ever new strangers.

    With `captions`, it leaves out the views that show a held-out toy. No caption names a stranger.
    """
    rng, held_out = np.random.default_rng(seeds.start), tuple(held_out)
    for start in range(0, len(seeds), _HOUSES_PER_CAST):
        rooms = 2 if rng.random() < _TWO_ROOM_CHANCE else 1
        env = house_with_strangers(seeds[start], rooms, held_out)
        for frame in unlabeled_frames(env, seeds[start : start + _HOUSES_PER_CAST]):
            if not captions:
                yield frame
            elif not shows(frame, held_out):
                yield frame._replace(caption=env.caption(rng))


def frames_naming(
    strangers: Sequence[ObjectSpec], seeds: range, held_out: Iterable[str] = HELD_OUT
) -> Iterator[Frame]:
    """Yields captioned views of houses in which half the toys are `strangers`, and none held out.

    A caption names a stranger as it does any toy. Some are of a doorway or of the room.
    """
    rng = np.random.default_rng(seeds.start)
    for start in range(0, len(seeds), 2 * _HOUSES_PER_CAST):
        cast = [strangers[index] for index in rng.permutation(len(strangers))[:_NAMED_CAST]]
        env = ToyhouseEnv(pick(rng, (1, 2)), cast, held_out, held_out_share=0)
        names = *env.setting.known, *env.setting.extra
        for seed in seeds[start : start + 2 * _HOUSES_PER_CAST]:
            env.reset(seed=seed, options={"task": "free"})
            for _ in range(VIEWS_PER_HOUSE):
                observation, info = env.wander(names)
                caption = describe_place(env.world, rng) or describe(env.world, rng, names)
                yield Frame(observation["image"], info["objects"], caption)
