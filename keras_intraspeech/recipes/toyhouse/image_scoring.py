"""Scores of the two image models in Toyhouse, on houses that no recipe trains on."""

import math
from collections import Counter
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.evaluation import Share, naming_scores
from keras_intraspeech.evaluation.metrics import IN_VIEW, mentions
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import Frame, shows, unlabeled_frames
from keras_intraspeech.layers.quantiser import digits
from keras_intraspeech.worlds.toyhouse import COLORS, KINDS, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.captions import article

RIVALS = 9
_MOST_VIEWS = 200
_Named = frozenset[tuple[str | None, str]]


class Reconstruction(NamedTuple):
    """What survives encoding and decoding.

    Attributes:
        psnr: In decibels, from the squared error over all frames together.
        codes_used: The codes that some frame was given.
        original, reconstructed: A captioner's pair precision on each.
    """

    psnr: float
    codes_used: Share
    original: Share
    reconstructed: Share


class Ranking(NamedTuple):
    """The frames that are likelier under their own caption than under any of nine others.

    Attributes:
        any_views: The others are of random views of the same house, and may be true of this one.
        ideal: The same, by the world's own odds of naming those toys in this view and in any.
        other_toys: The others are of views of that house, and name a toy that this one lacks.
    """

    any_views: Share
    ideal: Share
    other_toys: Share


class Drawing(NamedTuple):
    """The drawings whose caption gives a toy the colour asked for, and those that name its kind."""

    color: Share
    kind: Share


def score_vqvae(
    vqvae: Any, captioner: Any, split: str = "test", frames: int = 2000
) -> Reconstruction:
    """Reconstructs random views, and lets `captioner` read them."""
    views = list(islice(unlabeled_frames(ToyhouseEnv(), world_seeds(split, "frames")), frames))
    images = np.stack([view.image for view in views])
    codes = vqvae.encode(images)
    redrawn = vqvae.decode(codes)
    error = np.mean(
        [np.square(a - np.float32(b)).mean() for a, b in zip(images, redrawn, strict=True)]
    )
    truths, pixels = [view.objects for view in views], images[0, ..., 0].size
    original, reconstructed = (
        naming_scores(captioner.generate(x), truths, KINDS, COLORS, pixels)["pair_precision"]
        for x in (images, redrawn)
    )
    size, depth = vqvae.backbone.config["codebook_size"], len(vqvae.backbone.quantisers)
    parts = digits(codes.ravel(), size, depth).T
    used = Share(sum(len(np.unique(part)) for part in parts), depth * size)
    return Reconstruction(float(10 * np.log10(255**2 / error)), used, original, reconstructed)


def score_ranking(painter: Any, rooms: int = 1, split: str = "test", houses: int = 500) -> Ranking:
    """Ranks ten captions for one view of each house.

    A caption with the very same words as the frame's own is no rival. Views of a held-out toy have
    no captions.
    """
    env = ToyhouseEnv(rooms)
    trials = [_trial(env, seed) for seed in world_seeds(split, "captions")[:houses]]
    everywhere = sum((trial.namings for trial in trials), Counter[_Named]())
    sizes = Counter(len(named) for named in everywhere.elements())
    pairs = Counter(pair for named in everywhere.elements() for pair in named)

    def lift(namings: Counter[_Named], named: _Named) -> float:
        chance = math.prod((1 + pairs[pair]) / (1 + pairs.total()) for pair in named)
        return namings[named] / (chance * math.factorial(len(named)) * (1 + sizes[len(named)]))

    asked = [list(dict.fromkeys([t.own.caption, *t.views, *t.others])) for t in trials]
    padded = [texts + texts[:1] * (1 + 2 * RIVALS - len(texts)) for texts in asked]
    scores = painter.compare([trial.own.image for trial in trials], padded)
    wins, rng = [], np.random.default_rng(0)
    for (own, views, others, namings), texts, row in zip(trials, asked, scores, strict=True):
        model = dict(zip(texts, row, strict=False))
        ideal = {text: (lift(namings, _named(text)), rng.random()) for text in texts}
        contests: Any = (model, views), (ideal, views), (model, others)
        wins.append(
            [
                all(score[own.caption] > score[text] for text in rivals if text != own.caption)
                for score, rivals in contests
            ]
        )
    return Ranking(*(Share(int(hits), houses) for hits in np.sum(wins, axis=0)))


class _Trial(NamedTuple):
    own: Frame
    views: list[str]
    others: list[str]
    namings: Counter[_Named]
    """What is named by many captions of the frame."""


def _trial(env: ToyhouseEnv, seed: int) -> _Trial:
    env.reset(seed=seed, options={"task": "free"})
    rng = np.random.default_rng(seed)
    wandered = (Frame(o["image"], info["objects"]) for o, info in iter(env.wander, None))
    frames = (
        frame._replace(caption=env.caption(rng))
        for frame in wandered
        if not shows(frame, env.setting.held_out)
    )
    own = next(frames)
    namings = Counter(_named(env.caption(rng)) for _ in range(100))
    shown = [thing for thing in own.objects if thing["pixels"] >= IN_VIEW]
    true = {(color, thing["kind"]) for thing in shown for color in (thing["color"], None)}
    views, others = [], []
    for frame in islice(frames, _MOST_VIEWS):
        views.append(frame.caption)
        if not _named(frame.caption) <= true:
            others.append(frame.caption)
        if len(others) == RIVALS:
            break
    return _Trial(own, views[:RIVALS], others, namings)


def _named(caption: str) -> _Named:
    return frozenset(mentions(caption, KINDS, COLORS))


def draw_every_toy(
    painter: Any, split: str, repeats: int, **options: Any
) -> tuple[list[tuple[str, str]], np.ndarray]:
    """Returns each colour and kind of toy `repeats` times, and a drawing of "a COLOUR KIND".

    `options` are those of `ImageTransformer.generate`.
    """
    pairs = list(product(COLORS, KINDS)) * repeats
    texts = [f"{article(color)} {color} {kind}" for color, kind in pairs]
    return pairs, painter.generate(texts, world_seeds(split)[0], **options)


def score_drawings(
    painter: Any, captioner: Any, split: str = "test", repeats: int = 2, **options: Any
) -> Drawing:
    """Lets `captioner` read what `draw_every_toy` draws."""
    pairs, images = draw_every_toy(painter, split, repeats, **options)
    read = [mentions(caption, KINDS, COLORS) for caption in captioner.generate(images)]
    hits = [
        sum(
            any(said[part] == pair[part] for said in all_said)
            for pair, all_said in zip(pairs, read, strict=True)
        )
        for part in (0, 1)
    ]
    return Drawing(*(Share(count, len(pairs)) for count in hits))
