import colorsys
import itertools

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse.objects import (
    AVATAR,
    COLORS,
    FURNITURE,
    HELD_OUT,
    KINDS,
    RGB,
    SIZES,
    SURFACES,
    TOY_SIZE,
    catalogue,
)
from keras_intraspeech.worlds.toyhouse.renderer import Renderer
from keras_intraspeech.worlds.toyhouse.scene import ROOM_NAMES, House, Pose, Room, Thing

SPECS = catalogue()
RENDERER = Renderer(SPECS)
BLOCK = {"shape": "box", "center": [0, 0.5, 0], "size": [1, 1, 1], "color": "main"}


def look(kind, color, heading, distance=2.0):
    thing = Thing(0, kind, color, 0, 0, distance, heading, (TOY_SIZE,) * 3)
    room = Room("kitchen", -4, -4, 4, 4, (200, 200, 200), 0)
    return RENDERER.draw(House([room], [], [thing], Pose(0, 0, 0)))


def name_of(rgb):
    """Names a colour by its hue, or by its lightness where it has next to no hue."""
    if np.ptp(rgb) < 30:
        return "white" if min(rgb) > 160 else "black" if max(rgb) < 70 else "grey"
    hues = {n: colorsys.rgb_to_hsv(*RGB[n])[0] for n in COLORS if n not in ("white", "black")}
    hue = colorsys.rgb_to_hsv(*rgb)[0]
    return min(hues, key=lambda name: abs((hues[name] - hue + 0.5) % 1 - 0.5))


def test_no_word_has_two_meanings():
    words = [*KINDS, *FURNITURE, AVATAR, *COLORS, *ROOM_NAMES]
    assert len(set(words)) == len(words)
    assert list(SPECS) == [*KINDS, *FURNITURE, AVATAR]
    assert len(KINDS) >= 20 and len(COLORS) == 10
    assert {*HELD_OUT, "guitar", "duck", "ball", "bus", "plane", "pear"} <= set(KINDS)


@pytest.mark.parametrize("kind", SPECS)
def test_built_in_objects_stand_on_the_ground_within_their_box(kind):
    centers = np.array([part.center for part in SPECS[kind].parts])
    halves = np.array([part.size for part in SPECS[kind].parts]) / 2
    low, high = (centers - halves).min(0), (centers + halves).max(0)
    assert low[1] == pytest.approx(0, abs=0.01)
    assert (abs(np.array([low, high]) - (0, 0.5, 0)) < 0.52).all()
    assert (high - low).max() > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_a_toy_is_large_and_mostly_its_own_color_from_every_side(kind):
    for heading, distance in itertools.product(range(0, 360, 30), (1.2, 2.5)):
        red, blue = look(kind, "red", heading, distance), look(kind, "blue", heading, distance)
        painted = (red.image != blue.image).any(-1).sum()
        assert red.pixels[0] >= 50, (heading, distance)
        assert painted / red.pixels[0] > 0.45, (heading, distance)


@pytest.mark.parametrize("color", COLORS)
def test_shading_keeps_a_color_nearest_to_its_name(color):
    for kind, heading in itertools.product(KINDS, (20, 130, 240)):
        view, other = look(kind, color, heading), look(kind, "pink", heading)
        other = look(kind, "green", heading) if color == "pink" else other
        seen = view.image[(view.image != other.image).any(-1)].mean(0)
        assert name_of(seen) == color, (kind, heading)


@pytest.mark.parametrize("kind", FURNITURE)
def test_each_spot_lies_on_the_top_of_its_furniture(kind):
    height, spots = SURFACES[kind]
    width, tall, deep = SIZES[kind]
    for x, z in spots:
        tops = [
            (part.center[1] + part.size[1] / 2) * tall
            for part in SPECS[kind].parts
            if abs(x / width - part.center[0]) < part.size[0] / 2
            and abs(z / deep - part.center[2]) < part.size[2] / 2
        ]
        assert max(tops) == pytest.approx(height, abs=0.002)
    for a, b in itertools.combinations(spots, 2):
        assert np.linalg.norm(np.subtract(a, b)) > TOY_SIZE


def test_extra_objects_come_last_and_do_not_linger():
    assert list(catalogue([{"name": "Block", "parts": [BLOCK]}])) == [*SPECS, "block"]
    assert "block" not in catalogue()


@pytest.mark.parametrize("name", ["Drum", "table", "person", "orange", "kitchen"])
def test_an_extra_object_cannot_take_a_built_in_name(name):
    with pytest.raises(ValueError, match=f"'{name.lower()}' is a built-in name"):
        catalogue([{"name": name, "parts": [BLOCK]}])
