"""Teach the agent a new word from captions alone, and ask it to lift the thing.

    python examples/teach_word.py --out my_agent

It takes under ten minutes on two cores. `--out` must be a new folder.
"""

import argparse
from pathlib import Path

import keras_intraspeech as kis
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import frames_showing, stack, unlabeled_frames
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", default="my_agent")
parser.add_argument("--captions", type=int, default=150)
parser.add_argument("--steps", type=int, default=1200)
parser.add_argument("--episodes", type=int, default=100)
arguments = parser.parse_args()

# The lesson: frames whose captions name a mushroom, and some more frames without captions.
env = ToyhouseEnv(extra_objects=Path(__file__).with_name("toys.json"))
lesson = stack(
    frames_showing(env, "mushroom", world_seeds("train", "held_out")), arguments.captions
)
unlabeled, _ = stack(unlabeled_frames(env, world_seeds("train", "frames")), 4 * arguments.steps)

# Only its speech is trained. Nobody shows it what to do with a mushroom.
before = kis.Agent.from_preset("agent_toyhouse")
after = kis.teach(lesson, before, arguments.out, unlabeled, steps=arguments.steps).agent

for name, agent in (("Before", before), ("After", after)):
    order = {"task": "lift", "target": "mushroom"}
    print(name, kis.evaluate(agent, env, arguments.episodes, options=order).success)
