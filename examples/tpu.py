"""Train the captioner at the paper's size, on every core of an attached TPU.

    KERAS_BACKEND=jax python examples/tpu.py --out my_captioner

In a notebook, set `KERAS_BACKEND` before the first import. The TPU needs no address. To try the
script without one, pass `--devices cpu:2 --batch-size 2 --unlabeled-batch-size 2 --steps 1`.
"""

import argparse

import keras

import keras_intraspeech as kis
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import captioned_frames, stack, unlabeled_frames
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", default="my_captioner")
parser.add_argument("--devices", default="tpu")
parser.add_argument("--captions", type=int, default=20_000)
parser.add_argument("--batch-size", type=int, default=128)
parser.add_argument("--unlabeled-batch-size", type=int, default=2048)
parser.add_argument("--steps", type=int, default=500, help="of an epoch")
parser.add_argument("--epochs", type=int, default=10)
arguments = parser.parse_args()

# The batch sizes are those of all the cores together.
env, count = ToyhouseEnv(), arguments.captions
labeled = stack(captioned_frames(env, world_seeds("train", "captions")), count)
unlabeled, _ = stack(unlabeled_frames(env, world_seeds("train", "frames")), 5 * count)
data = kis.data.mix(
    labeled, unlabeled, arguments.batch_size, unlabeled_batch_size=arguments.unlabeled_batch_size
)

# Whatever is built in this scope is copied to every core.
with kis.distribute(arguments.devices):
    options = dict(load_weights=False, dtype=kis.training.choose_speed().dtype)
    captioner = kis.Captioner.from_preset("captioner_paper_size", **options)
    listener = kis.Listener.from_preset("listener_paper_size", **options)
    trainer = kis.ContrastiveSpeech(captioner, listener=listener, **kis.SpeechTrainer.PAPER)
    trainer.compile(keras.optimizers.Adam(2e-4))

    # Run again after the machine was taken away, it resumes from the last epoch.
    schedule = dict(epochs=arguments.epochs, steps_per_epoch=arguments.steps)
    trainer.fit(data, **schedule, run_dir=f"{arguments.out}-run")
    captioner.save_to_preset(arguments.out)
