import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from keras_intraspeech.worlds.gridcraft import ACTIONS, SUBTASKS, GridcraftEnv, Worlds, picture
from keras_intraspeech.worlds.gridcraft.rules import CHANNELS, decode_goal, encode_goal

MARKS = {".": [], "m": ["Merchant"], "i": ["Iron"], "w": ["Wood"]}


def world(row, inventory=(0, 0, 0)):
    """Five copies of a row, with the agent at the top left."""
    cells = np.zeros((1, 8, 8, len(CHANNELS)), np.uint8)
    for x, mark in enumerate(row):
        for name in ["River"] if mark == "~" else ["Land", *MARKS[mark]]:
            cells[0, :5, x, CHANNELS.index(name)] = 1
    return Worlds(cells, np.zeros((1, 2), np.int32), np.array([inventory], np.int32))


def deeds(worlds, *actions):
    done = [worlds.step([ACTIONS.index(action)])[0] for action in actions]
    return [decode_goal(deed) for deed in done if deed.any()]


def test_the_river_blocks_until_a_bridge_is_built_for_one_wood():
    w, goal = world("w~i.m"), [encode_goal("mine", ["Iron"])]
    assert deeds(w, "right", "up", "left", "build_bridge", "mine_iron") == []
    assert (w.position.tolist(), w.plan(goal)[0]) == ([[0, 0]], 0)
    assert deeds(w, "mine_wood", "build_bridge") == [("mine", ("Wood",)), ("build_bridge", ())]
    assert (w.inventory.sum(), w.plan(goal)[0]) == (0, 3)
    assert w.describe(0)["map"][0] == [[], ["Bridge"], ["Iron"], [], ["Merchant"]]


def test_selling_needs_the_merchant_and_placing_leaves_the_item():
    w = world(".m...", (0, 2, 0))
    done = deeds(w, "sell_iron", "place_gold", "down", "place_iron", "right", "sell_iron", "stop")
    assert done == [("place", ("Iron", 1, 2)), ("sell", ("Iron",)), ("goto", (2, 2))]
    assert deeds(w, "sell_iron") == []
    described = w.describe(0)
    assert (described["map"][1][0], described["position"]) == (["Iron"], [2, 2])


def test_random_play_conserves_items_and_stays_on_the_ground():
    rng = np.random.default_rng(0)
    worlds = Worlds.draw(rng, 500)
    sizes = {(len(m), len(m[0])) for m in (worlds.describe(row)["map"] for row in range(500))}
    assert sizes == {(h, w) for h in range(5, 9) for w in range(5, 9)}
    total = worlds.counts()[:, -3:].sum() + worlds.inventory.sum()
    for _ in range(100):
        kinds = worlds.step(rng.integers(len(ACTIONS), size=500))[:, 0]
        total -= np.isin(kinds, [2, 5]).sum()
    assert total == worlds.counts()[:, -3:].sum() + worlds.inventory.sum()
    under = worlds.cells[np.arange(500), worlds.position[:, 1], worlds.position[:, 0]]
    assert (under[:, 0] + under[:, 2] == 1).all()


@pytest.mark.parametrize("subtask", SUBTASKS)
def test_the_expert_achieves_each_subtask_in_the_steps_that_it_plans(subtask):
    env = GridcraftEnv()
    for seed in range(20):
        observation, _ = env.reset(seed=seed, options={"subtask": subtask})
        (steps,), _ = env.worlds.plan([observation["goal"]])
        rewards = [env.step(env.expert_action())[1] for _ in range(steps)]
        assert rewards == [0] * (steps - 1) + [1]


def test_another_deed_fails_and_idling_is_cut_off():
    env = GridcraftEnv()
    env.reset(seed=0, options={"subtask": "mine", "arguments": ["gold"]})
    _, reward, terminated, _, info = env.step(ACTIONS.index("stop"))
    assert (reward, terminated, info["success"]) == (0, True, False)
    env.instruct("mine", "Gold")
    assert [env.step(0)[3] for _ in range(40)] == [False] * 39 + [True]


def test_it_is_a_gymnasium_environment():
    env = gymnasium.make("intraspeech/Gridcraft-v0", render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.reset(seed=1)[0] in env.observation_space


@pytest.mark.parametrize("actions", [[15], [-1], [0.5], [0, 0]])
def test_a_bad_action_is_refused(actions):
    with pytest.raises(ValueError, match="actions must"):
        world(".....").step(actions)


def test_each_thing_has_its_own_sprite():
    pictures = {picture(world(f".{mark}...")).tobytes() for mark in ".~miw"}
    assert len(pictures) == 5
