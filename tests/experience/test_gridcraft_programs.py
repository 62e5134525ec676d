from itertools import islice
from random import Random

import numpy as np
import pytest

from keras_intraspeech.experience import gridcraft_programs as gridcraft
from keras_intraspeech.experience.gridcraft_programs import (
    WORDS,
    instruction_arrays,
    missions,
    worded,
)
from keras_intraspeech.experience.gridcraft_runs import Practice, draw_mission, run_missions
from keras_intraspeech.programs import Query, parse
from keras_intraspeech.recipes.program_agent import labeled_queries
from keras_intraspeech.worlds.gridcraft import ACTIONS, Worlds


def read(text):
    return parse(text, gridcraft.VOCABULARY)


def as_query(source, subject, sign, number):
    names = gridcraft.SOURCES[source], gridcraft.SUBJECTS[subject], gridcraft.SIGNS[sign]
    return Query(*names, number)


class Oracle:
    def act(self, seen):
        return Worlds(seen["cells"], seen["position"], seen["inventory"]).plan(seen["goal"])[1]

    def perceive(self, seen):
        worlds = Worlds(seen["cells"], seen["position"], seen["inventory"])
        return [gridcraft.truth(worlds[[i]], as_query(*q)) for i, q in enumerate(seen["query"])]


class Liar(Oracle):
    def perceive(self, seen):
        return np.logical_not(super().perceive(seen))


@pytest.fixture(scope="module")
def sets():
    kinds = {"test": ("test",), "long": ("test", True), "train": ("train",)}
    return {name: list(islice(missions(*kind), 200)) for name, kind in kinds.items()}


def test_the_sets_share_no_program_and_the_long_ones_are_twice_as_long(sets):
    assert len({m.program for given in sets.values() for m in given}) == 600
    lengths = {name: [len(m.program.lines()) for m in given] for name, given in sets.items()}
    assert lengths["long"] == [2 * lines for lines in lengths["test"]]
    other = list(islice(missions("test", seed=1), 20))
    assert [m.program for m in other] == [m.program for m in sets["test"][:20]]
    assert other[0].world.describe(0) != sets["test"][0].world.describe(0)


def test_a_test_program_does_five_subtasks_and_half_its_conditions_are_true(sets):
    assert np.mean([len(m.reading.achieved) for m in sets["test"]]) >= 5
    steps = [step for m in sets["test"] for step in m.reading.trace]
    assert 0.45 < np.mean([s.outcome for s in steps if isinstance(s.request, Query)]) < 0.55


def test_true_answers_and_the_expert_complete_every_program(sets):
    runs = run_missions(Oracle(), sets["long"])
    assert all(run.success for run in runs)
    assert [run.deeds for run in runs] == [m.reading.achieved for m in sets["long"]]


def test_a_wrong_answer_is_followed_and_the_checker_sees_it():
    program = read("if is_there[River]:\n  goto(1, 1)\nelse:\n  loop(2): goto(1, 1)")
    for run in run_missions(Liar(), [draw_mission(program, seed) for seed in range(6)]):
        assert (run.execution.status, run.success) == ("ended", False)
        assert run.verdict == "Not completed: line 1 was answered wrongly"


def test_a_demanding_program_gets_a_world_and_an_impossible_one_a_reason():
    assert len(draw_mission(read("loop(11): mine(Gold)"), 0).reading.achieved) == 11
    with pytest.raises(ValueError, match="budget of 2,000 lines"):
        draw_mission(read("while env[Iron] >= 0: goto(1, 1)"), 0)
    with pytest.raises(ValueError, match=r"mine\(Gold\), on line 2, cannot"):
        draw_mission(read("loop(50):\n  mine(Gold)"), 0)


def test_perception_is_taught_true_answers():
    batch = labeled_queries(np.random.default_rng(0), 1000)
    assert Oracle().perceive(batch) == batch["answer"].astype(bool).tolist()


def test_practice_rewards_the_subtask_that_is_called_for_and_no_other(sets):
    practice = Practice(sets["train"], 1, 32)
    (seen, _), wins = practice.reset(seed=0), 0
    for _ in range(100):
        seen, rewards, terminated, truncated, _ = practice.step(Oracle().act(seen))
        assert (rewards == terminated).all() and not truncated.any()
        wins += rewards.sum()
    assert wins > 400
    _, rewards, terminated, *_ = practice.step(np.full(32, ACTIONS.index("stop")))
    assert terminated.all() and (rewards == (Oracle().act(seen) == ACTIONS.index("stop"))).all()


@pytest.mark.parametrize("language", [None, "english"])
def test_practice_stays_within_its_spaces_and_its_seed_repeats_it(sets, language):
    def played(seed):
        practice = Practice(sets["train"], 1, 6, language, shaping=0.3)
        practice.action_space.seed(0)
        seen = [practice.reset(seed=seed)[0]]
        for _ in range(50):
            after, _, terminated, truncated, info = practice.step(practice.action_space.sample())
            seen.append(after)
            ends = terminated | truncated
            assert (info.get("_final_obs", False) == ends).all()
            for row in np.flatnonzero(ends):
                assert info["final_obs"][row] in practice.single_observation_space
        assert all(each in practice.observation_space for each in seen)
        return seen

    np.testing.assert_equal(played(1), played(1))


def test_a_truncated_episode_hands_over_its_last_observation(sets):
    practice = Practice(sets["train"], 1, 8)
    seen, _ = practice.reset(seed=0)
    for _ in range(40):
        before = seen
        seen, _, terminated, truncated, info = practice.step(np.full(8, ACTIONS.index("up")))
    assert truncated.all() and not terminated.any() and not info["final_info"]["success"].any()
    for row, final in enumerate(info["final_obs"]):
        np.testing.assert_equal(final, {key: rows[row] for key, rows in before.items()})
    assert (seen["cells"] != before["cells"]).any()


@pytest.mark.parametrize("in_rollouts", [False, True])
def test_programs_change_as_they_end_unless_a_trainer_asks_for_rollouts(sets, in_rollouts):
    practice = Practice(sets["train"], 1, 8, "program")
    first, _ = practice.reset(seed=0)
    if in_rollouts:
        practice.next_rollout()
    for _ in range(40):
        seen, *_ = practice.step(np.full(8, ACTIONS.index("up")))
    assert (seen["tokens"] == first["tokens"]).all() == in_rollouts
    assert (practice.next_rollout()["tokens"] != first["tokens"]).any()


def test_an_end_to_end_agent_is_not_shown_the_goal(sets):
    seen, _ = Practice(sets["train"], 1, 4, "english").reset(seed=0)
    assert set(seen) == {"cells", "position", "inventory", "tokens", "parents", "history"}


def test_a_program_becomes_a_tree_of_words():
    text = "if is_there[River]:\n  loop(2): mine(Iron)\nelse: build_bridge()\nsell(Iron)"
    words, parents = worded(read(text), "program", Random(0))
    assert (
        " ".join(words) == "if is_there river loop 2 mine iron end else build_bridge end sell iron"
    )
    assert parents == [-1, 0, 0, 0, 3, 3, 5, 3, -1, 8, 8, -1, 11]


@pytest.mark.parametrize("language", WORDS)
def test_different_programs_are_worded_differently(sets, language):
    tokens = instruction_arrays([m.program for m in sets["test"]], language)["tokens"]
    assert len(np.unique(tokens, axis=0)) == 200
