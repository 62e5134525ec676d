import copy
import dataclasses
import itertools
import math

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import ROOM_NAMES, scene
from keras_intraspeech.worlds.toyhouse.objects import (
    AXES,
    RGB,
    SHAPES,
    TOY_SIZE,
    ObjectSpec,
    Part,
    catalogue,
)
from keras_intraspeech.worlds.toyhouse.renderer import Renderer, patterns
from keras_intraspeech.worlds.toyhouse.scene import Doorway, House, Pose, Room, Thing

RENDERER = Renderer(catalogue())
PAINT = (200, 205, 190)


def toy(kind, x, z, *, id=0, color="red", heading=180.0):
    return Thing(id, kind, color, x, 0.0, z, heading, (TOY_SIZE,) * 3)


def one_room(*things, name="lounge", style=0, heading=0.0, held=None):
    room = Room(name, -4, -4, 4, 4, PAINT, style)
    return House([room], [], list(things), Pose(0, 0, heading), held)


def three_rooms(pose, *things):
    """The lounge has two doorways in its far wall."""
    rooms = [
        Room("lounge", -4, -3, 4, 2, PAINT, 5),
        Room("kitchen", -4, 2, 0, 7, PAINT, 1),
        Room("bedroom", 0, 2, 4, 6, PAINT, 2),
    ]
    doorways = [Doorway((0, 1), -2, 2), Doorway((2, 0), 1.5, 2), Doorway((1, 2), 0, 4.5)]
    return House(rooms, doorways, list(things), pose)


def rays(pose):
    """Returns the eye, and each pixel's direction, of unit depth."""
    half = math.tan(math.radians(scene.FIELD_OF_VIEW / 2))
    a, b = np.meshgrid((np.arange(96) - 47.5) / 48 * half, (35.5 - np.arange(72)) / 48 * half)
    pitch, heading = math.radians(scene.PITCH), math.radians(pose.heading)
    y, ahead = b * math.cos(pitch) - math.sin(pitch), b * math.sin(pitch) + math.cos(pitch)
    x = ahead * math.sin(heading) + a * math.cos(heading)
    z = ahead * math.cos(heading) - a * math.sin(heading)
    return np.array([pose.x, scene.EYE_HEIGHT, pose.z]), np.stack([x, y, z], -1)


def contains(part, thing, points):
    x, y, z = np.moveaxis(points - (thing.x, thing.y, thing.z), -1, 0)
    sin, cos = math.sin(math.radians(thing.heading)), math.cos(math.radians(thing.heading))
    local = np.stack([x * cos - z * sin, y, x * sin + z * cos], -1) / thing.size
    q = (local - part.center) / part.size * 2
    along = q[..., "xyz".index(part.axis[-1])] * (-1 if part.axis[0] == "-" else 1)
    radius = np.sqrt(np.maximum((q**2).sum(-1) - along**2, 0))
    if part.shape == "sphere":
        return (q**2).sum(-1) <= 1
    if part.shape == "box":
        return abs(q).max(-1) <= 1
    return (abs(along) <= 1) & (radius <= (1 if part.shape == "cylinder" else (1 - along) / 2))


SOLIDS = [(s, a) for s in SHAPES for a in (AXES if s in ("cylinder", "cone") else ["y"])]


@pytest.mark.parametrize(("shape", "axis"), SOLIDS)
def test_solids_agree_with_marching_along_each_ray(shape, axis):
    part = Part(shape, (0.1, 0.55, -0.05), (0.7, 0.8, 0.9), "main", axis)
    thing = Thing(0, "solid", "red", 0.7, 0.1, 1.1, 55.0, (0.9, 0.7, 0.8))
    house = one_room(thing, heading=20.0)
    view = Renderer({"solid": ObjectSpec("solid", (part,))}).draw(house)

    eye, directions = rays(house.pose)
    steps = np.arange(0.7, 2.3, 0.008)
    inside = contains(part, thing, eye + directions[::2, ::2, None] * steps[:, None])
    marched, drawn = inside.any(-1), view.ids[::2, ::2] == 0
    assert marched.sum() > 50
    assert drawn[marched].all()
    assert (drawn & ~marched).sum() < 0.05 * marched.sum()  # A step can jump over a thin edge.
    error = steps[inside.argmax(-1)] - view.depth[::2, ::2]
    assert abs(error[marched]).max() < 0.009


