"""Add a task and an objective from outside the package, then train and score them.

    python examples/extend.py --out my_agent

It takes about two minutes on one core.
"""

import argparse

import gymnasium
from keras import ops

import keras_intraspeech as kis
from keras_intraspeech.worlds.toyhouse import HARMLESS_MOVES, MOVES, Task

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", default="my_agent")
parser.add_argument("--episodes", type=int, default=1500)
parser.add_argument("--epochs", type=int, default=6)
arguments = parser.parse_args()


class Greet(Task):
    """Walk up to a toy and say hello."""

    name = "greet"
    wordings = ("say hello to the {0}", "greet the {0}")
    answers = ("hello",)

    def expert(self, world, skills):
        move = skills.approach(self.thing(world))  # None once the toy is in front.
        if move is None:
            return {"move": MOVES.index("stop"), "text": "hello"}
        return {"move": move, "text": ""}

    def check(self, world, event):
        if not event.text:
            return None  # Not decided yet.
        is_there = world.toy_in_front() is self.thing(world)
        return is_there and self.named_answer(event.text) == "hello"


def dithering(batch, outputs):
    """Penalises the chance of undoing the last turn, which is how an agent gets stuck."""
    chances = ops.softmax(outputs["move_logits"])
    left, right = MOVES.index("turn_left"), MOVES.index("turn_right")
    undoing = ops.where(batch["previous_moves"] == left, chances[..., right], 0.0)
    undoing += ops.where(batch["previous_moves"] == right, chances[..., left], 0.0)
    return 0.5 * ops.mean(ops.where(batch["mask"], undoing, 0.0))


env = gymnasium.make("intraspeech/Toyhouse-v0", tasks=[Greet])
episodes = kis.record_episodes(
    env, None, arguments.episodes, options={"task": "greet"}, noise=0.1, noise_moves=HARMLESS_MOVES
)

# A new policy, around the shipped agent's speech and the words that it has grounded.
shipped = kis.Agent.from_preset("agent_toyhouse")
names = shipped.backbone.config["names"]
agent = kis.Agent.from_captioner(shipped.as_captioner(), num_moves=len(MOVES), names=names)
agent.backbone.speech.trainable = False
trainer = kis.AgentTrainer(agent, reference_weight=0.1, extra_losses={"dithering": dithering})
trainer.fit(episodes, epochs=arguments.epochs, verbose=2)

for target in ("duck", "drum"):
    options = {"task": "greet", "target": target}
    print(target, kis.evaluate(agent, env, min(100, arguments.episodes), options=options).success)
agent.save_to_preset(arguments.out)
