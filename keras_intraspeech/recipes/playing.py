"""Playing games on many seeds, as an agent or as a baseline."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from keras_intraspeech.evaluation.episodes import Game, Result, play_together
from keras_intraspeech.names import unknown_name

BASELINES = ("expert", "random")


def play(
    agent: Any,
    env: Any,
    games: Sequence[Callable[[int, Any], Game[Result]]],
    seeds: range,
) -> list[list[Result]]:
    """Returns each game's result on each seed. `agent` may be one of `BASELINES`."""
    if isinstance(agent, str):
        if agent not in BASELINES:
            raise unknown_name("baseline", agent, BASELINES)
        return [[_play_baseline(agent, env, game(s, env), s) for s in seeds] for game in games]
    # In one pool, the batch stays full while one game's slowest episodes run out their time.
    results = play_together(agent, env, (partial(game, s) for game in games for s in seeds))
    return [results[start : start + len(seeds)] for start in range(0, len(results), len(seeds))]


def _play_baseline(name: str, env: Any, game: Game[Result], seed: int) -> Result:
    rng = np.random.default_rng([seed, 1])
    next(game)
    try:
        while True:
            game.send(env.expert_action() if name == "expert" else env.random_action(rng))
    except StopIteration as ending:
        return ending.value
