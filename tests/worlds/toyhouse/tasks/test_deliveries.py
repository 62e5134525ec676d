import json
import math

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import HELD_OUT, MOVES, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.tasks.deliveries import NEAR

DELIVERIES = ("put_on", "put_near", "hand_me", "take_to_room")
AHEAD, FAR, ASIDE = (2.5, 0, 2.2), (2.5, 0, 2.9), (0.6, 0, 4.4)


def start(task, target, destination=None, held=None, **places):
    """The agent stands at (2.5, 1) and looks along +z."""
    objects = [{"kind": kind, "position": place} for kind, place in places.items()]
    scene = {"objects": objects, "agent": {"x": 2.5, "z": 1.0, "heading": 0}}
    scene["held"] = None if held is None else list(places).index(held)
    env = ToyhouseEnv()
    options = {"task": task, "target": target, "destination": destination, "scene": scene}
    env.reset(seed=0, options=options)
    return env


def do(env, *moves):
    for move in moves:
        _, _, terminated, _, info = env.step({"move": MOVES.index(move), "text": ""})
    return info["success"] if terminated else None, info["chosen"], info["chosen_destination"]


def finish(env):
    moves = []
    while True:
        action = env.expert_action()
        moves.append(MOVES[action["move"]])
        _, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            return info, moves


@pytest.mark.parametrize("task", DELIVERIES)
def test_lifting_a_wrong_toy_fails_and_the_right_one_is_recorded(task):
    env = ToyhouseEnv()
    for lifted, verdict in (("drum", None), ("teddy", False)):
        env.reset(seed=0, options={"task": task, "target": "drum"})
        state = env.get_state()
        env.instruct("lift", lifted)
        _, moves = finish(env)
        env.set_state(state)
        assert do(env, *moves) == (verdict, lifted, None)


@pytest.mark.parametrize(
    ("task", "destination", "places", "outcome"),
    [
        ("put_on", "chair", {"chair": AHEAD}, (True, "chair")),
        ("put_on", "bed", {"chair": AHEAD, "bed": (1, 0, 4.4)}, (False, "chair")),
        ("put_on", "bed", {"bed": (1, 0, 4.4)}, (False, "floor")),
        ("put_on", "drum", {"drum": AHEAD}, (True, "drum")),
        ("put_on", "drum", {"teddy": AHEAD, "drum": ASIDE}, (False, "teddy")),
        ("put_on", "drum", {"drum": FAR}, (False, "floor")),
        ("put_near", "drum", {"drum": FAR}, (True, "drum")),
        ("put_near", "drum", {"drum": (2.5, 0, 3.4)}, (False, None)),
        ("put_near", "drum", {"teddy": FAR, "drum": ASIDE}, (False, "teddy")),
        ("hand_me", None, {"person": AHEAD}, (True, "person")),
        ("hand_me", None, {"person": FAR}, (False, "floor")),
    ],
)
def test_the_first_put_down_decides(task, destination, places, outcome):
    env = start(task, "ball", destination, held="ball", ball=(4, 0, 1), **places)
    expected = (outcome[0], "ball", outcome[1])
    assert do(env, "put_down") == expected
    assert do(env, "grab", "forward", "put_down") == expected


def test_take_to_room_is_judged_by_where_the_toy_lands():
    env = ToyhouseEnv()
    for seed in range(6):
        _, info = env.reset(seed=seed, options={"task": "take_to_room", "destination": "kitchen"})
        toy = env.task.thing(env.world)
        first_room = env.world.room(toy)
        while env.world.held is None:
            env.step(env.expert_action())
        state = env.get_state()
        assert finish(env)[0]["success"] and env.world.room(toy) == "kitchen" != first_room
        env.set_state(state)
        assert do(env, "put_down") == (False, info["target"], first_room)


def test_nothing_is_near_through_a_wall():
    rooms = [
        {"name": "kitchen", "x0": 0, "z0": 0, "x1": 5, "z1": 2.6},
        {"name": "lounge", "x0": 0, "z0": 2.6, "x1": 5, "z1": 6},
    ]
    objects = [{"kind": "ball", "position": [1, 0, 1]}, {"kind": "bus", "position": [2.5, 0, 3]}]
    agent = {"x": 2.5, "z": 1.0, "heading": 0}
    scene = {"rooms": rooms, "objects": objects, "agent": agent, "held": 0}
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": "put_near", "target": "ball", "scene": scene})
    assert do(env, "put_down") == (False, "ball", None)


@pytest.mark.parametrize(
    ("task", "destination", "place"), [("put_on", "chair", "chair"), ("hand_me", None, "person")]
)
def test_the_expert_keeps_a_wrong_toy_off_the_destination(task, destination, place):
    env = start(task, "ball", destination, "duck", ball=ASIDE, duck=(4, 0, 1), **{place: AHEAD})
    state = env.get_state()
    info, moves = finish(env)
    assert info["success"] and moves[0] == "turn_right" and moves.count("put_down") == 2
    env.set_state(state)
    assert do(env, "put_down")[0] is (False if place == "chair" else None)


