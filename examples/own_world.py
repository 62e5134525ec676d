"""Teach an agent two colours by captions alone, in a world other than Toyhouse.

    python examples/own_world.py --out my_agent

It takes about four minutes on one core. For a world of your own, change the first part: you
need an environment, an expert, and some captioned frames.
"""

import argparse
from itertools import islice

import keras_intraspeech as kis
from keras_intraspeech.experience import babyai, world_seeds
from keras_intraspeech.worlds.babyai import WORDS, BabyAIEnv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", default="my_agent")
parser.add_argument("--episodes", type=int, default=4000)
parser.add_argument("--epochs", type=int, default=8)
arguments = parser.parse_args()

# 1. The world. Observations are {"image", "text"}, and no demonstration concerns purple or yellow.
env = BabyAIEnv()
episodes = babyai.demonstrations(env, world_seeds("train")[: arguments.episodes], noise=0.1)
captioned = []
for color, count in {None: 1000, "purple": 150, "yellow": 150}.items():
    frames = babyai.captioned_frames(env, world_seeds("train", "captions"), color)
    captioned += islice(frames, min(count, arguments.episodes))
labeled = [frame.image for frame in captioned], [frame.caption for frame in captioned]

# 2. Speech. Each word of the captions but for the stop words comes to name something in view.
tokenizer = kis.data.Tokenizer.from_words(WORDS, stop_words=["a", "and", "nothing"])
trunk = dict(image_size=(56, 56), channels=(48,), strides=(8,), blocks=(0,), outlines=True)
captioner = kis.Captioner.from_tokenizer(tokenizer, **trunk, num_layers=1)
captioner.compile(kis.models.optimizer.default_optimizer(1e-2))
captioner.fit(*labeled, epochs=6 * arguments.epochs, verbose=2)

# 3. The policy. It sees where each name's thing is, and never which name it was.
agent = kis.Agent.from_captioner(captioner, num_moves=int(env.action_space.n), sequence_length=16)
agent.backbone.speech.trainable = False
trainer = kis.AgentTrainer(
    agent, captioner, caption_weight=0, reference_weight=0.1, unroll_length=24
)
trainer.fit(episodes, epochs=arguments.epochs, verbose=2)

for target in (None, "purple", "yellow"):
    result = kis.evaluate(agent, env, min(200, arguments.episodes), options={"target": target})
    print(target or "known colours", result.success)
agent.save_to_preset(arguments.out)
