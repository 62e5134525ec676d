"""Recording an expert's episodes, in any Gymnasium environment."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from keras_intraspeech.experience.seeds import world_seeds

Expert = Callable[[Mapping[str, Any]], Any]
"""Maps an observation to an action."""


def stream_episodes(
    env: gymnasium.Env,
    expert: Expert | None,
    seeds: Iterable[int],
    options: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    noise: float = 0.0,
    noise_moves: Sequence[int] = (),
) -> Iterator[dict[str, Any]]:
    """Yields an episode for each seed. See `record_episodes`."""
    if not 0 <= noise <= 1:
        raise ValueError(f"noise is a chance, from 0 to 1. Got {noise}.")
    if noise and not len(noise_moves):
        raise ValueError("With noise, say in noise_moves which moves are harmless to make.")
    choices = (options if isinstance(options, Sequence) else [options]) or [None]
    if expert is None and not env.has_wrapper_attr("expert_action"):
        raise ValueError("This environment has no expert_action(), so pass an expert.")
    ask = expert or (lambda _: env.get_wrapper_attr("expert_action")())
    for index, seed in enumerate(seeds):
        rng = np.random.default_rng([seed, 1])
        chosen = choices[index % len(choices)]
        observation, _ = env.reset(seed=seed, options=dict(chosen) if chosen else None)
        steps: list[dict[str, Any]] = []
        terminated = truncated = False
        while not (terminated or truncated):
            # An environment may draw each frame into the same array, and an expert reuse a dict.
            observation = copy.deepcopy(observation)
            made = action = copy.deepcopy(ask(observation))
            if rng.random() < noise:
                move = int(rng.choice(noise_moves))
                made = {"move": move, "text": ""} if isinstance(action, Mapping) else move
            following, reward, terminated, truncated, _ = env.step(made)
            steps.append(rlds_step(observation, action, made, float(reward), not steps))
            observation = following
        steps.append(last_step(copy.deepcopy(observation), action, terminated))
        yield {"episode_id": seed, "steps": steps}


def record_episodes(
    env: gymnasium.Env,
    expert: Expert | None = None,
    episodes: int = 100,
    *,
    seed: int = 0,
    split: str = "train",
    options: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    noise: float = 0.0,
    noise_moves: Sequence[int] = (),
) -> list[dict[str, Any]]:
    """Returns demonstrations with RLDS's field names, for `AgentTrainer.fit`.

    Args:
        env: Its observations are `{"image", "text"}`, and its episodes must end.
        expert: Maps an observation to an action. By default, the environment's `expert_action()`.
        episodes: How many to record.
        seed, split: Choose the environment's seeds; see `world_seeds`.
        options: For `env.reset`; or several sets of them, which take turns.
        noise: The chance at each step of making one of `noise_moves` instead. The expert's action
            is still the one recorded, so a clone learns to recover from its own slips.
        noise_moves: Moves that cannot end a task.
    """
    if episodes < 1:
        raise ValueError(f"episodes must be at least 1. Got {episodes}.")
    seeds = world_seeds(split, "episodes", seed)[:episodes]
    return list(stream_episodes(env, expert, seeds, options, noise, noise_moves))


def rlds_step(
    observation: Any, action: Any, made: Any, reward: float, is_first: bool
) -> dict[str, Any]:
    """Returns a step whose label is `action`, and at which the action `made` was carried out."""
    return {
        "observation": observation,
        "action": action,
        "made_move": made["move"] if isinstance(made, Mapping) else made,
        "reward": reward,
        "discount": 1.0,
        "is_first": is_first,
        "is_last": False,
        "is_terminal": False,
    }


def last_step(observation: Any, action: Any, terminated: bool) -> dict[str, Any]:
    """Returns the step that closes an episode. Its action is there only to give it a shape."""
    step = rlds_step(observation, action, action, 0.0, False)
    return {**step, "is_last": True, "is_terminal": bool(terminated)}
