import zlib

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import (
    COLORS,
    GOALS,
    KINDS,
    MOVES,
    TASKS,
    Task,
    ToyhouseEnv,
    vocabulary,
)

PAPER_TASKS = ("go", "lift", "ask_color")
SCENE = {
    "objects": [
        {"kind": "ball", "color": "red", "position": [2.5, 0, 2.2]},
        {"kind": "duck", "color": "blue", "position": [1, 0, 4]},
    ],
    "agent": {"x": 2.5, "z": 1.0, "heading": 0},
}


def start(task, target):
    env = ToyhouseEnv()
    env.reset(seed=0, options={"task": task, "target": target, "scene": SCENE})
    return env


def step(env, move, text=""):
    _, reward, terminated, truncated, info = env.step({"move": MOVES.index(move), "text": text})
    return reward, terminated, truncated, info


@pytest.mark.parametrize(("task", "move"), [("go", "stop"), ("lift", "grab")])
@pytest.mark.parametrize("target", ["ball", "duck"])
def test_the_first_toy_chosen_decides(task, move, target):
    env = start(task, target)
    step(env, "backward")
    assert step(env, move)[:2] == (0.0, False)
    step(env, "forward")
    reward, terminated, _, info = step(env, move)
    assert (reward, terminated) == (float(target == "ball"), True)
    assert (info["success"], info["chosen"]) == (target == "ball", "ball")


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("red", True),
        ("It's RED!", True),
        ("red, red", True),
        ("blue", False),
        ("red or blue", False),
        ("red/blue", False),
        ("bored", False),
    ],
)
def test_the_first_thing_said_must_name_one_colour(text, right):
    env = start("ask_color", "ball")
    assert step(env, "stop", " ")[:2] == (0.0, False)
    assert step(env, "stop", text)[:2] == (float(right), True)
    reward, terminated, _, info = step(env, "stop", "red")
    assert (reward, terminated, info["success"]) == (0.0, True, right)


@pytest.mark.parametrize(("task", "rooms"), [("lift", 1), ("free", 2)])
def test_a_task_is_cut_off_and_instruct_starts_afresh(task, rooms):
    env = ToyhouseEnv(rooms=rooms)
    env.reset(seed=0, options={"task": task})
    ends = [step(env, "turn_left")[1:3] for _ in range(100 * rooms)]
    assert ends == [(False, False)] * (100 * rooms - 1) + [(False, True)]
    env.instruct("go")
    assert step(env, "turn_left")[1:3] == (False, False)


@pytest.mark.parametrize("task", GOALS)
def test_wordings(task):
    cls = TASKS[task]
    assert len(set(cls.wordings)) >= 20 and len(set(cls.held_out_wordings)) >= 5
    blanks = [f"{{{index}}}" for index in range(len(cls.slots))]
    for wording in (*cls.wordings, *cls.held_out_wordings):
        words = wording.split()
        assert len(words) <= 11 and [word for word in words if "{" in word] == blanks
        assert set(words) - set(blanks) <= set(vocabulary()) - {*COLORS, *KINDS, *cls.answers}


def test_no_wording_is_used_twice():
    wordings = [
        w for task in GOALS for w in (*TASKS[task].wordings, *TASKS[task].held_out_wordings)
    ]
    assert len(set(wordings)) == len(wordings)


def test_the_vocabulary_of_the_shipped_tokenizer_stays_as_it_is():
    words = vocabulary(tasks=PAPER_TASKS)
    assert (len(words), zlib.crc32(" ".join(words).encode())) == (91, 627435952)
    assert {"yes", "three", "onto"} <= set(vocabulary()) - set(words)
    with pytest.raises(ValueError, match="Did you mean 'lift'"):
        vocabulary(tasks=["lfit"])