@pytest.mark.parametrize(
    ("task", "target", "destination"),
    [("lift", "bus", None), ("put_near", "ball", "bus"), ("put_on", "bus", "drum")],
)
def test_only_the_target_of_put_on_is_ever_stacked(task, target, destination):
    env = start(task, target, destination, "ball", ball=(4, 0, 1), drum=AHEAD, bus=ASIDE)
    do(env, "put_down")
    assert all(toy.support is None for toy in env.world.toys)


@pytest.fixture
def stack():
    env = start("put_on", "ball", "drum", "ball", ball=(4, 0, 1), drum=AHEAD, bus=ASIDE)
    do(env, "put_down")
    return env


def test_a_stack_is_saved_and_comes_apart_from_the_top(stack):
    env = ToyhouseEnv()
    _, info = env.set_state(json.loads(json.dumps(stack.get_state())))
    ball, drum, _ = (entry["position"] for entry in info["objects"])
    assert ball[::2] == drum[::2] and 0.3 < ball[1] < 0.62
    for order, message in (
        (("lift", "drum"), "ball stands on the drum"),
        (("put_on", "bus", "drum"), "ball stands on the drum"),
        (("put_on", "bus", "ball"), "two high"),
        (("ask_where", "ball"), "stands on another toy"),
    ):
        with pytest.raises(ValueError, match=message):
            env.instruct(*order)
    for order in (("go", "drum"), ("go", "ball"), ("put_near", "ball", "bus"), ("lift", "drum")):
        env.instruct(*order)
        assert finish(env)[0]["success"], order


def test_a_caption_of_a_stack_names_a_held_out_base_only_when_asked(stack):
    rng = np.random.default_rng(0)
    assert not any("drum" in stack.caption(rng) for _ in range(200))
    captions = [stack.caption(rng, mention="drum") for _ in range(200)]
    assert any("ball on a" in caption and "floor" not in caption for caption in captions)
    assert not any(word in caption for caption in captions for word in ("next to", "near"))


@pytest.mark.parametrize("slot", ["target", "destination"])
@pytest.mark.parametrize("task", ["put_on", "put_near"])
def test_a_held_out_kind_fills_either_slot(task, slot):
    env = ToyhouseEnv()
    other = "target" if slot == "destination" else "destination"
    for seed in range(12):
        observation, info = env.reset(seed=seed, options={"task": task, slot: "drum"})
        assert info[slot] == "drum" and info[other] not in HELD_OUT
        assert observation["text"].index(info["target"]) < observation["text"].index(
            f" {info['destination']}"
        )
        (drum,), (teddy,) = (env.world.find(kind) for kind in HELD_OUT)
        if (task, slot) == ("put_near", "destination"):
            assert math.dist((drum.x, drum.z), (teddy.x, teddy.z)) > 2 * NEAR
        assert finish(env)[0]["success"]


def test_neither_strange_toy_starts_at_the_destination():
    env = ToyhouseEnv()
    for seed in range(20):
        _, info = env.reset(seed=seed, options={"task": "take_to_room", "target": "drum"})
        toys = [entry for entry in info["objects"] if entry["kind"] in env.setting.toys]
        outside = [entry["kind"] for entry in toys if entry["room"] != info["destination"]]
        assert set(HELD_OUT) <= set(outside)
        assert env.chance_floor() == 1 / len(outside)


def test_put_on_draws_toys_and_furniture_alike():
    env = ToyhouseEnv()
    drawn = [env.reset(seed=seed, options={"task": "put_on"})[1] for seed in range(100)]
    assert 35 <= sum(info["destination"] in env.setting.known for info in drawn) <= 65
    assert not {info[slot] for info in drawn for slot in ("target", "destination")} & {*HELD_OUT}


@pytest.mark.parametrize("task", ["put_on", "put_near"])
def test_where_an_unseen_destination_stands_makes_no_difference(task):
    env, twin, compared = ToyhouseEnv(rooms=2), ToyhouseEnv(rooms=2), 0
    for seed in range(6):
        env.reset(seed=seed, options={"task": task, "destination": "bus"})
        while env.world.held is None:
            env.step(env.expert_action())
        bus = env.task.thing(env.world, 1)
        while bus.id not in (state := env.get_state())["expert"]["seen"]:
            other = [t for t in env.world.toys if t.id not in state["expert"]["seen"]][-1]
            objects = state["scene"]["objects"]
            objects[bus.id]["kind"], objects[other.id]["kind"] = other.kind, bus.kind
            twin.set_state(state)
            assert twin.expert_action() == env.expert_action()
            compared += other is not bus
            env.step(env.expert_action())
    assert compared > 20


def test_the_expert_finds_another_side_when_the_straight_way_has_no_room():
    env = start("put_near", "ball", "bus", "ball", ball=(4, 0, 1), bus=FAR, hat=(2.5, 0, 2.0))
    assert env.world.landing() is None
    assert finish(env)[0]["success"]


def test_put_near_needs_a_free_place_by_the_destination():
    corner = {"bus": (0.4, 0, 4.6), "hat": (1.1, 0, 4.5), "car": (0.5, 0, 3.9)}
    with pytest.raises(ValueError, match="the bus has no free place beside it"):
        start("put_near", "ball", "bus", ball=AHEAD, **corner)
    assert start("put_near", "hat", "bus", **corner).task.arguments == ("hat", "bus")
