"""Toys of random shape. Among them, a toy that is merely strange is no longer worth noticing."""

import colorsys
import string
from dataclasses import replace
from typing import Any

import numpy as np

from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.objects import AXES, SHAPES, ObjectSpec, Part

_TRIMS = ((240, 236, 222), (96, 62, 36), (214, 170, 70), (62, 60, 66), (170, 175, 185))
_PAINTED, _LOW, _THIN, _LYING = 0.3, 0.2, 0.25, 0.15
"""The shares of restyled toys that have colours of their own, and that have each other form."""


def random_toys(rng: np.random.Generator, count: int) -> list[ObjectSpec]:
    """Returns toys for `extra_objects`, each a pile of solids with a few more stuck on."""
    names = ("".join(rng.choice(list(string.ascii_lowercase), 16)) for _ in range(count))
    return [ObjectSpec(name, _parts(rng)) for name in names]


def restyled(rng: np.random.Generator, toy: ObjectSpec) -> ObjectSpec:
    """Repaints a random toy, and may squash it or lay it on its side, as real things vary."""
    paints: dict[Any, Any] = {part.color: _paint(rng) for part in toy.parts}
    paints["main"] = _paint(rng) if rng.random() < _PAINTED else "main"
    form, squeeze = rng.random(), rng.uniform(0.4, 0.7)
    scale = (1, squeeze, 1) if form < _LOW else (squeeze, 1, squeeze) if form > 1 - _THIN else 1
    parts = [
        Part(p.shape, _times(p.center, scale), _times(p.size, scale), paints[p.color], p.axis)
        for p in toy.parts
    ]
    if form > 1 - _LYING:
        lowest, swap = min(p.center[0] - p.size[0] / 2 for p in parts), str.maketrans("xy", "yx")
        for index, part in enumerate(parts):
            (x, y, z), (width, height, depth) = part.center, part.size
            center, size = (y - toy.height / 2, x - lowest, z), (height, width, depth)
            parts[index] = replace(part, center=center, size=size, axis=part.axis.translate(swap))
    return ObjectSpec(toy.name, tuple(parts))


def _times(vector: tuple[float, ...], scale: Any) -> Any:
    return tuple(np.multiply(vector, scale).tolist())


def _paint(rng: np.random.Generator) -> tuple[int, ...]:
    if rng.random() < 0.55:
        return pick(rng, _TRIMS)
    hue, saturation, value = rng.uniform((0, 0.2, 0.35), 1)
    return tuple(int(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, value))


def _parts(rng: np.random.Generator) -> tuple[Part, ...]:
    heights = rng.uniform(0.55, 1.0) * rng.dirichlet([3.0] * int(rng.integers(1, 4)))
    main = int(rng.integers(len(heights)))
    parts = []
    for index, (height, top) in enumerate(zip(heights, np.cumsum(heights), strict=True)):
        width = rng.uniform(0.5 if index == main else 0.15, 1.0)
        depth = width if rng.random() < 0.6 else rng.uniform(0.3, 1.0)
        center, size = (0.0, top - height / 2, 0.0), (width, height + 0.02, depth)
        parts.append(_part(rng, center, size, 1.0 if index == main else 0.5, 0.2))
    for _ in range(int(rng.integers(0, 4))):
        x, z = rng.uniform(-0.38, 0.38, 2)
        extent = rng.uniform(0.08, 0.45, 3)
        y = rng.uniform(extent[1] / 2, heights.sum())
        part = _part(rng, (x, y, z), tuple(extent), 0.5, 0.6)
        parts.append(part)
        if rng.random() < 0.6:
            parts.append(Part(part.shape, (-x, y, z), part.size, part.color, part.axis))
    return tuple(parts)


def _part(
    rng: np.random.Generator,
    center: tuple[float, float, float],
    size: tuple[float, float, float],
    main_chance: float,
    tilt_chance: float,
) -> Part:
    shape = pick(rng, SHAPES)
    tilts = shape in ("cylinder", "cone") and rng.random() < tilt_chance
    axis = pick(rng, AXES) if tilts else "y"
    if rng.random() < main_chance:
        return Part(shape, center, size, "main", axis)
    red, green, blue = pick(rng, _TRIMS) if rng.random() < 0.7 else rng.integers(256, size=3)
    return Part(shape, center, size, (int(red), int(green), int(blue)), axis)
