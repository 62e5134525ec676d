import math

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import MOVES, ToyhouseEnv, physics
from keras_intraspeech.worlds.toyhouse.scene import room_at


def stage(*objects, z=1.0, held=None):
    """A room in which the agent stands at x = 2.5 and looks along +z."""
    env = ToyhouseEnv()
    entries = [{"kind": kind, "position": [x, y, z]} for kind, x, y, z in objects]
    scene = {"objects": entries, "agent": {"x": 2.5, "z": z, "heading": 0}, "held": held}
    env.reset(seed=0, options={"task": "free", "scene": scene})
    return env.world


def do(world, *moves):
    return [world.act(MOVES.index(move)) for move in moves][-1]


@pytest.mark.parametrize(
    ("move", "pose"),
    [
        ("stop", (2.5, 1.0, 0)),
        ("forward", (2.5, 1.35, 0)),
        ("backward", (2.5, 0.65, 0)),
        ("turn_left", (2.5, 1.0, 330)),
        ("turn_right", (2.5, 1.0, 30)),
        ("nudge_left", (2.5, 1.0, 350)),
        ("nudge_right", (2.5, 1.0, 10)),
    ],
)
def test_moves(move, pose):
    world = stage()
    do(world, move)
    assert tuple(vars(world.house.pose).values()) == pytest.approx(pose)


def test_the_agent_slides_along_a_wall_and_round_a_toy():
    world = stage(z=4.7)
    do(world, "turn_right", *["forward"] * 4)
    assert (world.house.pose.x, world.house.pose.z) == pytest.approx((3.2, 4.77), abs=0.01)
    world = stage(("ball", 2.5, 0, 2.0))
    do(world, *["forward"] * 7)
    assert world.house.pose.z > 2.6
    assert abs(world.house.pose.x - 2.5) > 0.35


def test_blundering_never_enters_a_thing_or_crosses_a_wall():
    env, rng = ToyhouseEnv(rooms=3), np.random.default_rng(0)
    for seed in range(10):
        env.reset(seed=seed)
        world = env.world
        x, z, heading = vars(world.house.pose).values()
        for move in rng.choice([1, 1, 1, 1, 2, 3, 4, 6], 2000):
            before = x, z
            x, z, heading = physics.walk(world.obstacles, (x, z, heading), move)
            assert physics.clearance(world.obstacles, x, z) > physics.AGENT_RADIUS - 0.002
            assert physics.in_sight(world.walls, *before, x, z)
            assert room_at(world.house.rooms, x, z) >= 0


def test_grab_takes_the_best_aligned_toy_within_reach():
    world = stage(("ball", 2.85, 0, 2.0), ("duck", 2.4, 0, 2.35), ("bus", 2.5, 0, 3.2))
    assert do(world, "grab").grabbed.kind == "duck"
    assert do(world, "grab").grabbed is None
    assert world.held.kind == "duck"


@pytest.mark.parametrize("place", [(2.5, 0, 2.5), (3.2, 0, 2.0), (2.5, 0, 0.4)])
def test_grab_misses_a_toy_that_is_far_aside_or_behind(place):
    assert do(stage(("ball", *place)), "grab").grabbed is None


def test_put_down_on_the_floor_and_take_again():
    world = stage(("ball", 1, 0, 4), held=0)
    toy = do(world, "put_down").released
    assert (toy.x, toy.y, toy.z) == pytest.approx((2.5, 0, 2.1))
    assert do(world, "grab").grabbed is toy


def test_put_down_on_furniture_needs_a_free_spot():
    chair = ("chair", 2.5, 0, 4.57)
    toy = do(stage(("ball", 1, 0, 1), chair, z=3.3, held=0), "put_down").released
    assert toy.support == 1 and toy.y > 0
    world = stage(("ball", 1, 0, 1), chair, ("duck", 2.5, 0.35, 4.5), z=3.3, held=0)
    assert do(world, "put_down").released is None


def test_put_down_hands_to_the_person():
    event = do(stage(("ball", 1, 0, 4), ("person", 2.5, 0, 2.2), held=0), "put_down")
    assert event.handed
    assert math.hypot(event.released.x - 2.5, event.released.z - 2.2) < 0.8


def test_nothing_is_put_through_a_wall():
    world = stage(("ball", 1, 0, 1), z=4.6, held=0)
    assert do(world, "put_down").released is None
    assert world.held.kind == "ball"
