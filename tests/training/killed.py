"""A run that a test starts as a process of its own, and that is killed in its second epoch."""

import os
import signal
import sys

if __name__ == "__main__" and os.environ.get("KERAS_BACKEND") == "jax":
    sys.modules["tensorflow"] = None

import keras

import keras_intraspeech as kis
from tests import tiny


def start(captioner, **options):
    """Returns a trainer with default parts, after it has run."""
    keras.utils.set_random_seed(0)
    trainer = kis.ContrastiveSpeech(captioner)
    trainer.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, 12)))
    unlabeled, _ = tiny.pictures(32, seed=1)
    batches = kis.data.mix(tiny.pictures(24), unlabeled, 8, augment=kis.data.jitter)
    return trainer, trainer.fit(batches, epochs=3, verbose=0, **options)


class Kill(keras.callbacks.Callback):
    steps = 0

    def on_train_batch_begin(self, batch, logs=None):
        self.steps += 1
        if self.steps == 7:
            os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    preset, run_dir = sys.argv[1:]
    captioner = kis.Captioner.from_preset(preset)
    print(len(captioner.generate(tiny.pictures(2)[0])), "captions", flush=True)
    start(captioner, run_dir=run_dir, callbacks=[Kill()])
