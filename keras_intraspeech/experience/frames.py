"""Toyhouse turned into frames, with and without captions.

Each function yields without end; take what you need with `itertools.islice` or `stack`.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.captions import describe
from keras_intraspeech.worlds.toyhouse.scene import Pose, Thing
from keras_intraspeech.worlds.toyhouse.world import World

VIEWS_PER_HOUSE = 4
POINTED_OUT = 50
"""Pixels that a toy must show to be the subject of a caption that teaches its name."""
_CLOSE = 1.1, 1.5  # Metres. From any nearer, the frame cuts off a toy on the floor.
_ASIDE = 15.0  # Degrees.
_CLOSE_PIXELS = 120


class Frame(NamedTuple):
    """A picture, the ground truth that scores captions of it, and its caption if it has one."""

    image: np.ndarray
    objects: list[dict[str, Any]]
    caption: str = ""


def unlabeled_frames(env: ToyhouseEnv, seeds: Iterable[int]) -> Iterator[Frame]:
    """Yields random views of random houses. None is chosen or dropped for what it shows."""
    for seed in seeds:
        env.reset(seed=seed, options={"task": "free"})
        for _ in range(VIEWS_PER_HOUSE):
            observation, info = env.wander()
            yield Frame(observation["image"], info["objects"])


def captioned_frames(env: ToyhouseEnv, seeds: range) -> Iterator[Frame]:
    """Yields captioned views that show no pixel of a held-out or extra kind."""
    rng = np.random.default_rng(seeds.start)
    unfamiliar = {*env.setting.held_out, *env.setting.extra}
    for frame in unlabeled_frames(env, seeds):
        if not shows(frame, unfamiliar):
            yield frame._replace(caption=env.caption(rng))


def frames_showing(env: ToyhouseEnv, kind: str, seeds: range) -> Iterator[Frame]:
    """Yields one view a house of `kind`, whose caption names it.

    No other held-out or extra kind shows, so the frame counts towards one word's budget only.
    """
    rng = np.random.default_rng([seeds.start, *kind.encode()])
    others = {*env.setting.held_out, *env.setting.extra} - {kind}
    for seed in seeds:
        env.reset(seed=seed, options={"task": "free", "present": [kind]})
        for _ in range(50):
            observation, info = env.wander()
            frame = Frame(observation["image"], info["objects"])
            if shows(frame, {kind}, POINTED_OUT) and not shows(frame, others):
                yield frame._replace(caption=env.caption(rng, mention=kind))
                break


def close_ups(env: ToyhouseEnv, seeds: range) -> Iterator[Frame]:
    """Yields a view from near each known toy, with a caption that names its kind.

    No pixel of a held-out or extra kind shows.
    """
    rng = np.random.default_rng([seeds.start, 1])
    known = env.setting.known
    for seed in seeds:
        env.reset(seed=seed, options={"task": "free"})
        for toy in (toy for toy in env.world.toys if toy.kind in known):
            if (world := _facing(env.world, toy, rng)) is None:
                continue
            shown = {other.kind for other in world.toys if world.pixels(other)}
            if world.pixels(toy) >= _CLOSE_PIXELS and shown <= set(known):
                objects = [{"kind": t.kind, "pixels": world.pixels(t)} for t in world.toys]
                yield Frame(world.view.image, objects, describe(world, rng, known, toy.kind))


def _facing(world: World, toy: Thing, rng: np.random.Generator) -> World | None:
    for _ in range(50):
        world.jump(rng, None)
        (distance, bearing), pose = world.locate(toy.x, toy.z), world.house.pose
        if _CLOSE[0] <= distance <= _CLOSE[1]:
            heading = pose.heading + bearing + rng.uniform(-_ASIDE, _ASIDE)
            return world.seen_from(Pose(pose.x, pose.z, heading % 360))
    return None


def stack(frames: Iterable[Frame], count: int) -> tuple[np.ndarray, list[str]]:
    """Returns the first `count` frames' images as one array, and their captions."""
    images, captions = np.empty((0, 0, 0, 3), np.uint8), []
    for index, frame in enumerate(islice(frames, count)):
        if index == 0:
            images = np.empty((count, *frame.image.shape), np.uint8)
        images[index] = frame.image
        captions.append(frame.caption)
    return images[: len(captions)], captions


def shows(frame: Frame, kinds: Collection[str], pixels: int = 1) -> bool:
    """Says whether a thing of one of those kinds shows so many pixels."""
    return any(thing["kind"] in kinds and thing["pixels"] >= pixels for thing in frame.objects)
