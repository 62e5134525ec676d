"""Run a program about the drum in Toyhouse, and film it.

    python examples/run_program.py --out tidy.gif

An interpreter follows the logic. The agent answers each condition by looking, and does each errand.
"""

import argparse
from pathlib import Path

import keras_intraspeech as kis
from keras_intraspeech.experience.program_film import program_gif
from keras_intraspeech.experience.toyhouse_programs import draw_mission, vocabulary
from keras_intraspeech.experience.toyhouse_runs import run_in_houses
from keras_intraspeech.programs import read_program
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", type=Path, default=Path("tidy.gif"))
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

env, agent = ToyhouseEnv(), kis.Agent.from_preset("agent_toyhouse")
program = read_program(Path(__file__).with_name("tidy.prog"), vocabulary(env, agent.names))

# A mission is the program, with a house in which it can be completed.
(run,) = run_in_houses(agent, [draw_mission(program, env, arguments.seed)], filmed=1)
for step in run.as_dict()["trace"]:
    print(step["line"], step["text"], step["outcome"])
print(run.verdict)
arguments.out.write_bytes(program_gif(program, run))
