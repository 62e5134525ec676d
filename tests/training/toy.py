"""The smallest trainer: it pulls one number towards each batch's target, through noise."""

import keras
import numpy as np
from keras import ops

from keras_intraspeech.data.batching import SteppedBatches
from keras_intraspeech.layers import Linear
from keras_intraspeech.training import Trainer


class Targets(SteppedBatches):
    def __init__(self, target=None, steps=3):
        super().__init__(steps, seed=0)
        self.target = target

    def batch(self, step):
        return {"target": np.float32([step if self.target is None else self.target])}


class Toy(Trainer):
    def __init__(self, optimizer=None, seed=0, **options):
        super().__init__(["position", "draw", "target"], seed)
        self.place = self.add_weight(name="place", shape=(), initializer="zeros")
        self.fixed = Linear(1, 1, kernel_initializer="ones")
        self.updates = self.add_weight(name="updates", shape=(), initializer="zeros")
        self.updates.trainable = False
        self.starts = 0
        self.compile(optimizer or keras.optimizers.Adam(0.1), **options)

    def compute_objective(self, batch):
        draw, target = self.noise((1,))[0], self.fixed(batch["target"][:, None])[0, 0]
        loss = ops.square(self.place - target + 0.01 * draw)
        return {"loss": loss, "position": self.place + 0, "draw": draw, "target": target}

    def frozen_layers(self):
        return [self.fixed]

    def after_update(self, statistics):
        self.updates.assign_add(1.0)

    def before_first_step(self, batches):
        self.starts += 1

    def fit(self, x, **options):
        return super().fit(x, **{"verbose": 0, **options})
