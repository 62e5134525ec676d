from itertools import islice

import numpy as np
import pytest

from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import unlabeled_frames
from keras_intraspeech.recipes.scoring import score_agent, score_captioner
from keras_intraspeech.worlds.toyhouse import KINDS, ToyhouseEnv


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
