"""Scores of captioners and agents in Toyhouse, on houses that no recipe trains on."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from keras_intraspeech.evaluation import Evaluation, Outcome, Share, caption_scores, evaluate
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import unlabeled_frames
from keras_intraspeech.names import unknown_name
from keras_intraspeech.worlds.toyhouse import COLORS, MOVES, ToyhouseEnv

DEFAULT_TASKS = ("go", "lift", "ask_color")
BASELINES = ("expert", "random")
_FRAMES_AT_ONCE = 256


@dataclass(frozen=True)
class TaskScore(Evaluation):
    """An evaluation, with what is needed to judge it.

    Attributes:
        chance_floor: The success of guessing the toy or the answer, averaged over the episodes.
        right_of_two: Of the episodes in which the target or its unfamiliar decoy was lifted or
            stopped at, those in which it was the target. None for known toys and for questions.
    """

    chance_floor: float
    right_of_two: Share | None

    def as_dict(self) -> dict[str, Any]:
        """Returns the score as JSON-able data."""
        right = None if self.right_of_two is None else self.right_of_two.as_dict()
        return {"chance_floor": self.chance_floor, "right_of_two": right, **super().as_dict()}


def score_captioner(
    captioner: Any,
    env: ToyhouseEnv,
    split: str = "test",
    frames: int = 1000,
    words: Iterable[str] | None = None,
    *,
    seed: int = 0,
) -> dict[str, Share]:
    """Captions random views, and checks what is named against what is in view.

    Args:
        captioner: Anything with a `kis.Captioner`'s `generate`.
        env: It is copied, and left as it is.
        split, seed: Choose the houses; see `world_seeds`.
        frames: How many views.
        words: Kinds whose own recall and precision are wanted. By default, the held-out ones.

    Returns:
        The figures of `caption_scores`.
    """
    if frames < 1:
        raise ValueError(f"frames must be at least 1. Got {frames}.")
    words = list(env.setting.held_out if words is None else words)
    for word in words:
        if word not in env.setting.toys:
            raise unknown_name("toy", word, env.setting.toys)
    views = islice(unlabeled_frames(copy.deepcopy(env), world_seeds(split, "frames", seed)), frames)
    totals: dict[str, Share] = {}
    while batch := list(islice(views, _FRAMES_AT_ONCE)):
        images = np.stack([frame.image for frame in batch])
        truths = [frame.objects for frame in batch]
        pixels = images.shape[1] * images.shape[2]
        captions = captioner.generate(images)
        scores = caption_scores(captions, truths, env.setting.toys, COLORS, pixels, words)
        for name, share in scores.items():
            so_far = totals.get(name, Share(0, 0))
            totals[name] = Share(so_far.hits + share.hits, so_far.total + share.total)
    return totals


def score_agent(
    agent: Any,
    env: ToyhouseEnv,
    tasks: Iterable[str] = DEFAULT_TASKS,
    targets: Iterable[str | None] = (None,),
    episodes: int = 200,
    split: str = "test",
    *,
    seed: int = 0,
    on_episode: Callable[[Outcome], None] | None = None,
) -> dict[tuple[str, str | None], TaskScore]:
    """Plays each task about each target, all on the same seeds.

    Args:
        agent: A `kis.Agent`, or the name of a baseline: "expert" or "random".
        env: It is copied, and left as it is.
        tasks: Their names.
        targets: Kinds of toy. None stands for a known toy, drawn anew in each episode.
        episodes: How many for each task and target.
        split, seed: Choose the houses; see `world_seeds`.
        on_episode: Called as each episode ends.

    Returns:
        A score for each `(task, target)`.
    """
    if isinstance(agent, str) and agent not in BASELINES:
        raise unknown_name("baseline", agent, BASELINES)
    if episodes < 1:
        raise ValueError(f"episodes must be at least 1. Got {episodes}.")
    env, targets = copy.deepcopy(env), list(targets)
    seeds = world_seeds(split, "episodes", seed)[:episodes]
    cells = [(task, target) for task in tasks for target in targets]
    check_tasks(env, cells)
    return {cell: _score(agent, env, *cell, seeds, on_episode) for cell in dict.fromkeys(cells)}


def check_tasks(env: ToyhouseEnv, cells: Iterable[tuple[str, str | None]]) -> None:
    """Raises unless each `(task, target)` can be played and judged. It draws no frame."""
    for task, target in cells:
        options = {"task": task} if target is None else {"task": task, "target": target}
        drawn, _ = env.setting.draw(np.random.default_rng(0), options)
        if drawn.name == "free":
            raise ValueError("The task 'free' has no goal, so it has no score.")


def check_plays_toyhouse(agent: Any) -> None:
    """Raises if a `kis.Agent` was built for a world with other moves."""
    if (moves := agent.backbone.config["num_moves"]) != len(MOVES):
        raise ValueError(
            f"This agent has {moves} moves and Toyhouse has {len(MOVES)}: it is for another world."
        )


def _score(
    agent: Any,
    env: ToyhouseEnv,
    task: str,
    target: str | None,
    seeds: range,
    on_episode: Callable[[Outcome], None] | None,
) -> TaskScore:
    options = {"task": task, "target": target}
    if isinstance(agent, str):
        outcomes = [_play_baseline(agent, env, seed, options, on_episode) for seed in seeds]
    else:
        outcomes = evaluate(
            agent, env, len(seeds), options=options, first_seed=seeds.start, on_episode=on_episode
        ).episodes
    floors = []
    for seed in seeds:
        env.reset(seed=seed, options=options)
        floors.append(env.chance_floor())
    right_of_two = None
    if target is not None and not env.task.answers:
        right_of_two = _right_of_two(env, outcomes)
    return TaskScore(outcomes, fmean(floors), right_of_two)


def _right_of_two(env: ToyhouseEnv, outcomes: list[Outcome]) -> Share | None:
    setting, target = env.setting, outcomes[0].info["target"]
    if target in setting.known:
        return None
    # These are the kinds from which the house draws the target's decoy.
    among_extras = target in setting.extra and len(setting.extra) > 1
    unfamiliar = {target, *(setting.extra if among_extras else setting.held_out)}
    chosen = [e.info["chosen"] for e in outcomes if e.info["chosen"] in unfamiliar]
    return Share(chosen.count(target), len(chosen))


def _play_baseline(
    name: str,
    env: ToyhouseEnv,
    seed: int,
    options: dict[str, Any],
    on_episode: Callable[[Outcome], None] | None,
) -> Outcome:
    rng = np.random.default_rng([seed, 1])
    env.reset(seed=seed, options=options)
    steps, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        action = env.expert_action() if name == "expert" else env.random_action(rng)
        _, _, terminated, truncated, info = env.step(action)
        steps += 1
    outcome = Outcome(seed, info["success"], steps, info)
    if on_episode is not None:
        on_episode(outcome)
    return outcome