@pytest.mark.parametrize(
    ("seed", "options", "text", "last_kinds", "moves"),
    [
        (0, {}, "hold the car", "car ball elephant boat boat", "444444441117"),
        (1, {"task": "go"}, "go to the guitar", "guitar car teapot bottle duck", "4444444441610"),
        (
            2,
            {"task": "lift", "target": "drum"},
            "could you pick up the drum please",
            "boot drum teddy hat castle",
            "44444411116117",
        ),
        (3, {"task": "ask_color"}, "what color is the boat please", "drum boat train", "440"),
    ],
)
def test_the_episodes_that_shipped_weights_learned_from_stay_as_they_are(
    seed, options, text, last_kinds, moves
):
    env = ToyhouseEnv()
    observation, info = env.reset(seed=seed, options=options)
    assert observation["text"] == text
    assert " ".join(entry["kind"] for entry in info["objects"]).endswith(last_kinds)
    for move in moves:
        assert (action := env.expert_action())["move"] == int(move)
        reward = env.step(action)[1]
    assert reward == 1.0


@pytest.mark.parametrize("task", [task for task in GOALS if task not in PAPER_TASKS])
def test_random_play_earns_little(task):
    env, rng, wins = ToyhouseEnv(), np.random.default_rng(0), []
    for seed in range(100 if TASKS[task].answers else 25):
        env.reset(seed=seed, options={"task": task})
        terminated = truncated = False
        while not (terminated or truncated):
            _, _, terminated, truncated, info = env.step(env.random_action(rng))
        wins.append(info["success"] - env.chance_floor())
    # A random answer wins at the floor itself, give or take two standard errors.
    assert np.mean(wins) <= (0.1 if TASKS[task].answers else 0.0)


@pytest.mark.parametrize("task", [pytest.param("go", marks=pytest.mark.slow), "lift", "ask_color"])
def test_random_play_stays_near_the_chance_floor(task):
    env, rng, wins = ToyhouseEnv(), np.random.default_rng(0), []
    for seed in range(150):
        env.reset(seed=seed, options={"task": task})
        assert 0.1 <= env.chance_floor() <= 0.125
        terminated = truncated = False
        while not (terminated or truncated):
            _, _, terminated, truncated, info = env.step(env.random_action(rng))
        wins.append(info["success"])
    assert 0 < np.mean(wins) <= 0.15


class PutOn(Task):
    name = "stack"
    slots = ("toy", "furniture")
    wordings = ("stack the {0} on the {1}",)

    def expert(self, world, skills):
        toy, piece = self.thing(world), self.thing(world, 1)
        if world.held is not toy:
            move = skills.empty_hands() or skills.approach(toy) or MOVES.index("grab")
        elif not skills.has_seen(piece):
            move = skills.search()
        else:
            move = skills.face(*world.free_spots(piece)[0]) or MOVES.index("put_down")
        return {"move": move, "text": ""}

    def check(self, world, event):
        if event.released:
            return event.released.support == self.thing(world, 1).id
        return None


def test_a_users_task_by_name_and_by_class():
    scene = [*SCENE["objects"], {"kind": "table", "position": [3.5, 0, 0.43]}]
    for env, task in ((ToyhouseEnv(tasks=[PutOn]), "stack"), (ToyhouseEnv(), PutOn)):
        observation, _ = env.reset(seed=0, options={"task": task, "target": "duck", "scene": scene})
        assert observation["text"] == "stack the duck on the table"
        env.set_state(env.get_state())
        assert sum(env.step(env.expert_action())[1] for _ in range(60)) == 1.0


def test_a_users_task_may_lack_held_out_wordings():
    with pytest.raises(ValueError, match="'stack' has no 'held_out_wordings'"):
        ToyhouseEnv().reset(seed=0, options={"task": PutOn, "wordings": "held_out"})


def test_a_drawn_house_holds_one_of_each_argument():
    env = ToyhouseEnv(rooms=3)
    for seed in range(20):
        env.reset(seed=seed, options={"task": PutOn})
        assert [len(env.world.find(kind)) for kind in env.task.arguments] == [1, 1]