def test_a_part_that_reaches_behind_the_eye_is_drawn_whole():
    part = Part("box", (0, 0.5, 0), (1, 1, 1))
    beam = Thing(0, "beam", "red", 0.4, 0.5, 0.0, 8.0, (0.3, 0.5, 4.0))
    house = one_room(beam)
    view = Renderer({"beam": ObjectSpec("beam", (part,))}).draw(house)
    eye, directions = rays(house.pose)
    points = eye + directions[::2, ::2, None] * np.arange(0.05, 2.4, 0.02)[:, None]
    marched = contains(part, beam, points).any(-1)
    assert marched.sum() > 100
    assert (view.ids[::2, ::2] == 0)[marched].all()


@pytest.mark.parametrize(
    "pose",
    [Pose(0, -1, 0), Pose(2.5, 0.3, -35), Pose(-2, 2, 60), Pose(-2, 2, 170), Pose(3, 5, 250)],
)
def test_depth_is_the_nearest_floor_or_solid_wall(pose):
    house = three_rooms(pose)
    eye, directions = rays(pose)
    expected = np.where(directions[..., 1] < 0, -eye[1], scene.WALL_HEIGHT - eye[1])
    expected = expected / directions[..., 1]
    for room in house.rooms:
        for axis, planes, (low, high) in [
            (0, (room.x0, room.x1), (room.z0, room.z1)),
            (2, (room.z0, room.z1), (room.x0, room.x1)),
        ]:
            for plane in planes:
                t = (plane - eye[axis]) / directions[..., axis]
                point = eye + t[..., None] * directions
                solid = (t > 0) & (low <= point[..., 2 - axis]) & (point[..., 2 - axis] <= high)
                for door in house.doorways:
                    away = np.hypot(point[..., 0] - door.x, point[..., 2] - door.z)
                    solid &= (away > scene.DOOR_WIDTH / 2) | (point[..., 1] > scene.DOOR_HEIGHT)
                expected = np.where(solid, np.minimum(expected, t), expected)
    np.testing.assert_allclose(RENDERER.draw(house).depth, expected, rtol=1e-3)


def test_turning_right_moves_things_left():
    def column(heading):
        view = RENDERER.draw(one_room(toy("ball", 1, 3), heading=heading))
        return np.nonzero(view.ids == 0)[1].mean()

    assert column(0) > 60
    assert column(math.degrees(math.atan2(1, 3))) == pytest.approx(47.5, abs=0.5)


def test_walls_hide_and_doorways_show():
    things = toy("drum", -2, 3.5), toy("drum", -0.5, 2.6, id=1)
    assert RENDERER.draw(three_rooms(Pose(-2, 0, 0), *things)).pixels[0] > 50
    assert RENDERER.draw(three_rooms(Pose(-2, 0, 0), *things)).pixels[1] == 0
    assert RENDERER.draw(three_rooms(Pose(-0.5, 5, 180), *things)).pixels[1] > 50


@pytest.mark.parametrize("near", [0, 1])
def test_the_nearer_thing_hides_the_other_in_either_order(near):
    things = [toy("drum", 0, 2.0 if n == near else 2.7, id=n) for n in (0, 1)]
    both = RENDERER.draw(one_room(*things))
    alone = [RENDERER.draw(one_room(dataclasses.replace(t, id=0))).pixels[0] for t in things]
    assert both.pixels[near] == alone[near]
    assert 0 < both.pixels[1 - near] < alone[1 - near]
    assert both.pixels.tolist() == [(both.ids == n).sum() for n in (0, 1)]


def test_a_shadow_darkens_only_the_floor_beside_the_toy():
    house = one_room(toy("hammer", 0, 2))
    view, bare = RENDERER.draw(house), RENDERER.draw(one_room())
    change = (view.image.astype(int) - bare.image).sum(-1) * (view.ids < 0)
    eye, directions = rays(house.pose)
    points = (eye + directions * view.depth[..., None])[change != 0]
    assert len(points) > 50
    assert change.max() == 0
    assert np.linalg.norm(points - (0, 0, 2), axis=-1).max() < 0.6 * TOY_SIZE


