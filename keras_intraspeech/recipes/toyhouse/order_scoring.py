"""Scores of what an agent makes of everyday orders, and of what it remembers."""

import copy
import string
import tomllib
from collections.abc import Sequence
from functools import partial
from importlib import resources
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.play import FORGET, Game, results_of, until_it_ends
from keras_intraspeech.worlds.toyhouse import COLORS, FURNITURE, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.orders.guide import CLEAR
from keras_intraspeech.worlds.toyhouse.orders.judge import FollowSteps
from keras_intraspeech.worlds.toyhouse.tasks.base import words
from keras_intraspeech.worlds.toyhouse.tasks.questions import place_of

_FILE = tomllib.loads(resources.files(__package__).joinpath("orders.toml").read_text("utf-8"))
GROUPS: dict[str, list[str]] = _FILE["groups"]
"""Each line is an order, "=>", and its steps. With none, it names a thing that is unknown.

One line in three is for validation, and the others are for the test.
"""


class Trial(NamedTuple):
    """An order that was given, and how it ended."""

    order: str
    success: bool
    said: str
    reason: str


class Recall(NamedTuple):
    """The mean steps to a toy that has been seen, with the agent's state and with a fresh one."""

    remembering: float
    fresh: float
    houses: int


def play_orders(
    agent: Any, env: ToyhouseEnv, lines: Sequence[str], target: str | None, seeds: range
) -> list[Trial]:
    """Gives one of `lines` in each house. Its `{a}` is `target`, or for None a known toy."""

    def trial(line: str, seed: int, house: ToyhouseEnv) -> Game[Trial]:
        rng = np.random.default_rng([seed, 4])
        fields = next(filter(None, (_stage(house, line, target, rng) for _ in count())))
        order, steps = (part.strip().format(**fields) for part in line.split("=>"))
        task = FollowSteps(*steps.split(" then ")) if steps else "free"
        observation, _ = house.instruct(task, instruction=order)
        end = yield from until_it_ends(house, observation, lambda a: not steps and bool(a["text"]))
        said = end.action["text"]
        is_told = {"know", fields["strange"]} <= words(said) and end.info["held"] is None
        reason = house.task.memory.get("reason", "")
        return Trial(order, end.info["success"] if steps else is_told, said, reason)

    games = (partial(trial, lines[i % len(lines)], seed) for i, seed in enumerate(seeds))
    return results_of(agent, partial(copy.deepcopy, env), games)


def score_orders(
    agent: Any,
    env: ToyhouseEnv,
    large: ToyhouseEnv,
    target: str | None,
    episodes: int,
    split: str = "test",
) -> dict[str, Share]:
    """Returns the success in each of `GROUPS`, and the "false alarms" at possible orders.

    Questions and vain searches are set in the `large` house, where the room is not a given.
    """
    scores, alarms, seeds = {}, [], world_seeds(split, "episodes")[:episodes]
    for group, lines in GROUPS.items():
        own = [line for i, line in enumerate(lines) if (i % 3 > 0) == (split == "test")]
        house = large if group in ("questions", "absent") else env
        trials = play_orders(agent, house, own, target, seeds)
        scores[group] = Share(sum(trial.success for trial in trials), episodes)
        if group not in ("unknown", "absent"):
            alarms += [trial.said.startswith("i ") for trial in trials]
    return scores | {"false alarms": Share(sum(alarms), len(alarms))}


