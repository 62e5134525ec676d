from itertools import islice

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import unlabeled_frames
from keras_intraspeech.recipes.scoring import (
    score_agent,
    score_captioner,
    score_chains,
    score_swapped_nouns,
)
from keras_intraspeech.recipes.toyhouse.paper_agent import figures_of
from keras_intraspeech.worlds.toyhouse import KINDS, TASKS, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.strangers import random_toys


class Parrot:
    def generate(self, images):
        return ["a red drum"] * len(images)


class Guesser:
    """Says "white" at once."""

    def initial_state(self, count):
        return np.zeros((count, 1))

    def act(self, observations, state):
        return [{"move": 0, "text": "white"} for _ in observations], state


class DrumLover(ToyhouseEnv):
    """Its expert lifts the drum, whatever is asked."""

    def expert_action(self):
        return type(self.task)("drum").expert(self.world, self._expert)


class GlassHouse(ToyhouseEnv):
    """Shows itself to the agent, so that a script can stand in for a network."""

    def _observation(self):
        return {**super()._observation(), "house": self}


class Script:
    """Does as the expert would, for the things that `names(house, text)` takes to be meant."""

    def __init__(self, names=lambda house, text: house.task.arguments):
        self.names, self.heard, self.batches = names, set(), []

    def initial_state(self, count):
        return np.zeros((count, 1), int)

    def act(self, observations, state):
        self.batches.append(len(observations))
        self.heard |= {seen["text"] for seen in observations}
        return [self.choose(seen["house"], seen["text"]) for seen in observations], state

    def choose(self, house, text):
        task = type(house.task)(*self.names(house, text))
        return task.expert(house.world, house._expert)


class Tiring(Script):
    """Counts its orders in its state, and does nothing useful at the second."""

    def act(self, observations, state):
        actions, _ = super().act(observations, state)
        state = state + [[seen["house"]._progress.steps == 0] for seen in observations]
        idle = {"move": 3, "text": "pardon"}
        return [idle if n == 2 else a for a, (n,) in zip(actions, state, strict=True)], state


def nouns(house, text):
    return [word for word in text.split() if word in house.setting.toys]


def test_caption_scores_add_up_over_batches():
    frames = islice(unlabeled_frames(ToyhouseEnv(), world_seeds("validation", "frames")), 300)
    drums = [[o for o in f.objects if o["kind"] == "drum" and o["pixels"] > 1] for f in frames]
    shown, red = sum(map(bool, drums)), sum(any(o["color"] == "red" for o in d) for d in drums)
    scores = score_captioner(Parrot(), ToyhouseEnv(), "validation", 300)
    assert shown > red > 0
    assert scores["drum_precision"] == Share(shown, 300)
    assert scores["pair_precision"] == Share(red, 300)
    assert scores["drum_recall_any"] == Share(shown, shown)
    assert scores["teddy_recall"].hits == 0 < scores["teddy_recall"].total


def test_a_fixed_answer_wins_where_it_is_true():
    score = score_agent(Guesser(), ToyhouseEnv(), ["ask_color"], ["drum"], 30)["ask_color", "drum"]
    colors = [
        next(o["color"] for o in episode.info["objects"] if o["kind"] == "drum")
        for episode in score.episodes
    ]
    assert "white" in colors
    assert [episode.success for episode in score.episodes] == [c == "white" for c in colors]
    assert score.chance_floor == pytest.approx(0.1)
    assert score.right_of_two is None


def test_right_of_two_exposes_a_player_that_ignores_the_word():
    scores = score_agent("expert", DrumLover(), ["lift"], ["drum", "teddy"], 5)
    assert scores["lift", "drum"].right_of_two == Share(5, 5)
    assert scores["lift", "teddy"].right_of_two == Share(0, 5)


def test_baselines_play_the_splits_seeds():
    expert, random = (
        score_agent(name, ToyhouseEnv(), ["lift"], [None], 20, "validation")["lift", None]
        for name in ("expert", "random")
    )
    assert [e.seed for e in expert.episodes] == list(world_seeds("validation")[:20])
    assert expert.success_rate > 0.9 > 0.3 > random.success_rate
    toys = [sum(o["kind"] in KINDS for o in e.info["objects"]) for e in expert.episodes]
    assert expert.chance_floor == pytest.approx(np.mean(1 / np.array(toys)))
    assert expert.right_of_two is None


@pytest.mark.parametrize(
    "tasks, targets, message",
    [(["lift", "free"], [None], "no goal"), (["lift"], [None, "drun"], "drum")],
)
def test_a_bad_cell_is_refused_before_any_play(tasks, targets, message):
    played = []
    with pytest.raises(ValueError, match=message):
        score_agent("expert", ToyhouseEnv(), tasks, targets, 1, on_episode=played.append)
    assert played == []


