import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

from keras_intraspeech.experience.film import draw_still, film_episode, make_gif
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


class Scripted:
    """The expert, with a numbered thought at each step."""

    def __init__(self, env):
        self.env = env

    def initial_state(self, count):
        return 0

    def act(self, observations, state, details):
        found = np.zeros((2, 9, 12))
        found[0, 4, state % 12] = 1
        details = {"inner_speech": f"thought {state}", "match_map": found}
        return [{**self.env.expert_action(), **details}], state + 1


def film(task, **options):
    env = ToyhouseEnv()
    return film_episode(Scripted(env), env, 1, {"task": task, "target": "drum", **options})


@pytest.fixture(scope="module")
def take():
    return film("lift")


def stills(gif):
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(gif)))
    return [np.asarray(frame.convert("RGB"), float) for frame in frames]


def test_each_shot_pairs_a_frame_with_the_thought_about_it(take):
    observation, _ = ToyhouseEnv().reset(seed=1, options={"task": "lift", "target": "drum"})
    np.testing.assert_array_equal(take.shots[0].frame, observation["image"])
    assert take.instruction == observation["text"]
    assert [shot.thought for shot in take.shots] == [f"thought {n}" for n in range(len(take.shots))]
    assert [shot.match_map[0, 4].argmax() for shot in take.shots[:3]] == [0, 1, 2]
    assert (take.shots[-1].deed, take.shots[-1].success) == ("lifted the drum", True)


def test_an_answer_is_shown():
    _, info = ToyhouseEnv().reset(seed=1, options={"task": "ask_color", "target": "drum"})
    (color,) = (thing["color"] for thing in info["objects"] if thing["kind"] == "drum")
    assert film("ask_color").shots[-1].deed == f'answered "{color}"'


def test_a_delivery_ends_with_where_the_toy_was_left():
    take = film("put_on", destination="teddy")
    assert (take.names, take.shots[-1].deed) == (("drum", "teddy"), "put the drum on the teddy")


@pytest.mark.parametrize("slot, match, side", [(0, 1.0, 37), (1, 0.25, 19)])
def test_a_match_is_drawn_on_its_patch_in_the_colour_of_its_word(take, slot, match, side):
    def still(found, instruction=""):
        shot = take.shots[0]._replace(match_map=found)
        return np.asarray(draw_still(shot, instruction, ["drum", "teddy"], ""))

    found = np.zeros((2, 9, 12))
    blank, worded = still(found), still(found, ["drum", "teddy"][slot])
    found[slot, 2, 9] = match
    marked = still(found)
    rows, columns = np.nonzero((marked != blank).any(axis=-1))
    patch = 448 / 12
    assert (rows.mean(), columns.mean()) == pytest.approx(
        (92 + 2.5 * patch, 20 + 9.5 * patch), abs=1
    )
    assert np.ptp(columns) == pytest.approx(side, abs=2)
    ink = max(worded[36:80].reshape(-1, 3).tolist(), key=sum)
    assert ink in marked[rows, columns].tolist()


def test_the_gif_is_true_to_its_stills(take):
    for shown, shot in zip(stills(make_gif([(take, "note")])), take.shots, strict=True):
        still = draw_still(shot, take.instruction, ["drum"], "note")
        assert np.abs(shown - np.asarray(still)).mean() < 3


def test_steps_are_skipped_to_fit_but_never_the_ending(take):
    whole = make_gif([(take, "")])
    cut = make_gif([(take, "")], max_bytes=len(whole) * 2 // 3)
    assert len(cut) < len(whole) * 2 // 3
    assert np.abs(stills(cut)[-1] - stills(whole)[-1]).mean() < 3


def test_long_speech_stays_in_its_panel(take):
    quiet, wordy = (
        np.asarray(draw_still(take.shots[0]._replace(thought=text), "", [], ""))
        for text in ("a", "bathroom " * 200 + "w" * 200)
    )
    rows, columns = np.nonzero((quiet != wordy).any(axis=-1))
    assert 300 < rows.min() < rows.max() < 375 and 488 < columns.min() < columns.max() < 836
