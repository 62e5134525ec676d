"""Trains our agent and the paper's on one budget: `python -m benchmarks.designs --out DIR`.

Both get the speech of `agent_toyhouse`, and as many frames of DAgger and steps of training. The
paper's sees through that speech's trunk, and learns from its narration by both of its losses. Ours
also keeps its restater, and each has its own teacher; docs/results.md lists what differs. Run it
again with the same folder to resume.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean
from typing import Any

import keras_intraspeech as kis
from keras_intraspeech.recipes.job import Job, as_stored
from keras_intraspeech.recipes.scoring import score_agent
from keras_intraspeech.recipes.toyhouse.agent_card import house_of
from keras_intraspeech.recipes.toyhouse.grounded_agent import Settings, train_policy
from keras_intraspeech.worlds.toyhouse import GOALS, MOVES

SETTINGS = Settings(rounds=5, round_frames=50_000, steps=1500)
COLUMNS = {"known": (None, None), "drum": ("drum", None), "three rooms": (None, 3)}
EPISODES = 50


def trained(design: str, shipped: Any, folder: Path) -> Any:
    """Returns an agent with a policy of its own."""
    job, theirs = Job(design, folder, 0, SETTINGS, None, 0), shipped.backbone
    if design == "ours":
        agent = kis.Agent(type(theirs).from_config(theirs.get_config()), shipped.preprocessor)
        parts = "speech", "restater"
    else:
        tokenizer, sizes = shipped.preprocessor.tokenizer, theirs.trunk.sizes
        agent, parts = kis.Agent.from_tokenizer(tokenizer, num_moves=len(MOVES), **sizes), ["trunk"]
    for part in parts:
        getattr(agent.backbone, part).set_weights(getattr(theirs, part).get_weights())
    job.begin(agent)
    train_policy(job, agent, None if design == "ours" else shipped.as_captioner())
    return agent


def main() -> None:
    """Prints a line of JSON for each design."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--preset", default="agent_toyhouse")
    args = parser.parse_args()
    for design in ("paper", "ours"):
        agent, report = trained(design, kis.Agent.from_preset(args.preset), args.out / design), {}
        agent = as_stored(agent)
        for name, (target, rooms) in COLUMNS.items():
            scores = score_agent(
                agent, house_of(SETTINGS, target, rooms), GOALS, [target], EPISODES
            )
            rates = {task: score.success_rate for (task, _), score in scores.items()}
            report[name] = {"mean": fmean(rates.values()), **rates}
        print(json.dumps({design: report}), flush=True)


if __name__ == "__main__":
    main()
