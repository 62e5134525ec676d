import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import GOALS, MOVES, ToyhouseEnv


def play(env, noise=0.0, rng=None):
    """Follows the expert, with some moves replaced by others that cannot end the task."""
    deciding = {"go": ["stop"], "lift": ["grab"], "ask_where": ["grab"]}.get(env.task.name, [])
    if env.task.carries:
        deciding = ["grab", "put_down"]
    harmless = [index for index, move in enumerate(MOVES) if move not in deciding]
    moves = []
    while True:
        action = env.expert_action()
        if noise and rng.random() < noise:
            action = {"move": rng.choice(harmless), "text": ""}
        moves.append(MOVES[action["move"]])
        _, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            return info["success"], moves


@pytest.mark.parametrize("noise", [0.0, 0.2])
@pytest.mark.parametrize("rooms", [1, 2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("task", ["go", "lift", "ask_color"])
def test_the_expert_succeeds(task, rooms, noise):
    env, rng = ToyhouseEnv(rooms=rooms), np.random.default_rng(0)
    for seed in range(40):
        env.reset(seed=seed, options={"task": task})
        assert play(env, noise, rng)[0], seed


@pytest.mark.parametrize(
    ("task", "rooms"),
    [
        pytest.param(task, rooms, marks=[pytest.mark.slow] * (rooms == 3))
        for task in GOALS
        for rooms in (1, 2, 3)
        if task not in ("go", "lift", "ask_color") and (task, rooms) != ("take_to_room", 1)
    ],
)
def test_the_expert_delivers_and_answers_about_known_and_held_out_toys(task, rooms):
    env, rng = ToyhouseEnv(rooms=rooms), np.random.default_rng(0)
    for seed in range(24 // rooms):
        env.reset(seed=seed, options={"task": task, "target": "teddy" if seed % 2 else None})
        assert play(env, 0.2 * (seed % 4 > 1), rng)[0], seed


def test_a_chain_of_orders_with_full_hands():
    env = ToyhouseEnv()
    for seed in range(20):
        _, info = env.reset(seed=seed, options={"task": "lift", "target": "drum"})
        assert play(env)[0]
        for order in (("lift", "teddy"), ("lift", "teddy"), ("go", "drum")):
            _, info = env.instruct(*order)
            assert info["held"] is not None and not info["success"]
            success, moves = play(env)
            assert success and "put_down" in moves


def test_where_an_unseen_target_stands_makes_no_difference():
    env, twin, compared = ToyhouseEnv(rooms=2), ToyhouseEnv(rooms=2), set()
    for seed in range(40):
        env.reset(seed=seed, options={"task": "lift"})
        target = env.task.thing(env.world)
        while target.id not in (state := env.get_state())["expert"]["seen"]:
            unseen = [toy for toy in env.world.toys if toy.id not in state["expert"]["seen"]]
            other = max(unseen, key=lambda toy: abs(toy.x - target.x) + abs(toy.z - target.z))
            objects = state["scene"]["objects"]
            objects[target.id]["kind"], objects[other.id]["kind"] = other.kind, target.kind
            twin.set_state(state)
            action = env.expert_action()
            assert twin.expert_action() == action
            if other is not target:
                compared.add(MOVES[action["move"]])
            env.step(action)
    assert {"turn_right", "turn_left", "forward"} <= compared


def test_the_expert_goes_round_what_it_cannot_slide_past():
    scene = {
        "objects": [
            {"kind": "giraffe", "position": [2.5, 0, 4.4]},
            {"kind": "bed", "position": [2.5, 0, 2.4], "heading": 0},
        ],
        "agent": {"x": 2.5, "z": 1.6, "heading": 0},
    }
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": "lift", "scene": scene})
    success, moves = play(env)
    assert success and len(moves) < 25


def test_asking_the_expert_changes_nothing():
    env = ToyhouseEnv(rooms=3)
    env.reset(seed=1, options={"task": "free"})
    rooms = set()
    for _ in range(150):
        state = env.get_state()
        action = env.expert_action()
        assert env.get_state() == state
        env.step(action)
        rooms.add(env.world.room())
    assert len(rooms) == 3