def test_right_of_two_judges_an_unfamiliar_destination():
    def score(destination, target=None):
        agent = Script(lambda house, text: (house.task.target, "drum"))
        scores = score_agent(agent, GlassHouse(), ["put_on"], [target], 4, destination=destination)
        return scores["put_on", target]

    right, wrong = score("Drum"), score("teddy")
    assert (right.success, right.right_of_two) == (Share(4, 4), Share(4, 4))
    assert (wrong.success, wrong.right_of_two) == (Share(0, 4), Share(0, 4))
    assert score("table", "teddy").right_of_two == Share(4, 4)
    known = score_agent("expert", ToyhouseEnv(), ["put_on"], episodes=1, destination="table")
    assert known["put_on", None].right_of_two is None


def test_choosing_neither_toy_is_not_recorded_as_choosing_the_wrong_one():
    def figures(agent):
        return figures_of(score_agent(agent, ToyhouseEnv(), ["lift"], ["drum"], 2))

    assert list(figures(Guesser())) == ["lift drum"]
    assert figures("expert")["lift drum, right of two"]["value"] == 1


def test_the_chance_floor_is_that_of_the_house_before_play():
    env, floors = ToyhouseEnv(), []
    for seed in range(6):
        env.reset(seed=seed, options={"task": "put_near"})
        floors.append(env.chance_floor())
    score = score_agent(Script(), GlassHouse(), ["put_near"], episodes=6)["put_near", None]
    assert score.chance_floor == pytest.approx(np.mean(floors))


def test_every_cell_gets_the_options_and_all_share_a_batch():
    agent, options = Script(), dict(wordings="held_out", present=["teddy"] * 3)
    scores = score_agent(agent, GlassHouse(), ["go", "lift"], ["ball", "duck"], 3, **options)
    assert agent.batches[0] == 12
    wordings = TASKS["go"].held_out_wordings + TASKS["lift"].held_out_wordings
    assert agent.heard <= {w.format(toy) for w in wordings for toy in ("ball", "duck")}
    assert len(scores) == 4
    for cell, score in scores.items():
        assert [episode.seed for episode in score.episodes] == [0, 1, 2]
        for episode in score.episodes:
            assert (episode.info["task"], episode.info["target"]) == cell
            assert sum(thing["kind"] == "teddy" for thing in episode.info["objects"]) >= 3


def test_an_agent_is_scored_on_a_task_whose_wording_is_longer_than_its_limit(monkeypatch):
    wording = "how many {0} toys are in the house"
    monkeypatch.setattr(TASKS["ask_count"], "wordings", (wording,))
    agent = kis.Agent.from_preset("agent_toyhouse_paper")
    assert agent.preprocessor.tokenizer.count(wording.format("ball")) == 24
    scores = score_agent(agent, ToyhouseEnv(), ["lift", "ask_count"], episodes=3)
    assert (scores["lift", None].success, scores["ask_count", None].success.total) == (
        Share(3, 3),
        3,
    )
    assert agent.preprocessor.sequence_length == 24


def test_a_swapped_noun_tells_a_reader_from_one_that_knows_the_house():
    reader = score_swapped_nouns(Script(nouns), GlassHouse(), 6, targets=[None, "drum"])
    assert reader == {None: (Share(6, 6), Share(0, 6)), "drum": (Share(6, 6), Share(0, 6))}
    deaf = score_swapped_nouns(Script(), GlassHouse(), 6)[None]
    assert (deaf.named, deaf.original) == (Share(0, 6), Share(6, 6))


def test_lifting_a_third_toy_counts_for_neither():
    def third(house, text):
        taken = (house.task.target, *nouns(house, text))
        return [next(toy.kind for toy in house.world.toys if toy.kind not in taken)]

    assert score_swapped_nouns(Script(third), GlassHouse(), 4) == {None: (Share(0, 4),) * 2}


def test_a_swapped_noun_is_unique_and_never_a_stranger():
    def checked(house, text):
        (kind,) = nouns(house, text)
        assert kind in KINDS and len(house.world.find(kind)) == 1
        return [kind]

    env = GlassHouse(extra_objects=random_toys(np.random.default_rng(0), 30))
    assert score_swapped_nouns(Script(checked), env, 10)[None].named == Share(10, 10)


def test_a_chain_keeps_the_agents_state_and_outlasts_a_failure(monkeypatch):
    monkeypatch.setattr("keras_intraspeech.experience.play.AT_ONCE", 3)
    agent = Tiring()
    assert score_chains(agent, GlassHouse(), 5) == [Share(5, 5), Share(0, 5), Share(5, 5)]
    assert agent.batches[0] == 3
    assert score_chains("expert", ToyhouseEnv(2), 3, orders=2) == [Share(3, 3)] * 2


@pytest.mark.parametrize(
    "score, options, message",
    [
        (score_agent, {"destination": "drum"}, "no 'destination'"),
        (score_agent, {"wordings": "heldout"}, "held_out"),
        (score_agent, {"present": ["tedy"]}, "teddy"),
        (score_swapped_nouns, {"episodes": 0}, "episodes"),
        (score_swapped_nouns, {"targets": ["drun"]}, "drum"),
        (score_chains, {"houses": 0}, "houses"),
        (score_chains, {"houses": 1, "orders": 0}, "orders"),
    ],
)
def test_a_bad_option_is_refused_before_any_play(score, options, message):
    agent = Script()
    with pytest.raises(ValueError, match=message):
        score(agent, GlassHouse(), **options)
    assert agent.batches == []
