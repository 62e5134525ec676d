import numpy as np

from keras_intraspeech.recipes.toyhouse.speech_data import score_wording
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


class Echo:
    """Is surprised only by a drum. It says what it was last asked to score, moved by `shift`."""

    def __init__(self, shift):
        self.shift = shift

    def score(self, images, captions):
        self.heard = captions
        return np.float32([-3 * ("drum" in caption.split()) for caption in captions])

    def generate(self, images):
        return self.heard[self.shift :] + self.heard[: self.shift]


def test_a_frames_references_are_its_own_and_each_word_has_its_captions():
    right, wrong = (score_wording(Echo(n), ToyhouseEnv(), "validation", 40) for n in (0, 20))
    assert right.pop("cider") > 4 > 1 > wrong["cider"]
    assert right == {"log_probability": 0, "drum_log_probability": -3, "teddy_log_probability": 0}
