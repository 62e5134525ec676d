import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import (
    COLORS,
    KINDS,
    MOVES,
    TASKS,
    Task,
    ToyhouseEnv,
    vocabulary,
)

GOALS = ("go", "lift", "ask_color")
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
    assert len(set(TASKS[task].wordings)) >= 20
    for wording in TASKS[task].wordings:
        words = wording.split()
        assert len(words) <= 9 and words.count("{0}") == 1
        assert set(words) - {"{0}"} <= set(vocabulary()) - {*COLORS, *KINDS}


@pytest.mark.parametrize("task", GOALS)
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


def test_a_drawn_house_holds_one_of_each_argument():
    env = ToyhouseEnv(rooms=3)
    for seed in range(20):
        env.reset(seed=seed, options={"task": PutOn})
        assert [len(env.world.find(kind)) for kind in env.task.arguments] == [1, 1]
