"""Make an agent for a world other than Toyhouse, and then teach it two colours by captions.

    python examples/own_world.py --out my_agent

It takes about four minutes on one core. For a world of your own, change the first part: you
need an environment, an expert, and some captioned frames.
"""

import argparse
from itertools import islice

import keras_intraspeech as kis
from keras_intraspeech.experience import babyai, world_seeds
from keras_intraspeech.experience.frames import stack
from keras_intraspeech.worlds.babyai import BabyAIEnv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", default="my_agent")
parser.add_argument("--episodes", type=int, default=10_000)
parser.add_argument("--steps", type=int, default=2000)
arguments = parser.parse_args()

# 1. The world. No demonstration concerns purple or yellow, and no captioned frame shows them.
env = BabyAIEnv()
episodes = babyai.demonstrations(env, world_seeds("train")[: arguments.episodes], noise=0.1)
captions = stack(babyai.captioned_frames(env, world_seeds("train", "captions")), 1000)

# 2. The agent.
agent = kis.train_agent(env, episodes, captions, steps=arguments.steps, verbose=2)

# 3. A lesson: ten captioned frames of each new colour, and no demonstration.
lesson = []
for color in ("purple", "yellow"):
    lesson += islice(babyai.captioned_frames(env, world_seeds("train", "held_out"), color), 10)
images, said = [frame.image for frame in lesson], [frame.caption for frame in lesson]
taught = kis.teach((images, said), agent, arguments.out, verbose=2).agent

for target in (None, "purple", "yellow"):
    result = kis.evaluate(taught, env, min(200, arguments.episodes), options={"target": target})
    print(target or "known colours", result.success)
