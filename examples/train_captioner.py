"""Train a captioner on a few captions and many frames that have none.

    python examples/train_captioner.py --out my_captioner

It takes about ten minutes on two cores. Any uint8 images, or paths, can stand in for Toyhouse's.
"""

import argparse

import keras_intraspeech as kis
from keras_intraspeech.data.text import STOP_WORDS
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import captioned_frames, stack, unlabeled_frames
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.captions import PLAIN_WORDS

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", default="my_captioner")
parser.add_argument("--captions", type=int, default=2000)
parser.add_argument("--epochs", type=int, default=20)
arguments = parser.parse_args()

# The data: captioned frames, four times as many without captions, and some to validate on.
env, count = ToyhouseEnv(), arguments.captions
labeled = stack(captioned_frames(env, world_seeds("train", "captions")), count)
unlabeled, _ = stack(unlabeled_frames(env, world_seeds("train", "frames")), 4 * count)
validation = stack(captioned_frames(env, world_seeds("validation", "captions")), count // 8)

# Stop words name no toy. Outline channels help a small network to see rendered shapes.
words = [word for caption in labeled[1] + validation[1] for word in caption.split()]
tokenizer = kis.data.Tokenizer.from_words(words, stop_words=STOP_WORDS | PLAIN_WORDS)
captioner = kis.Captioner.from_tokenizer(tokenizer, outlines=True)

# First the trunk learns to see what the captions name, and then the decoder learns to say it.
supervised = kis.data.mix(labeled, batch_size=32, augment=kis.data.jitter)
kis.training.NamingTrainer(captioner).fit(supervised, epochs=arguments.epochs)
captioner.compile()
captioner.fit(supervised, epochs=arguments.epochs, validation_data=validation, patience=3)

# Now it also describes the unlabeled frames, and a listener rewards each word that it finds true.
captioner.fit(*labeled, unlabeled=unlabeled, batch_size=32, epochs=max(1, arguments.epochs // 4))

for said, truth in zip(captioner.generate(validation[0][:5]), validation[1], strict=False):
    print(f"{said:50} | {truth}")
captioner.save_to_preset(arguments.out)
