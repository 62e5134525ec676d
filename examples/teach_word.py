"""Teach the agent a new word from captions alone, and ask it to lift the thing.

    python examples/teach_word.py --out my_agent

It takes about a minute on two cores. `--out` must be a new folder.
"""

import argparse
from pathlib import Path

import keras_intraspeech as kis
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import frames_showing, stack
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", default="my_agent")
parser.add_argument("--captions", type=int, default=10)
parser.add_argument("--steps", type=int, default=150)
parser.add_argument("--episodes", type=int, default=100)
arguments = parser.parse_args()

# The lesson: frames whose captions name a mushroom.
env = ToyhouseEnv(extra_objects=Path(__file__).with_name("toys.json"))
lesson = stack(
    frames_showing(env, "mushroom", world_seeds("train", "held_out")), arguments.captions
)

# Only its speech is trained. Nobody shows it what to do with a mushroom.
before = kis.Agent.from_preset("agent_toyhouse")
after = kis.teach(lesson, before, arguments.out, steps=arguments.steps).agent

for name, agent in (("Before", before), ("After", after)):
    order = {"task": "lift", "target": "mushroom"}
    print(name, kis.evaluate(agent, env, arguments.episodes, options=order).success)
