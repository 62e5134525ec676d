from collections import Counter

import pytest

from keras_intraspeech.worlds.toyhouse import FURNITURE, HELD_OUT, MOVES, TASKS, ToyhouseEnv

SCENE = {
    "objects": [
        {"kind": "ball", "position": [2.5, 0, 2.2]},
        {"kind": "table", "position": [2.5, 0, 4.5]},
        {"kind": "duck", "position": [2.2, 0.45, 4.5]},
        {"kind": "bus", "position": [0.6, 0, 4]},
        {"kind": "bus", "position": [4.4, 0, 4]},
    ],
    "agent": {"x": 2.5, "z": 1.0, "heading": 0},
}
BLOB = {"shape": "sphere", "center": [0, 0.5, 0], "size": [1, 1, 1]}


def start(task, target):
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": task, "target": target, "scene": SCENE})
    return env


def step(env, move, text=""):
    _, _, terminated, _, info = env.step({"move": MOVES.index(move), "text": text})
    return info["success"] if terminated else None


def kinds(info):
    return Counter(entry["kind"] for entry in info["objects"])


def truth(env, info):
    if info["task"] != "ask_where":
        return kinds(info)[info["target"]]
    support = env.world.under(env.task.thing(env.world))
    return support.kind if support else "floor"


@pytest.mark.parametrize(
    ("task", "target", "right", "wrong"),
    [
        ("ask_where", "duck", ["table", "On the TABLE."], ["floor", "table or bed", "there"]),
        ("ask_where", "ball", ["floor!"], ["table", "the floor by the table"]),
        ("ask_exists", "bus", ["yes", "Yes, two."], ["no", "yes/no", "maybe"]),
        ("ask_exists", "drum", ["NO."], ["yes", "nope yes"]),
        ("ask_count", "bus", ["two", "2", "Two (2)!"], ["1", "one two", "2 or 4", "2.5", "22"]),
        ("ask_count", "bus", ["there are 2"], ["two or four", "many", "9" * 5000]),
        ("ask_count", "drum", ["zero", "0", "None"], ["one", "none or one"]),
    ],
)
def test_the_first_thing_said_must_name_one_answer(task, target, right, wrong):
    for text in right + wrong:
        env = start(task, target)
        assert step(env, "stop") is None
        assert step(env, "stop", text) is (text in right), text
        assert step(env, "stop", right[0]) is (text in right)


def test_ask_where_cannot_be_won_by_moving_other_toys():
    assert step(start("ask_where", "duck"), "grab") is False
    env = start("ask_where", "ball")
    assert step(env, "grab") is None
    assert step(env, "stop", "floor") is False


@pytest.mark.parametrize("task", ["ask_where", "ask_exists", "ask_count"])
def test_answers_are_even_and_the_house_does_not_tell_them(task):
    env, answers = ToyhouseEnv(), Counter()
    size = len(TASKS[task].answers)
    for seed in range(200):
        _, info = env.reset(seed=seed, options={"task": task})
        answers[truth(env, info)] += 1
        if task == "ask_where":
            supports = {
                env.world.under(toy) and env.world.under(toy).kind for toy in env.world.toys
            }
            assert supports == {None, *FURNITURE}
        else:
            assert {kinds(info)[kind] for kind in env.setting.known} >= set(range(size))
    assert len(answers) == size == 1 / env.chance_floor()
    assert all(abs(count / 200 - 1 / size) < 0.08 for count in answers.values())


def test_the_count_changes_no_place_and_no_start():
    env = ToyhouseEnv()
    for seed in range(10):
        layouts = []
        for count in (1, 3):
            options = {"task": "ask_count", "target": "bus", "present": ["bus"] * count}
            assert kinds(env.reset(seed=seed, options=options)[1])["bus"] == count
            scene = env.scene()
            layouts.append((scene["agent"], [entry["position"] for entry in scene["objects"]]))
        assert layouts[0] == layouts[1]


@pytest.mark.parametrize(("task", "counts"), [("ask_exists", {0, 1}), ("ask_count", {0, 1, 2, 3})])
@pytest.mark.parametrize(
    ("arguments", "target", "decoy"),
    [
        ({}, "drum", "teddy"),
        ({"extra_objects": [{"name": n, "parts": [BLOB]} for n in ("wug", "dax")]}, "wug", "dax"),
        ({"extra_objects": {"name": "wug", "parts": [BLOB]}, "held_out": ["hat"]}, "wug", "hat"),
    ],
)
def test_an_unfamiliar_target_alone_varies(task, counts, arguments, target, decoy):
    env = ToyhouseEnv(**arguments)
    houses = [
        kinds(env.reset(seed=s, options={"task": task, "target": target})[1]) for s in range(25)
    ]
    assert {house[target] for house in houses} == counts
    assert {house[decoy] for house in houses} == {1}


def test_both_strange_toys_are_placed_alike_for_ask_where():
    env, places = ToyhouseEnv(), Counter()
    for seed in range(60):
        env.reset(seed=seed, options={"task": "ask_where", "target": "drum"})
        (drum,), (teddy,) = (env.world.find(kind) for kind in HELD_OUT)
        assert drum.support != teddy.support
        places[teddy.support is None] += 1
    assert 5 <= places[True] <= 20


@pytest.mark.parametrize("task", ["ask_exists", "ask_count"])
def test_the_expert_makes_one_full_turn_before_it_says_there_are_none(task):
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": task, "target": "drum", "scene": SCENE})
    actions = []
    for _ in range(12):
        actions.append(env.expert_action())
        reward = env.step(actions[-1])[1]
    assert actions[:-1] == [{"move": MOVES.index("turn_right"), "text": ""}] * 11
    assert reward == 1.0


def test_the_expert_counts_only_what_it_has_seen():
    rooms = [
        {"name": "kitchen", "x0": 0, "z0": 0, "x1": 5, "z1": 5},
        {"name": "lounge", "x0": 5, "z0": 0, "x1": 10, "z1": 5},
    ]
    sealed = {"kind": "bus", "position": [8, 0, 4]}
    scene = {**SCENE, "rooms": rooms, "objects": [*SCENE["objects"], sealed]}
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": "ask_count", "target": "bus", "scene": scene})
    while not (action := env.expert_action())["text"]:
        env.step(action)
    assert action["text"] == "two" and env.step(action)[1] == 0.0


def test_the_article_fits_the_noun():
    env = ToyhouseEnv()
    options = {"task": "ask_exists", "target": "elephant"}
    texts = [env.reset(seed=seed, options=options)[0]["text"] for seed in range(10)]
    assert any("an elephant" in text for text in texts)
    assert not any(" a elephant" in text for text in texts)
