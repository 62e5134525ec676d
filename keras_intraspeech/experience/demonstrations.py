"""Recording an expert's episodes, in any Gymnasium environment."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import gymnasium
import numpy as np

from keras_intraspeech.checks import check_counts
from keras_intraspeech.evaluation.episodes import Ending
from keras_intraspeech.experience.play import check_observation, play_alone, until_it_ends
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

    def episode(seed: int, chosen: Mapping[str, Any] | None) -> dict[str, Any]:
        rng, steps = np.random.default_rng([seed, 1]), []

        def choose(observation: Any) -> Any:
            # An environment may draw each frame into the same array, and an expert reuse a dict.
            observation = copy.deepcopy(observation)
            made = action = copy.deepcopy(ask(observation))
            if rng.random() < noise:
                move = int(rng.choice(noise_moves))
                made = {"move": move, "text": ""} if isinstance(action, Mapping) else move
            steps.append(rlds_step(observation, action, made))
            return made

        observation, _ = env.reset(seed=seed, options=dict(chosen) if chosen else None)
        check_observation(observation, env)
        return rlds_episode(seed, steps, play_alone(until_it_ends(env, observation), choose))

    yield from map(episode, seeds, cycle(choices))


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
        env: Its observations are `{"image": pixels, "text": str}`, and its episodes must end.
        expert: Maps an observation to an action. By default, the environment's `expert_action()`.
        episodes: How many to record.
        seed, split: Choose the environment's seeds; see `world_seeds`.
        options: For `env.reset`; or several sets of them, which take turns.
        noise: The chance at each step of making one of `noise_moves` instead. The expert's action
            is still the one recorded, so a clone learns to recover from its own slips.
        noise_moves: Moves that cannot end a task.
    """
    check_counts(1, episodes=episodes)
    seeds = world_seeds(split, "episodes", seed)[:episodes]
    return list(stream_episodes(env, expert, seeds, options, noise, noise_moves))


def rlds_step(observation: Any, action: Any, made: Any) -> dict[str, Any]:
    """Returns a step whose label is `action`, and at which the action `made` was carried out."""
    move = made["move"] if isinstance(made, Mapping) else made
    return {"observation": observation, "action": action, "made_move": move, "discount": 1.0}


def rlds_episode(seed: int, steps: list[dict[str, Any]], ending: Ending) -> dict[str, Any]:
    """Returns those steps as an episode, with their rewards and flags and a step that closes it."""
    # The last step's action is there only to give it a shape.
    action = steps[-1]["action"]
    steps = [*steps, rlds_step(copy.deepcopy(ending.observation), action, action)]
    for step, reward in zip(steps, [*ending.rewards, 0.0], strict=True):
        step.update(reward=reward, is_first=step is steps[0], is_last=step is steps[-1])
        step["is_terminal"] = step["is_last"] and ending.terminated
    return {"episode_id": seed, "steps": steps}