def test_the_held_toy_is_at_the_lower_right_even_against_a_wall():
    house = one_room(toy("teddy", 0, 2), held=0)
    view = RENDERER.draw(house)
    rows, columns = np.nonzero(view.ids == 0)
    assert view.pixels[0] == len(rows) > 100
    assert rows.min() > 44 and columns.min() > 66
    house.pose.z = 3.8
    np.testing.assert_array_equal(RENDERER.draw(house).ids, view.ids)


def test_each_draw_is_fresh_and_follows_the_house():
    house = one_room(toy("duck", 0, 2))
    first = RENDERER.draw(house)
    kept = copy.deepcopy(first)
    house.things[0].color = "blue"
    house.things[0].x = 0.5
    house.rooms[0] = dataclasses.replace(house.rooms[0], name="kitchen")
    second = RENDERER.draw(house)
    expected = one_room(toy("duck", 0.5, 2, color="blue"), name="kitchen")
    np.testing.assert_array_equal(second.image, Renderer(catalogue()).draw(expected).image)
    assert (second.image != first.image).any()
    for field in ("image", "depth", "ids", "pixels"):
        np.testing.assert_array_equal(getattr(first, field), getattr(kept, field))


@pytest.mark.parametrize("factor", [3, 7])
def test_a_larger_frame_shows_the_same_view(factor):
    house = one_room(toy("bus", 0.3, 1.2, heading=70.0), toy("pear", 0, 0, id=1), held=1)
    small, large = RENDERER.draw(house), RENDERER.draw(house, 96 * factor, 72 * factor)
    assert (large.image.shape, large.image.dtype) == ((72 * factor, 96 * factor, 3), np.uint8)
    centers = large.ids[factor // 2 :: factor, factor // 2 :: factor]
    assert (centers != small.ids).sum() <= 2


def test_every_room_name_and_wall_style_has_its_own_look():
    floors = [RENDERER.draw(one_room(name=n)).image[40:].mean((0, 1)) for n in ROOM_NAMES]
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(floors, 2)) > 25
    count = len(patterns.wall_textures())
    walls = [RENDERER.draw(one_room(style=s)).image.tobytes() for s in range(-1, count + 1)]
    assert len(set(walls)) == count
    assert (walls[0], walls[1]) == (walls[-2], walls[-1])


@pytest.mark.parametrize("color", ["white", "black"])
def test_white_and_black_stand_out_from_every_floor(color):
    view = RENDERER.draw(one_room(toy("pear", 0, 2, color=color)))
    lightness = np.median(view.image[view.ids == 0])
    assert abs(patterns.floor_colors().mean(-1) - lightness).min() > 40


def test_top_down_puts_x_right_and_z_up_and_points_the_arrow():
    def picture(heading):
        return RENDERER.top_down(one_room(toy("hat", 2, 3, color="blue"), heading=heading), 340)

    image = picture(90.0)
    assert (image.shape, image.dtype) == ((340, 340, 3), np.uint8)
    rows, columns = np.nonzero(image[..., 2].astype(int) - image[..., 0] > RGB["blue"][2] / 3)
    assert (rows.mean(), columns.mean()) == pytest.approx((170 - 120, 170 + 80), abs=2)
    assert (image[170, 180] == 255).all() and not (image[170, 160] == 255).all()
    assert (picture(0.0)[160, 170] == 255).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rooms": []}, "at least one room"),
        ({"rooms": [Room("attic", 0, 0, 1, 1, PAINT, 0)]}, "Unknown room 'attic'"),
        ({"doorways": [Doorway((0, 1), 0, 4)]}, "joins rooms"),
        ({"things": [toy("yeti", 0, 2)]}, "no 'red' 'yeti'"),
        ({"held": 0}, "holds thing 0"),
    ],
)
def test_a_broken_house_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        RENDERER.draw(dataclasses.replace(one_room(), **change))


@pytest.mark.parametrize("width", [0, -3, 100_000])
def test_an_absurd_size_is_refused(width):
    with pytest.raises(ValueError, match="width must lie between 1 and"):
        RENDERER.draw(one_room(), width)
