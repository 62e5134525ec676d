"""How episodes ended, and whether they succeeded."""

import copy
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import gymnasium
import numpy as np

from keras_intraspeech.evaluation.intervals import Share

HOUSES_AT_ONCE = 64

Result = TypeVar("Result")
Game = Generator[Any, Mapping[str, Any], Result]
"""Yields each observation, is sent the action taken on it, and returns what came of them."""


_ASK_FOR_VERDICT = 'Have the last step of each episode set info["success"] to True or False.'


class Ending(NamedTuple):
    """The last step of an episode, and the rewards of all its steps."""

    action: Any
    observation: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    rewards: list[float]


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
        return success_report([{"seed": e.seed, "success": e.success} for e in self.episodes])


def success_report(episodes: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns JSON-able episodes, each of which has a `"success"`, with the share that did."""
    share = Share(sum(episode["success"] for episode in episodes), len(episodes))
    low, high = share.interval
    return {"success_rate": share.value, "low": low, "high": high, "episodes": episodes}


class Judge:
    """Turns the ending of each episode into its outcome, or raises if success cannot be told.

    The environment's own verdict decides: `info["success"]`, or `info["is_success"]` as some
    libraries call it. Without one, a positive reward means success only if it ends the episode.

    Args:
        on_episode: Is called with each outcome.
    """

    def __init__(self, on_episode: Callable[[Outcome], None] | None = None) -> None:
        self._on_episode, self._has_won, self._has_doubts = on_episode, False, False

    def __call__(self, seed: int, ending: Ending) -> Outcome:
        info, (*earlier, last) = ending.info, ending.rewards
        success = info.get("success", info.get("is_success"))
        if success is None:
            if max(earlier, default=0) > 0:
                raise ValueError(
                    "This environment gives rewards before an episode ends, so a reward does not "
                    f"show success. {_ASK_FOR_VERDICT} Or take off the wrapper that adds a bonus."
                )
            success = last > 0
            # Where each step costs, a goal may do no more than end the costs.
            costs_end = ending.terminated and earlier and 0 > earlier[-1] <= last
            self._has_doubts |= bool(costs_end)
        elif np.size(success) != 1 or success not in (0, 1):
            raise ValueError(f"The environment's success is {success!r}. {_ASK_FOR_VERDICT}")
        outcome = Outcome(seed, bool(success), len(ending.rewards), copy.deepcopy(info))
        self._has_won |= outcome.success
        if self._on_episode is not None:
            self._on_episode(outcome)
        return outcome

    def check_understood(self) -> None:
        """Raises if the episodes so far may have been won without a positive reward."""
        if self._has_doubts and not self._has_won:
            raise ValueError(
                "Steps cost reward in this environment and no ending earned any, so the rewards "
                f"do not show which episodes succeeded. {_ASK_FOR_VERDICT}"
            )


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

    def episode(seed: int, env: gymnasium.Env) -> Game[Outcome]:
        observation, _ = env.reset(seed=seed, options=dict(options) if options else None)
        outcome = yield from until_it_ends(env, observation, seed)
        if on_episode is not None:
            on_episode(outcome)
        return outcome

    seeds = range(first_seed, first_seed + episodes)
    return Evaluation(play_together(agent, env, (partial(episode, seed) for seed in seeds)))


def until_it_ends(env: gymnasium.Env, observation: Any, seed: int) -> Game[Outcome]:
    """Plays the task that has just begun with `observation`."""
    only_moves = isinstance(env.action_space, gymnasium.spaces.Discrete)
    steps, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        action = yield observation
        observation, reward, terminated, truncated, info = env.step(
            action["move"] if only_moves and isinstance(action, Mapping) else action
        )
        steps += 1
    success = bool(info.get("success", float(reward) > 0))
    return Outcome(seed, success, steps, copy.deepcopy(info))


def play_together(
    agent: Any, env: gymnasium.Env, games: Iterable[Callable[[Any], Game[Result]]]
) -> list[Result]:
    """Plays many games, with one call of `agent.act` for a step of each.

    Args:
        agent: As for `evaluate`. Its state starts afresh in each game, and lasts to the end of it.
        env: It is copied, and left as it is.
        games: Each is given a copy, which another may have used, and takes at least one step.

    Returns:
        What each game returned, in their order.
    """
    waiting, results = enumerate(games), {}
    players = [_Player(copy.deepcopy(env), *game) for game in islice(waiting, HOUSES_AT_ONCE)]
    state = agent.initial_state(len(players))
    while players:
        actions, state = agent.act([player.observation for player in players], state)
        playing = []
        for index, (player, action) in enumerate(zip(players, actions, strict=True)):
            try:
                player.observation = player.game.send(action)
            except StopIteration as ending:
                results[player.number] = ending.value
                if (following := next(waiting, None)) is None:
                    continue
                players[index] = _Player(player.env, *following)
                state[index] = agent.initial_state(1)[0]
            playing.append(index)
        players, state = [players[index] for index in playing], state[playing]
    return [results[number] for number in range(len(results))]


class _Player:
    def __init__(self, env: gymnasium.Env, number: int, begin: Callable[[Any], Game[Any]]) -> None:
        self.env, self.number, self.game = env, number, begin(env)
        self.observation = next(self.game)
