"""Made-up things that are pasted on frames, so that a trunk meets more shapes than it would."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

_DRAWN = 48
"""The side at which a sticker is drawn, before it is made smaller."""


def with_stickers(
    frames: np.ndarray,
    captions: Sequence[str],
    names: Sequence[str],
    count: int,
    side: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[str]]:
    """Returns `count` of the frames, each with one sticker, whose name ends its caption.

    A sticker is one to two times `side` pixels wide. Half of the names have a colour of their own.
    """
    shapes, colors = [_shape(rng) for _ in names], rng.integers(256, size=(len(names), 3))
    pasted, said = np.resize(frames, (count, *frames.shape[1:])), []
    for index, frame in enumerate(pasted):
        kind, width = int(rng.integers(len(names))), round(side * rng.uniform(1, 2))
        color = colors[kind] if kind % 2 else rng.integers(256, size=3)
        picture, mask = Image.fromarray(frame), shapes[kind].resize((width, width))
        left, top = rng.integers(np.maximum(np.subtract(picture.size, width), 1)).tolist()
        picture.paste(tuple(color.tolist()), (left, top), mask)
        frame[:] = picture
        said.append(f"{captions[index % len(captions)]} {names[kind]}")
    return pasted, said


def _shape(rng: np.random.Generator) -> Image.Image:
    """Returns the mask of a ragged polygon, perhaps with a hole or a bite."""
    mask, corners = Image.new("L", (_DRAWN, _DRAWN)), rng.integers(4, 14)
    angles = 2 * np.pi * (np.arange(corners) + rng.random(corners)) / corners
    points = rng.uniform(0.25, 1, corners) * [np.cos(angles), np.sin(angles)]
    points = (points - points.min(axis=1, keepdims=True)) * _DRAWN / np.ptp(points, axis=1).max()
    draw = ImageDraw.Draw(mask)
    draw.polygon(points.T.ravel().tolist(), 255)
    if rng.random() < 0.4:
        middle = (rng.uniform(0.3, 0.7, 2) * _DRAWN).tolist()
        draw.circle(middle, rng.uniform(0.1, 0.25) * _DRAWN, 0)
    return mask
