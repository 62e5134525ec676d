"""Letting an agent play, in many copies of an environment at once."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium

from keras_intraspeech.evaluation.intervals import Share

HOUSES_AT_ONCE = 64


class Outcome(NamedTuple):
    """How one episode ended. `info` is the environment's last."""

    seed: int
    success: bool
    steps: int
    info: dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """The outcomes of an agent's episodes."""

    episodes: list[Outcome]

    @property
    def success(self) -> Share:
        """The share that succeeded, with its 95% interval."""
        return Share(sum(episode.success for episode in self.episodes), len(self.episodes))

    @property
    def success_rate(self) -> float:
        """The share that succeeded."""
        return self.success.value

    def as_dict(self) -> dict[str, Any]:
        """Returns the evaluation as JSON-able data."""
        low, high = self.success.interval
        episodes = [{"seed": e.seed, "success": e.success} for e in self.episodes]
        return {"success_rate": self.success_rate, "low": low, "high": high, "episodes": episodes}


def evaluate(
    agent: Any,
    env: gymnasium.Env,
    episodes: int = 200,
    *,
    options: Mapping[str, Any] | None = None,
    first_seed: int = 0,
    on_episode: Callable[[Outcome], None] | None = None,
) -> Evaluation:
    """Plays episodes to their end. The agent is shown observations and nothing else.

    Args:
        agent: A `kis.Agent`, or anything with its `initial_state` (one row an episode) and `act`.
        env: It is copied, and left as it is. An episode succeeds if its last `info["success"]`
            is true or, without that key, if its last reward is positive.
        episodes: How many to play.
        options: For `env.reset`, such as `{"task": "lift", "target": "drum"}`.
        first_seed: The episodes' seeds count up from here. The default is a test seed.
        on_episode: Called as each episode ends.
    """
    if episodes < 1:
        raise ValueError(f"episodes must be at least 1. Got {episodes}.")
    waiting = iter(range(first_seed, first_seed + episodes))
    players = [
        _Player(copy.deepcopy(env), next(waiting), options)
        for _ in range(min(episodes, HOUSES_AT_ONCE))
    ]
    state, outcomes = agent.initial_state(len(players)), []
    while players:
        actions, state = agent.act([player.observation for player in players], state)
        playing = []
        for index, (player, action) in enumerate(zip(players, actions, strict=True)):
            if (outcome := player.step(action)) is not None:
                outcomes.append(outcome)
                if on_episode is not None:
                    on_episode(outcome)
                if (seed := next(waiting, None)) is None:
                    continue
                players[index] = _Player(player.env, seed, options)
                state[index] = agent.initial_state(1)[0]
            playing.append(index)
        players, state = [players[index] for index in playing], state[playing]
    return Evaluation(sorted(outcomes, key=lambda outcome: outcome.seed))


class _Player:
    def __init__(self, env: gymnasium.Env, seed: int, options: Mapping[str, Any] | None) -> None:
        self.env, self.seed, self.steps = env, seed, 0
        self.observation, _ = env.reset(seed=seed, options=dict(options) if options else None)

    def step(self, action: Mapping[str, Any]) -> Outcome | None:
        only_moves = isinstance(self.env.action_space, gymnasium.spaces.Discrete)
        self.observation, reward, terminated, truncated, info = self.env.step(
            action["move"] if only_moves else action
        )
        self.steps += 1
        if not (terminated or truncated):
            return None
        success = bool(info.get("success", float(reward) > 0))
        return Outcome(self.seed, success, self.steps, copy.deepcopy(info))
