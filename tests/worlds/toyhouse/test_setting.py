import json
from collections import Counter

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import GOALS, HELD_OUT, MOVES, TASKS, ToyhouseEnv

SCENE = [
    {"kind": "ball"},
    {"kind": "drum"},
    {"kind": "chair", "position": [2.5, 0, 4.57]},
    {"kind": "teddy", "position": [2.5, 0.35, 4.5]},
    *[{"kind": "bus"}] * 4,
]


@pytest.mark.parametrize(("rooms", "houses"), [(1, 10), (2, 4)])
def test_chains_of_random_orders_succeed_and_leave_held_out_toys_alone(rooms, houses):
    env, twin, wins, full_hands = ToyhouseEnv(rooms=rooms), ToyhouseEnv(), Counter(), 0
    for seed in range(houses):
        env.reset(seed=seed, options={"task": "free", "present": HELD_OUT})
        strange = [toy for toy in env.world.toys if toy.kind in HELD_OUT]
        places = [env.world.position(toy) for toy in strange]
        for _ in range(12):
            observation, info = env.instruct()
            assert not set(observation["text"].split()) & set(HELD_OUT)
            full_hands += info["held"] is not None
            twin.set_state(json.loads(json.dumps(env.get_state())))
            terminated = truncated = False
            while not (terminated or truncated):
                _, _, terminated, truncated, info = env.step(env.expert_action())
                assert twin.step(twin.expert_action())[4] == info
                assert [env.world.position(toy) for toy in strange] == places
            assert info["success"], (seed, observation["text"])
            assert not any(env.world.toy_on(toy) for toy in strange)
            wins[info["task"]] += 1
    assert set(wins) == set(GOALS) - ({"take_to_room"} if rooms == 1 else set())
    assert full_hands >= 3


def test_a_toy_that_was_handed_over_can_be_fetched_again():
    env = ToyhouseEnv()
    for seed in range(6):
        env.reset(seed=seed, options={"task": "free", "target": "duck"})
        for task in ("hand_me", "ask_where", "lift", "hand_me", "put_on", "lift", "ask_where"):
            env.instruct(task, "duck")
            assert any(env.step(env.expert_action())[1] for _ in range(100)), (seed, task)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (("put_on", "ball", "chair"), "the chair is full"),
        (("put_on", "ball"), "the chair is full"),
        (("put_on", "ball", "bed"), "exactly one 'bed', but the house holds 0"),
        (("put_on", "duck"), "exactly one 'duck', but the house holds 0"),
        (("put_on", "ball", "ball"), "cannot name 'ball' twice"),
        (("put_near", "ball"), "no toy that 'put_near' could be about"),
        (("put_near", "ball", "chair"), "Unknown toy 'chair'"),
        (("hand_me",), "nobody is there"),
        (("take_to_room",), "only one room"),
        (("take_to_room", "ball", "kitchen"), "no kitchen, only: playroom"),
        (("ask_count", "bus"), "holds 4, and the answers stop at 3"),
        ((None, "ball"), "need a task"),
    ],
)
def test_an_impossible_order_names_its_cause_and_changes_nothing(order, message):
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": "go", "scene": SCENE})
    state = env.get_state()
    with pytest.raises(ValueError, match=message):
        env.instruct(*order)
    assert env.get_state() == state


def test_possible_tasks():
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": "go", "scene": SCENE})
    assert env.possible_tasks() == ("go", "lift", *(name for name in GOALS if "ask" in name))
    assert env.instruct("put_on", None, "drum")[1]["target"] == "ball"
    env = ToyhouseEnv(held_out=env.setting.toys)
    env.reset(seed=0, options={"task": "free"})
    with pytest.raises(ValueError, match="No task about a known toy"):
        env.instruct()


def test_questions_about_one_house_are_even_over_the_answers_that_it_has():
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": "go", "scene": SCENE})
    targets = [env.instruct("ask_exists")[1]["target"] for _ in range(200)]
    assert 80 <= sum(target in ("ball", "bus") for target in targets) <= 120


@pytest.mark.parametrize("task", GOALS)
def test_held_out_wordings_change_only_the_text(task):
    env, cls = ToyhouseEnv(), TASKS[task]

    def is_held_out(observation):
        filled = [wording.format(*env.task.arguments) for wording in cls.held_out_wordings]
        return observation["text"].replace(" an ", " a ") in filled

    for seed in range(4):
        observation, info = env.reset(seed=seed, options={"task": task})
        assert not is_held_out(observation)
        other, same = env.reset(seed=seed, options={"task": task, "wordings": "held_out"})
        assert is_held_out(other) and same == info
        assert np.array_equal(other["image"], observation["image"])
        assert is_held_out(env.instruct(task, wordings="held_out")[0])
        assert not is_held_out(env.instruct(task)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wordings": "heldout"}, "Did you mean 'held_out'"),
        ({"task": "lift", "destination": "bed"}, "has no 'destination'"),
        ({"task": "put_on", "destination": "tabel"}, "Did you mean 'table'"),
        ({"task": "put_near", "target": "bus", "destination": "Bus"}, "twice"),
        ({"task": "take_to_room"}, "needs more rooms than 1"),
        ({"task": "ask_count", "target": "bus", "present": ["bus"] * 4}, "answers stop at 3"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        ToyhouseEnv(rooms=1).reset(seed=0, options=options)


@pytest.mark.parametrize("task", GOALS)
def test_the_expert_labels_any_state(task):
    """Random play grabs and drops anything, and goes on after the verdict."""
    env, rng = ToyhouseEnv(), np.random.default_rng(0)
    for seed in range(4):
        env.reset(seed=seed, options={"task": task})
        for _ in range(60):
            state, label = env.get_state(), env.expert_action()
            assert label["move"] in range(len(MOVES)) and label["text"] in ("", *env.task.answers)
            assert env.get_state() == state
            env.step(label if rng.random() < 0.5 else {"move": rng.choice([1, 1, 3, 6, 7, 8])})
