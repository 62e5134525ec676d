"""A run that kills its own process at a given moment."""

import os
import signal
import sys

import keras
import keras_hub  # noqa: F401  A fork server imports it once for all.

import keras_intraspeech as kis
from keras_intraspeech.recipes.job import decaying_optimizer

EPOCHS, STEPS = 30, 3


def train(folder, callbacks=()):
    """Returns the weights at the end."""
    from tests import tiny

    trainer = kis.training.DropoutTrainer(tiny.model("Captioner"), 0, 0.5)
    trainer.compile(decaying_optimizer(EPOCHS * STEPS, 0.01, 0.01))
    data = kis.data.mix(tiny.pictures(8 * STEPS), None, 8, augment=kis.data.jitter)
    trainer.fit(data, epochs=EPOCHS, run_dir=folder, callbacks=list(callbacks), verbose=0)
    return trainer.get_weights()


def die(folder, steps, calls, in_a_save):
    """Dies so many function calls after a step, or after the next save has opened its file."""
    is_counting = not in_a_save

    def count(frame, event, argument):
        nonlocal calls, is_counting
        is_counting |= frame.f_code.co_name == "savez"
        calls -= is_counting
        if calls < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def after_step(batch, logs):
        nonlocal steps
        if (steps := steps - 1) == 0:
            sys.setprofile(count)

    train(folder, [keras.callbacks.LambdaCallback(on_train_batch_end=after_step)])
