"""Stand-ins for an agent, which need no Keras."""

from types import SimpleNamespace

import numpy as np

from keras_intraspeech.worlds.toyhouse import KINDS, MOVES


class Fidget:
    """Makes random moves, grabbing among them, as a coached agent or as a `Monologue`."""

    def __init__(self, is_stepwise=False):
        self.backbone, self.rng, self.is_stepwise = self, np.random.default_rng(0), is_stepwise

    def records(self, state):
        return state

    def begin(self, records, rows):
        pass

    def named(self, tried):
        return [KINDS] * len(tried.frames)

    def attempt(self, images, steps, records):
        logits = self.rng.random((len(images), len(MOVES)))
        return SimpleNamespace(frames=self.features(images), logits=logits)

    def initial_state(self, count):
        return np.zeros((count, 1))

    def features(self, images):
        return np.zeros((len(images), 1, 1), np.int8)

    def act_on(self, features, texts, state, speak):
        return [{"move": int(self.rng.integers(len(MOVES)))} for _ in texts], state

    def after_moves(self, state, moves):
        return state
