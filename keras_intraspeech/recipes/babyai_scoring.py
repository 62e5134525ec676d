"""Scores of agents in BabyAI, in rooms that no recipe trains on."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from keras_intraspeech.arguments import check_counts
from keras_intraspeech.evaluation import Evaluation, Outcome
from keras_intraspeech.evaluation.episodes import Game, until_it_ends
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.recipes.playing import play
from keras_intraspeech.worlds.babyai import TASKS, BabyAIEnv

METHOD = (
    "`PickupDist` is judged by the first object picked up, and `GoToLocal` must be done within 1.5 "
    "times the bot's steps. A room whose mission names a held-out colour holds all such colours."
)


def score_babyai(
    agent: Any,
    env: BabyAIEnv,
    tasks: Iterable[str] | None = None,
    targets: Iterable[str | None] = (None,),
    episodes: int = 200,
    split: str = "test",
    *,
    seed: int = 0,
    on_episode: Callable[[Outcome], None] | None = None,
) -> dict[tuple[str, str | None], Evaluation]:
    """Plays each level, by default both, about each target.

    A target is a colour that the mission names, or None for any mission without a held-out one.
    The other arguments are those of `score_agent`.
    """
    check_counts(1, episodes=episodes)
    targets = list(targets)
    cells = [(task, target) for task in tasks or TASKS for target in targets]

    def episode(task: str, target: str | None, seed: int, room: BabyAIEnv) -> Game[Outcome]:
        observation, _ = room.reset(seed=seed, options={"task": task, "target": target})
        outcome = yield from until_it_ends(room, observation, seed)
        if on_episode is not None:
            on_episode(outcome)
        return outcome

    seeds = world_seeds(split, "episodes", seed)[:episodes]
    played = play(agent, env, [partial(episode, *cell) for cell in cells], seeds)
    return dict(zip(cells, map(Evaluation, played), strict=True))
