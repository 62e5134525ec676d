import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

from keras_intraspeech.experience.film import film_episode, make_gif
from keras_intraspeech.experience.stills import draw_still
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


class Scripted:
    """The expert, with a numbered thought at each step."""

    def __init__(self, env):
        self.env = env

    def initial_state(self, count):
        return 0

    def act(self, observations, state, details):
        return [{**self.env.expert_action(), "inner_speech": f"thought {state}"}], state + 1


def film(task):
    env = ToyhouseEnv()
    return film_episode(Scripted(env), env, 1, {"task": task, "target": "drum"})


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
    assert (take.shots[-1].deed, take.shots[-1].success) == ("lifted the drum", True)


def test_an_answer_is_shown():
    _, info = ToyhouseEnv().reset(seed=1, options={"task": "ask_color", "target": "drum"})
    (color,) = (thing["color"] for thing in info["objects"] if thing["kind"] == "drum")
    assert film("ask_color").shots[-1].deed == f'answered "{color}"'


def test_the_gif_is_true_to_its_stills(take):
    for shown, shot in zip(stills(make_gif([(take, "note")])), take.shots, strict=True):
        still = draw_still(shot, take.instruction, "drum", "note")
        assert np.abs(shown - np.asarray(still)).mean() < 3


def test_steps_are_skipped_to_fit_but_never_the_ending(take):
    whole = make_gif([(take, "")])
    cut = make_gif([(take, "")], max_bytes=len(whole) * 2 // 3)
    assert len(cut) < len(whole) * 2 // 3
    assert np.abs(stills(cut)[-1] - stills(whole)[-1]).mean() < 3


def test_long_speech_stays_in_its_panel(take):
    quiet, wordy = (
        np.asarray(draw_still(take.shots[0]._replace(thought=text), "", "", ""))
        for text in ("", "bathroom " * 200 + "w" * 200)
    )
    rows, columns = np.nonzero((quiet != wordy).any(axis=-1))
    assert 300 < rows.min() < rows.max() < 375 and 488 < columns.min() < columns.max() < 836
