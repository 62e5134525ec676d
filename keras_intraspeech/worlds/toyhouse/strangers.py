"""Toys of random shape. They teach speech what sets any thing apart from the others."""

import colorsys
import string
from dataclasses import replace
from typing import Any

import numpy as np

from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.objects import AXES, SHAPES, ObjectSpec, Part

_TRIMS = ((240, 236, 222), (96, 62, 36), (214, 170, 70), (62, 60, 66), (170, 175, 185))
_PAINTED, _LOW, _LYING = 0.3, 0.25, 0.15
"""The shares that have colours of their own, that are low, and that lie on their side."""


def random_toys(rng: np.random.Generator, count: int) -> list[ObjectSpec]:
    """Returns toys for `extra_objects`, each a pile of solids with a few more stuck on."""
    names = ("".join(rng.choice(list(string.ascii_lowercase), 16)) for _ in range(count))
    return [ObjectSpec(name, _parts(rng)) for name in names]


def _parts(rng: np.random.Generator) -> tuple[Part, ...]:
    form, main = rng.random(), _paint(rng) if rng.random() < _PAINTED else "main"
    height = rng.uniform(0.25, 0.55) if form < _LOW else rng.uniform(0.55, 1.0)
    heights = height * rng.dirichlet([3.0] * int(rng.integers(1, 5)))
    body, widest = int(rng.integers(len(heights))), rng.uniform(0.4 if height > 0.75 else 0.7, 1.0)
    parts = []
    for index, (tall, top) in enumerate(zip(heights, np.cumsum(heights), strict=True)):
        width = widest * (1 if index == body else rng.uniform(0.2, 1.0))
        depth = width if rng.random() < 0.6 else rng.uniform(0.3, 1.0) * width
        color = main if index == body or rng.random() < 0.5 else _paint(rng)
        parts.append(_part(rng, (0.0, top - tall / 2, 0.0), (width, tall + 0.02, depth), color, 0.2))
    for _ in range(int(rng.integers(0, 4))):
        (x, z), size = rng.uniform(-0.42, 0.42, 2) * widest, rng.uniform(0.08, 0.45, 3)
        center = x, rng.uniform(size[1] / 2, height), z
        part = _part(rng, center, tuple(size), main if rng.random() < 0.5 else _paint(rng), 0.6)
        mirrors = pick(rng, [[(1, 1)], [(1, 1), (-1, 1)], [(1, 1), (-1, 1), (1, -1), (-1, -1)]])
        parts += [replace(part, center=(a * x, center[1], b * z)) for a, b in mirrors]
    return tuple(_on_its_side(parts, height) if form > 1 - _LYING else parts)


def _part(rng: np.random.Generator, center: Any, size: Any, color: Any, tilted: float) -> Part:
    shape = pick(rng, SHAPES)
    tilts = shape in ("cylinder", "cone") and rng.random() < tilted
    return Part(shape, center, size, color, pick(rng, AXES) if tilts else "y")


def _paint(rng: np.random.Generator) -> tuple[int, ...]:
    if rng.random() < 0.5:
        return pick(rng, _TRIMS)
    hue, saturation, value = rng.uniform((0, 0.2, 0.35), 1)
    return tuple(int(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, value))


def _on_its_side(parts: list[Part], height: float) -> list[Part]:
    lowest, swap = min(p.center[0] - p.size[0] / 2 for p in parts), str.maketrans("xy", "yx")
    return [
        replace(
            part,
            center=(part.center[1] - height / 2, part.center[0] - lowest, part.center[2]),
            size=(part.size[1], part.size[0], part.size[2]),
            axis=part.axis.translate(swap),
        )
        for part in parts
    ]
