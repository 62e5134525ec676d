"""Stand-ins for an agent, which need no Keras."""

import numpy as np

from keras_intraspeech.worlds.toyhouse import MOVES


class Fidget:
    """Makes random moves, grabbing among them, as a coached agent."""

    def __init__(self):
        self.backbone, self.rng = self, np.random.default_rng(0)

    def initial_state(self, count):
        return np.zeros((count, 1))

    def features(self, images):
        return np.zeros((len(images), 1, 1), np.int8)

    def act_on(self, features, texts, state, speak):
        return [{"move": int(self.rng.integers(len(MOVES)))} for _ in texts], state

    def after_moves(self, state, moves):
        return state