def score_recall(
    agent: Any, env: ToyhouseEnv, target: str | None, episodes: int, split: str = "test"
) -> Recall:
    """Sends the agent to one toy, and then to another that it saw on the way and no longer sees.

    A house in which there is no such toy is passed over. A failure counts as the step limit.
    """

    def reach(house: ToyhouseEnv, kind: str) -> Game[int]:
        observation, _ = house.instruct("go", kind)
        end = yield from until_it_ends(house, observation)
        return len(end.rewards) if end.info["success"] else 100 * len(house.world.house.rooms)

    def visit(seed: int, house: ToyhouseEnv) -> Game[tuple[int, int] | None]:
        info = house.reset(seed=seed, options={"task": "go", "target": target})[1]
        world, known = house.world, house.setting.known
        (toy,), seen = world.find(info["target"]), set[bool]()
        others = [k for k in known if len(world.find(k)) == 1 and k != toy.kind]
        observation, _ = house.instruct("go", pick(house.np_random, others))
        yield from until_it_ends(house, observation, lambda _: seen.add(world.pixels(toy) >= CLEAR))
        if True not in seen or world.pixels(toy):
            return None
        state, remembering = house.get_state(), (yield from reach(house, toy.kind))
        house.set_state(state)
        yield FORGET
        return remembering, (yield from reach(house, toy.kind))

    visits = (partial(visit, seed) for seed in world_seeds(split, "episodes")[:episodes])
    pairs = list(filter(None, results_of(agent, partial(copy.deepcopy, env), visits)))
    remembering, fresh = np.mean(pairs or [(0, 0)], axis=0).tolist()
    return Recall(remembering, fresh, len(pairs))


def _stage(
    env: ToyhouseEnv, line: str, target: str | None, rng: np.random.Generator
) -> dict[str, str] | None:
    """Draws a house, and returns the fields of `orders.toml`, or None if it does not suit them."""
    a, b, c = rng.permutation(env.setting.known).tolist()[:3]
    a = target or a
    if "{a_other}" in line and a not in _FILE["other_names"]:
        if not target:
            return None
        line = line.replace("{a_other}", "{a}")
    copies = 0 if "{absent}" in line else 3 if "{hue}" in line else 1
    copies = int(rng.integers(4)) if "count {a}" in line else copies
    decoys = [kind for kind in env.setting.held_out if target and kind != a]
    present = [*[a] * copies, b, c, *decoys]
    env.reset(seed=int(rng.integers(2**32)), options={"task": "free", "present": present})
    world, hues = env.world, [toy.color for toy in env.world.find(a)]
    pieces = [
        p.kind
        for p in world.furniture
        if len(world.free_spots(p)) >= line.count("{piece}") - 1 and world.free_spots(p)
    ]
    is_single = all(len(world.find(kind)) == 1 for kind in (b, c))
    if len(hues) != copies or len(set(hues)) < copies or not (pieces and is_single):
        return None

    def half_true(truth: str, choices: Sequence[str]) -> str:
        return truth if rng.random() < 0.5 else pick(rng, [x for x in choices if x != truth])

    toy, rooms = (world.find(a) or world.find(b))[0], [room.name for room in world.house.rooms]
    has = {piece.kind for piece in world.furniture}
    lacks = sorted(set(FURNITURE) - has)
    if "{any_piece}" in line and not lacks:
        return None
    return dict(
        a=a,
        b=b,
        c=c,
        absent=a,
        hue=toy.color,
        other_hue=hues[-1] if hues else "",
        piece=pick(rng, pieces),
        any_piece=pick(rng, lacks if lacks and rng.random() < 0.5 else sorted(has)),
        maybe_hue=half_true(toy.color, COLORS),
        maybe_place=half_true(place_of(world, toy), ("floor", *FURNITURE)),
        maybe_room=half_true(world.room(toy), [*rooms, "kitchen", "lounge"]),
        a_plural=a[:-1] + "ies" if a.endswith("y") else a + "e" * a.endswith("s") + "s",
        a_typo=_mistyped(a, rng),
        a_other=pick(rng, _FILE["other_names"].get(a, [a])),
        strange=pick(rng, _FILE["strange"]),
    )


def _mistyped(word: str, rng: np.random.Generator) -> str:
    """Drops, doubles, changes or swaps a letter after the first. That may spell another word."""
    at = int(rng.integers(1, len(word)))
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    other = pick(rng, string.ascii_lowercase.replace(letter, ""))
    typos = [
        head + tail,
        head + 2 * letter + tail,
        head + other + tail,
        head[:-1] + letter + head[-1] + tail,
    ]
    return pick(rng, [typo for typo in typos if typo != word])
