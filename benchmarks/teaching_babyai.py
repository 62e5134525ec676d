"""Teaches BabyAI words afterwards: `python -m benchmarks.teaching_babyai colors|kind`.

`train_agent` makes an agent whose captions never show purple and yellow, or a key, and whose
demonstrations never concern one. `teach` then gives it those words, and no demonstration.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

import keras_intraspeech as kis
from keras_intraspeech.experience import babyai, world_seeds
from keras_intraspeech.experience.frames import Frame, stack
from keras_intraspeech.worlds.babyai import HELD_OUT, TASKS, BabyAIEnv

KIND = "key"


class WithoutKeys(BabyAIEnv):
    """Holds out a kind in place of colours. Only with that `target` does a mission name it."""

    def __init__(self) -> None:
        super().__init__(held_out=())

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        options = dict(options or {})
        is_wanted = options.pop("target", None) == KIND
        super().reset(seed=seed)
        while True:
            start = super().reset(options=options)
            if (KIND in start[0]["text"]) == is_wanted:
                return start

    def _is_held_out(self, things: Any) -> bool:
        return any(thing is not None and thing.type == KIND for thing in things)


def captioned(env: BabyAIEnv, seeds: range, word: str | None = None) -> Iterator[Frame]:
    """Yields frames that show nothing held out, or else `word`, which their captions name."""
    if not isinstance(env, WithoutKeys):
        yield from babyai.captioned_frames(env, seeds, word)
        return
    for frame in babyai.captioned_frames(env, seeds):
        if KIND in frame.caption if word else all(kind != KIND for _, kind in env.in_view()):
            yield frame


def success_rates(agent: Any, env: BabyAIEnv, words: Any, args: Any) -> dict[str, Any]:
    """Returns the success in each level, for known words and for each of `words`."""
    first = world_seeds(args.split).start

    def rate(**options: Any) -> float:
        return kis.evaluate(
            agent, env, args.episodes, options=options, first_seed=first
        ).success_rate

    return {w or "known": {t: rate(task=t, target=w) for t in TASKS} for w in (None, *words)}


def main() -> None:
    """Prints one JSON document."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("held_out", choices=["colors", "kind"])
    parser.add_argument("--captions", type=int, nargs="+", default=[10, 30], help="of each word")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    env, words = (BabyAIEnv(), HELD_OUT) if args.held_out == "colors" else (WithoutKeys(), [KIND])
    episodes = babyai.demonstrations(env, world_seeds("train", seed=args.seed)[:10_000], 0.1)
    captions = stack(captioned(env, world_seeds("train", "captions", args.seed)), 1000)
    agent = kis.train_agent(env, episodes, captions, seed=args.seed, verbose=0)
    report, seeds = (
        {0: success_rates(agent, env, words, args)},
        world_seeds("train", "held_out", args.seed),
    )
    for count in args.captions:
        lesson = [frame for word in words for frame in islice(captioned(env, seeds, word), count)]
        pairs = np.stack([frame.image for frame in lesson]), [frame.caption for frame in lesson]
        report[count] = success_rates(kis.teach(pairs, agent, verbose=0).agent, env, words, args)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
