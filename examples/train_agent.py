"""Train an agent on demonstrations without a drum, and ask it to lift one.

    python examples/train_agent.py --out my_agent

It takes about ten minutes on two cores. `own_world.py` does the like in another world.
"""

import argparse

import gymnasium

import keras_intraspeech as kis
from keras_intraspeech.worlds.toyhouse import HARMLESS_MOVES, MOVES

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", default="my_agent")
parser.add_argument("--episodes", type=int, default=6000)
parser.add_argument("--epochs", type=int, default=8)
arguments = parser.parse_args()

env = gymnasium.make("intraspeech/Toyhouse-v0")
captioner = kis.Captioner.from_preset("captioner_toyhouse")

# The agent borrows the captioner's eyes. Frozen, they are run once on each frame.
tokenizer = captioner.preprocessor.tokenizer
agent = kis.Agent.from_tokenizer(tokenizer, num_moves=len(MOVES), outlines=True)
agent.backbone.trunk.set_weights(captioner.backbone.trunk.get_weights())
agent.backbone.trunk.trainable = False

# The expert slips now and then, so that the clone sees how to recover.
episodes = kis.record_episodes(
    env,
    episodes=arguments.episodes,
    options={"task": "lift"},
    noise=0.15,
    noise_moves=HARMLESS_MOVES,
)

# No demonstration is about a drum. The captioner's narration is all that teaches the word.
trainer = kis.AgentTrainer(agent, captioner)
trainer.compile()
trainer.fit(episodes, batch_size=4, epochs=arguments.epochs)

for target in ("duck", "drum"):
    options = {"task": "lift", "target": target}
    print(target, kis.evaluate(agent, env, min(100, arguments.episodes), options=options).success)
agent.save_to_preset(arguments.out)
