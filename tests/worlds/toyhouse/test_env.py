import json

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from keras_intraspeech.worlds.toyhouse import MOVES, TASKS, ToyhouseEnv

ID = "intraspeech/Toyhouse-v0"
BALL = {"kind": "ball", "position": [2, 0, 2]}
ROOM = {"name": "kitchen", "x0": 0, "z0": 0, "x1": 5, "z1": 5}


class Nameless(TASKS["lift"]):
    wordings = ("hoist the {0}",)


@pytest.mark.filterwarnings("error")
def test_check_env():
    check_env(gymnasium.make(ID).unwrapped)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_vector_of_houses_matches_single_ones(mode):
    vector = gymnasium.make_vec(ID, 2, vectorization_mode=mode)
    singles = [ToyhouseEnv(), ToyhouseEnv()]
    observations, _ = vector.reset(seed=[0, 1], options={"task": "lift"})
    texts = [
        env.reset(seed=i, options={"task": "lift"})[0]["text"] for i, env in enumerate(singles)
    ]
    assert observations["text"] == tuple(texts)
    done = False
    while not done:
        actions = [singles[0].expert_action(), {"move": MOVES.index("turn_left"), "text": ""}]
        batch = {key: tuple(action[key] for action in actions) for key in ("move", "text")}
        observations, _, (done, _), _, infos = vector.step(batch)
        for i, env in enumerate(singles):
            observation, *_, info = env.step(actions[i])
            assert np.array_equal(observations["image"][i], observation["image"])
            assert {key: infos[key][i] for key in info} == info
    assert infos["held"][0] is not None and infos["held"][1] is None
    assert vector.step(batch)[0]["text"] == (singles[0].reset()[0]["text"], texts[1])
    assert vector.reset(options={"instruction": "Hol den Bär"})[0]["text"] == ("Hol den Bär",) * 2
    vector.close()


def future(env):
    steps = [env.step(env.expert_action()) for _ in range(40)]
    return [*steps, env.instruct("go"), env.wander(), env.reset()]


def test_the_seed_decides_the_episode():
    runs = []
    for seed in (3, 3, 4):
        env = ToyhouseEnv()
        runs.append([env.reset(seed=seed), *future(env)])
    assert data_equivalence(runs[0], runs[1], exact=True)
    assert not data_equivalence(runs[0], runs[2], exact=True)


@pytest.mark.parametrize("steps", [0, 7, 15, 30, 90])
def test_a_state_restores_through_json_into_another_env(steps):
    env, other = ToyhouseEnv(rooms=3), ToyhouseEnv(rooms=3)
    for seed in range(4):
        latest = env.reset(seed=seed, options={"task": "lift"})
        for _ in range(steps):
            observation, *_, info = env.step(env.expert_action())
            latest = observation, info
        restored = other.set_state(json.loads(json.dumps(env.get_state())))
        assert data_equivalence(restored, latest, exact=True)
        assert data_equivalence(future(other), future(env), exact=True)


def test_a_scene_fixes_the_house_whatever_the_seed():
    env = ToyhouseEnv(rooms=2)
    observation, info = env.reset(seed=0)
    again, info_again = ToyhouseEnv().reset(seed=9, options={"scene": env.scene()})
    assert np.array_equal(observation["image"], again["image"])
    assert info["objects"] == info_again["objects"]


def test_the_objects_of_an_info_are_a_scene():
    env = ToyhouseEnv()
    for seed in range(20):
        _, info = env.reset(seed=seed)
        _, again = env.reset(options={"scene": info["objects"], "target": info["target"]})
        for key in ("kind", "color", "room", "position"):
            assert [e[key] for e in again["objects"]] == [e[key] for e in info["objects"]]


def test_views():
    env = ToyhouseEnv(render_mode="rgb_array")
    observation, _ = env.reset(seed=0)
    assert np.array_equal(env.view(96, 72), observation["image"])
    assert env.render().shape == (288, 384, 3)
    assert env.top_down(64).shape == (64, 64, 3)
    assert env.depth().shape == (72, 96) and env.depth().min() > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"taks": "go"}, "Did you mean 'task'"),
        ({"task": "lfit"}, "Did you mean 'lift'"),
        ({"task": int}, "subclass of toyhouse.Task"),
        ({"task": Nameless}, "'lift' is taken"),
        ({"target": "drumm"}, "Did you mean 'drum'"),
        ({"target": "table"}, "Unknown toy 'table'"),
        ({"present": ["tedy"]}, "Did you mean 'teddy'"),
        ({"present": ["ball"] * 11}, "at most 10 toys"),
        ({"target": "ball", "present": ["ball", "ball"]}, "repeats 'ball'"),
        ({"instruction": "a" * 257}, "at most 256"),
        ({"scene": "house.json"}, "scene: expected a dict"),
        ({"scene": [BALL] * 101}, "at most 100"),
        ({"scene": [{"color": "red"}]}, "object 0: 'kind' is missing"),
        ({"scene": [{**BALL, "colour": "red"}]}, "Did you mean 'color'"),
        ({"scene": [{**BALL, "position": [1, 0, float("nan")]}]}, "position of scene object 0"),
        ({"scene": [{**BALL, "position": [1, 2, 0]}]}, "no furniture under it"),
        ({"scene": [BALL, BALL], "target": "ball"}, "exactly one 'ball', but the house holds 2"),
        ({"scene": [{"kind": "drum"}]}, "has no toy that"),
        ({"scene": {"objects": [BALL], "agent": {"x": 2, "z": 2, "heading": 0}}}, "free floor"),
        ({"scene": {"objects": [BALL], "rooms": [{**ROOM, "x0": 3}]}}, "outside every room"),
        (
            {
                "scene": {
                    "objects": [BALL],
                    "rooms": [ROOM],
                    "doorways": [{"rooms": [0, 1], "x": 5, "z": 2}],
                }
            },
            "not in a wall",
        ),
    ],
)
def test_bad_options_name_their_cause_and_keep_the_house(options, message):
    env = ToyhouseEnv()
    env.reset(seed=0)
    scene = env.scene()
    with pytest.raises(ValueError, match=message):
        env.reset(options=options)
    assert env.scene() == scene


@pytest.mark.parametrize(
    "action",
    [1, {}, {"move": 9}, {"move": -1}, {"move": 1.0}, {"move": "grab"}, {"move": 1, "text": 3}],
)
def test_bad_actions(action):
    env = ToyhouseEnv()
    env.reset(seed=0)
    state = env.get_state()
    with pytest.raises(ValueError, match="An action"):
        env.step(action)
    assert env.get_state() == state


def test_other_misuse():
    with pytest.raises(ValueError, match="rooms must be 1, 2 or 3"):
        ToyhouseEnv(rooms=4)
    env = ToyhouseEnv()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.expert_action()
    env.reset(seed=0, options={"scene": [BALL]})
    with pytest.raises(ValueError, match="exactly one 'duck', but the house holds 0"):
        env.instruct("lift", "duck")
    with pytest.raises(ValueError, match="takes 1 argument"):
        env.instruct("lift", "ball", "table")
    with pytest.raises(ValueError, match="get_state"):
        env.set_state(env.scene())
