import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import HELD_OUT, KINDS, ToyhouseEnv, physics


def blob(name, color="main"):
    part = {"shape": "sphere", "center": [0, 0.5, 0], "size": [1, 1, 1], "color": color}
    return {"name": name, "parts": [part]}


def kinds(info):
    return Counter(entry["kind"] for entry in info["objects"])


@pytest.mark.parametrize("rooms", [1, 2, 3])
def test_houses_are_well_formed(rooms):
    env = ToyhouseEnv(rooms=rooms)
    for seed in range(40):
        _, info = env.reset(seed=seed)
        world, house = env.world, env.world.house
        assert len({room.name for room in house.rooms}) == rooms == len(house.doorways) + 1
        assert [thing.id for thing in house.things] == list(range(len(house.things)))
        assert len(world.toys) >= 8
        assert kinds(info)[info["target"]] == 1
        assert info["target"] not in HELD_OUT
        assert physics.clearance(world.obstacles, house.pose.x, house.pose.z) > 0.5
        for door in house.doorways:
            assert physics.clearance(world.obstacles, door.x, door.z) > 0.7
        for room in house.rooms:
            pieces = [piece.kind for piece in world.furniture if world.room(piece) == room.name]
            assert 2 <= len(pieces) == len(set(pieces)) <= 4
            assert sum(world.room(toy) == room.name for toy in world.toys) >= 5
        for a, b in combinations(world.toys, 2):
            assert math.hypot(a.x - b.x, a.z - b.z) > 0.65
        for toy in world.toys:
            assert toy.support is None or toy.color != house.things[toy.support].color


def test_the_target_changes_no_place_and_no_start():
    env = ToyhouseEnv()
    for seed in range(20):
        layouts = []
        for target in ("ball", "bus"):
            env.reset(seed=seed, options={"task": "lift", "target": target})
            scene = env.scene()
            layouts.append((scene["agent"], [entry["position"] for entry in scene["objects"]]))
        assert layouts[0] == layouts[1]


def test_the_target_takes_any_rank_and_every_kind_passes_by():
    env = ToyhouseEnv(extra_objects=[blob("wug")])
    ranks, passing, targets = [], Counter(), set()
    for seed in range(400):
        _, info = env.reset(seed=seed)
        toys = [toy.kind for toy in env.world.toys]
        ranks.append(toys.index(info["target"]) / (len(toys) - 1))
        passing.update(toys)
        targets.add(info["target"])
    assert np.mean(ranks) == pytest.approx(0.5, abs=0.06)
    assert set(passing) == {*KINDS, "wug"}
    assert targets == set(KINDS) - set(HELD_OUT)


@pytest.mark.parametrize(
    ("arguments", "target", "once"),
    [
        ({}, "drum", ["drum", "teddy"]),
        ({"held_out": ["bus", "hat", "duck"]}, "hat", ["bus", "hat", "duck"]),
        ({"extra_objects": [blob("wug"), blob("dax")]}, "wug", ["wug", "dax"]),
        ({"extra_objects": [blob("wug")], "held_out": ["drum"]}, "wug", ["wug", "drum"]),
    ],
)
def test_an_unfamiliar_target_stands_beside_another(arguments, target, once):
    env = ToyhouseEnv(**arguments)
    for seed in range(30):
        _, info = env.reset(seed=seed, options={"target": target, "present": once[1:]})
        assert [kinds(info)[kind] for kind in once] == [1] * len(once)
        _, info = env.reset(seed=seed, options={"target": target})
        assert [kinds(info)[kind] for kind in once] == [1] * len(once)


def test_present_takes_repeats_and_furniture():
    env = ToyhouseEnv()
    for seed in range(20):
        _, info = env.reset(seed=seed, options={"present": ["ball"] * 3 + ["bed", "Teddy"]})
        assert kinds(info)["ball"] >= 3 and kinds(info)["bed"] and kinds(info)["teddy"]


def test_a_toy_without_a_main_colour_has_none_to_ask_about():
    env = ToyhouseEnv(extra_objects=[blob("rock", [90, 90, 90])])
    _, info = env.reset(seed=0, options={"task": "lift", "target": "rock"})
    assert [entry["color"] for entry in info["objects"] if entry["kind"] == "rock"] == [None]
    with pytest.raises(ValueError, match="cannot be about 'rock'"):
        env.reset(options={"task": "ask_color", "target": "rock"})


def test_it_can_wander_in_a_cluttered_house_whose_clearing_is_tiny():
    env = ToyhouseEnv(held_out=(), cluttered=True)
    env.reset(seed=2199073592460, options={"task": "free"})
    assert len({env.wander()[0]["image"].tobytes() for _ in range(20)}) == 20


def test_a_cluttered_house_shows_about_twelve_things_and_sets_no_task():
    env, shown = ToyhouseEnv(cluttered=True), []
    for seed in range(40):
        env.reset(seed=seed, options={"task": "free"})
        shown += [sum(o["pixels"] > 1 for o in env.wander()[1]["objects"]) for _ in range(4)]
        assert sum(toy.kind in env.setting.held_out for toy in env.world.toys) < 6
    assert 11 < np.mean(shown) < 14
    with pytest.raises(ValueError, match="Use the task 'free'"):
        env.reset(options={"task": "lift"})
