"""Scores of captioners and agents, in houses and rooms that no recipe trains on."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.checks import check_counts, resolve, unknown_name
from keras_intraspeech.evaluation import Evaluation, Outcome, Share, naming_scores
from keras_intraspeech.evaluation.episodes import Judge
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import unlabeled_frames
from keras_intraspeech.experience.play import (
    Game,
    Result,
    check_moves,
    play_alone,
    results_of,
    until_it_ends,
)
from keras_intraspeech.worlds.babyai import TASKS, BabyAIEnv
from keras_intraspeech.worlds.toyhouse import (
    COLORS,
    FURNITURE,
    GOALS,
    MOVES,
    ROOM_NAMES,
    ToyhouseEnv,
)
from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS
from keras_intraspeech.worlds.toyhouse.tasks.questions import place_of

BASELINES = ("expert", "random")
METHOD = (
    "`PickupDist` is judged by the first object picked up, and `GoToLocal` must be done within 1.5 "
    "times the bot's steps. A room whose mission names a held-out colour holds all such colours."
)
_FRAMES_AT_ONCE = 256


@dataclass(frozen=True)
class TaskScore(Evaluation):
    """An evaluation, with what is needed to judge it.

    Attributes:
        chance_floor: The success of guessing the toy or the answer, averaged over the episodes.
        right_of_two: Of the episodes in which the target or its unfamiliar decoy was lifted or
            stopped at, those in which it was the target. If only the destination is unfamiliar:
            of those in which the toy was left at it or at its decoy, those in which it was the
            destination. None for known toys and for questions.
    """

    chance_floor: float
    right_of_two: Share | None

    def as_dict(self) -> dict[str, Any]:
        """Returns the score as JSON-able data."""
        right = None if self.right_of_two is None else self.right_of_two.as_dict()
        return {"chance_floor": self.chance_floor, "right_of_two": right, **super().as_dict()}


class SwapScore(NamedTuple):
    """The episodes whose first toy lifted was the one named, and the one the house was made for."""

    named: Share
    original: Share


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
        The figures of `naming_scores`.
    """
    check_counts(1, frames=frames)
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
        scores = naming_scores(captions, truths, env.setting.toys, COLORS, pixels, words)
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
    destination: str | None = None,
    wordings: str = "train",
    present: Sequence[str] = (),
    instructions: Sequence[str] = (),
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
        destination: The second thing named, which every task must then have. By default, drawn.
        wordings: "train", or "held_out" for those that are kept out of training.
        present: More kinds that every house must hold.
        instructions: Texts that take turns in place of the wordings; see `filled`.
        on_episode: Called as each episode ends.

    Returns:
        A score for each `(task, target)`.
    """
    env, targets = copy.deepcopy(env), list(targets)
    seeds = _seeds(split, seed, episodes=episodes)
    cells = list(dict.fromkeys((task, target) for task in tasks for target in targets))
    shared: dict[str, Any] = {"destination": destination, "wordings": wordings, "present": present}
    check_tasks(env, cells, **shared)
    if hasattr(agent, "with_words") and not agent.is_stepwise:
        agent = _hearing_whole(agent, env, {task for task, _ in cells}, [*targets, destination])

    def episode(
        task: str, target: str | None, seed: int, house: ToyhouseEnv
    ) -> Game[tuple[Outcome, float]]:
        observation, _ = house.reset(seed=seed, options={"task": task, "target": target, **shared})
        if instructions:
            text = filled(instructions[seed % len(instructions)], house)
            observation, _ = house.instruct(house.task, instruction=text)
        floor = house.chance_floor()
        return Judge(on_episode)(seed, (yield from until_it_ends(house, observation))), floor

    played = _play(agent, env, [partial(episode, *cell) for cell in cells], seeds)
    scores = {}
    for (task, target), results in zip(cells, played, strict=True):
        outcomes, floors = map(list, zip(*results, strict=True))
        scores[task, target] = TaskScore(outcomes, fmean(floors), _right_of_two(env, outcomes))
    return scores


def filled(text: str, env: ToyhouseEnv) -> str:
    """Fills in the present task's `{target}` and `{destination}`, and the target's `{color}` and
    `{support}`."""
    values = dict(target=env.task.target, destination=env.task.destination)
    for toy in env.world.find(env.task.target or "")[:1]:
        values |= dict(color=toy.color, support=place_of(env.world, toy))

    def value(match: re.Match[str]) -> str:
        if not (found := values.get(match[1])):
            fields = ", ".join(f"{{{name}}}" for name in values if values[name])
            raise ValueError(f"The task {env.task.name!r} has no {match[0]}. It has {fields}.")
        return found

    return re.sub(r"{(\w*)}", value, text)


def score_swapped_nouns(
    agent: Any,
    env: ToyhouseEnv,
    episodes: int = 200,
    split: str = "test",
    targets: Iterable[str | None] = (None,),
) -> dict[str | None, SwapScore]:
    """Draws a house for lifting one toy, and then asks for another, to see which decides.

    The toy named is any other that the house holds once, held-out kinds included. One of the
    user's own kinds is named only if it is among `targets`, since the agent may not know it.

    Args:
        agent, env, episodes, split: As for `score_agent`.
        targets: The kinds that houses are drawn for. None stands for a known toy.

    Returns:
        A score for each target.
    """
    env, targets = copy.deepcopy(env), list(dict.fromkeys(targets))
    seeds = _seeds(split, episodes=episodes)
    check_tasks(env, [("lift", target) for target in targets])
    setting = env.setting
    asked = [resolve(target, setting.toys, "target") for target in targets if target is not None]
    nameable = {*setting.known, *setting.held_out, *asked}

    def episode(target: str | None, seed: int, house: ToyhouseEnv) -> Game[tuple[bool, bool]]:
        others: list[str] = []
        start: int | None = seed
        while not others:
            _, info = house.reset(seed=start, options={"task": "lift", "target": target})
            counts = Counter(thing["kind"] for thing in info["objects"])
            others = sorted(kind for kind in nameable - {info["target"]} if counts[kind] == 1)
            start = None  # The generator runs on to another house.
        named = pick(house.np_random, others)
        text = type(house.task)(named).instruction(house.np_random)
        observation, _ = house.instruct("lift", info["target"], instruction=text)
        chosen = (yield from until_it_ends(house, observation)).info["chosen"]
        return chosen == named, chosen == info["target"]

    played = _play(agent, env, [partial(episode, target) for target in targets], seeds)
    return {
        target: SwapScore(*_shares(results))
        for target, results in zip(targets, played, strict=True)
    }


def score_chains(
    agent: Any, env: ToyhouseEnv, houses: int, orders: int = 3, split: str = "test"
) -> list[Share]:
    """Gives several orders in each house. The agent keeps its state, and a failure ends no chain.

    Each order is drawn by `instruct` from all that are possible then, about known toys. So
    `take_to_room` is among them only if `env` has two or three rooms.

    Args:
        agent, env, split: As for `score_agent`.
        houses: How many chains.
        orders: The length of each.

    Returns:
        The success of the first order, of the second, and so on.
    """
    check_counts(1, orders=orders)

    def chain(seed: int, house: ToyhouseEnv) -> Game[list[bool]]:
        house.reset(seed=seed, options={"task": "free"})
        successes = []
        for _ in range(orders):
            ending = yield from until_it_ends(house, house.instruct()[0])
            successes.append(ending.info["success"])
        return successes

    (results,) = _play(agent, copy.deepcopy(env), [chain], _seeds(split, houses=houses))
    return _shares(results)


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
    seeds, targets = _seeds(split, seed, episodes=episodes), list(targets)
    cells = [(task, target) for task in tasks or TASKS for target in targets]

    def episode(task: str, target: str | None, seed: int, room: BabyAIEnv) -> Game[Outcome]:
        observation, _ = room.reset(seed=seed, options={"task": task, "target": target})
        return Judge(on_episode)(seed, (yield from until_it_ends(room, observation)))

    played = _play(agent, env, [partial(episode, *cell) for cell in cells], seeds)
    return dict(zip(cells, map(Evaluation, played), strict=True))


def trained_tasks(agent: Any) -> tuple[str, ...]:
    """The tasks that a `kis.Agent`'s design is trained on: all ten, or the paper's three."""
    return GOALS if agent.is_grounded else DEFAULT_TASKS


def check_tasks(env: ToyhouseEnv, cells: Iterable[tuple[str, str | None]], **options: Any) -> None:
    """Raises unless each `(task, target)` can be played and judged. It draws no frame.

    `options` are any more for `env.reset`.
    """
    for task, target in cells:
        given = {"task": task, "target": target, **options}
        rng = np.random.default_rng(0)
        drawn, _ = env.setting.draw(rng, {k: v for k, v in given.items() if v is not None})
        if not drawn.has_goal:
            raise ValueError(f"The task {drawn.name!r} has no goal, so it has no score.")
        drawn.instruction(rng, held_out=options.get("wordings") == "held_out")


def check_plays_toyhouse(agent: Any) -> None:
    """Raises if a `kis.Agent` was built for a world with other moves."""
    if (moves := agent.backbone.config["num_moves"]) != len(MOVES):
        raise ValueError(
            f"This agent has {moves} moves and Toyhouse has {len(MOVES)}: it is for another world."
        )


def _hearing_whole(agent: Any, env: ToyhouseEnv, tasks: Iterable[str], named: list[Any]) -> Any:
    """Returns a copy with a longer limit, if a wording is too long for the agent.

    It spells out the words of a task that it was not trained on, so they take many tokens.
    """
    count = agent.preprocessor.tokenizer.count
    name = max((*env.setting.known, *FURNITURE, *ROOM_NAMES, *filter(None, named)), key=count)
    lengths = [
        count(wording.format(*[name] * len(task.slots)))
        for task in map(env.setting.task_class, tasks)
        for wording in (*task.wordings, *task.held_out_wordings)
    ]
    longest = max(lengths, default=0)
    fits = longest < agent.preprocessor.sequence_length
    return agent if fits else agent.with_words([], length=longest + 1)


def _seeds(split: str, seed: int = 0, **count: int) -> range:
    check_counts(1, **count)
    return world_seeds(split, "episodes", seed)[: sum(count.values())]


def _play(
    agent: Any, env: Any, games: Sequence[Callable[[int, Any], Game[Result]]], seeds: range
) -> list[list[Result]]:
    """Returns each game's result on each seed. `agent` may be one of `BASELINES`."""
    if isinstance(agent, str):
        is_expert = resolve(agent, BASELINES, "baseline") == "expert"

        def baseline(game: Game[Result], rng: np.random.Generator) -> Result:
            return play_alone(
                game, lambda _: env.expert_action() if is_expert else env.random_action(rng)
            )

        return [[baseline(g(s, env), np.random.default_rng([s, 1])) for s in seeds] for g in games]
    check_moves(agent, env)
    # In one pool, the batch stays full while one game's slowest episodes run out their time.
    pool = (partial(game, seed) for game in games for seed in seeds)
    results = results_of(agent, partial(copy.deepcopy, env), pool)
    return [results[start : start + len(seeds)] for start in range(0, len(results), len(seeds))]


def _shares(rows: Sequence[Sequence[bool]]) -> list[Share]:
    return [Share(sum(column), len(column)) for column in zip(*rows, strict=True)]


def _right_of_two(env: ToyhouseEnv, outcomes: list[Outcome]) -> Share | None:
    setting, first = env.setting, outcomes[0].info
    if setting.task_class(first["task"]).answers:
        return None
    for slot, choice in (("target", "chosen"), ("destination", "chosen_destination")):
        if (kind := first[slot]) in (*setting.held_out, *setting.extra):
            # These are the kinds from which the house draws its decoy.
            among_extras = kind in setting.extra and len(setting.extra) > 1
            unfamiliar = {kind, *(setting.extra if among_extras else setting.held_out)}
            chosen = [e.info[choice] for e in outcomes if e.info[choice] in unfamiliar]
            return Share(chosen.count(kind), len(chosen))
    return None
