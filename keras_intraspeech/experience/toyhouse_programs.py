"""Toyhouse as programs see it: its vocabulary, the true answers, and houses that suit a program."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.experience.play import play_alone, until_it_ends
from keras_intraspeech.programs import (
    Call,
    Execution,
    Names,
    Program,
    Query,
    Vocabulary,
    run_program,
)
from keras_intraspeech.programs.interpreter import first_solvable
from keras_intraspeech.worlds.toyhouse import FURNITURE, GOALS, ROOM_NAMES, Needs, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.description import describe_house
from keras_intraspeech.worlds.toyhouse.houses import draw_house, pick
from keras_intraspeech.worlds.toyhouse.objects import AVATAR
from keras_intraspeech.worlds.toyhouse.tasks.questions import AskCount, AskExists

QUESTIONS = {"is_there": AskExists, "env": AskCount}
"""The task whose wording puts each query to the agent. Its answers stand for 0, 1, 2..."""

_MOST_LINES_TRIED = 1500


class HouseMission(NamedTuple):
    """A program and its house. `env.reset(options={"scene": ...})` takes the scene."""

    program: Program
    scene: dict[str, Any]
    seed: int


def vocabulary(env: ToyhouseEnv, known: Sequence[str] = ()) -> Vocabulary:
    """Returns the house's tasks, and the things about which a query has a true answer.

    Args:
        env: Its toys and furniture may be named.
        known: The agent's words. A query may also be about a room or the person, if that is among
            them. The house keeps no count of what the others name, such as the floor.
    """
    toys, tasks = env.setting.toys, env.setting.tasks
    slots = {
        "toy": Names("toy", toys),
        "furniture": Names("furniture", FURNITURE),
        "toy or furniture": Names("toy or furniture", (*toys, *FURNITURE)),
        "room": Names("room", ROOM_NAMES),
    }
    others = [name for name in (*ROOM_NAMES, AVATAR) if name in known]
    things = Names("thing", (*toys, *FURNITURE, *others))
    subtasks = {name: [slots[slot] for slot in tasks[name].slots] for name in GOALS}
    return Vocabulary(subtasks, {"is_there": things}, {"env": things}, range(21))


def truth(kinds: Sequence[str], query: Query) -> bool:
    """Answers from what `kinds_in` gave."""
    return query.holds(kinds.count(query.subject))


def kinds_in(env: ToyhouseEnv) -> list[str]:
    """Returns the kind of each thing in the house, and the name of each room."""
    house = env.world.house
    return [thing.kind for thing in house.things] + [room.name for room in house.rooms]


def draw_mission(
    program: Program, env: ToyhouseEnv, seed: int, passed_over: Counter[str] | None = None
) -> HouseMission:
    """Finds a house in which the expert completes the program, or raises and says why none is.

    It uses `env` for its trials. See `first_solvable` for `passed_over`.
    """
    scene = first_solvable(_attempts(program, env, seed), _MOST_LINES_TRIED, passed_over)
    return HouseMission(program, scene, seed)


def _attempts(
    program: Program, env: ToyhouseEnv, seed: int
) -> Iterator[tuple[dict[str, Any], Execution]]:
    rng, setting = np.random.default_rng(seed), env.setting
    sizes = [setting.tasks[call.name].rooms for call in program.calls()]
    while True:
        rooms = setting.rooms or pick(rng, max(sizes, key=min))
        house = draw_house(rng, rooms, setting.toys, _needs(program, env, rng))
        env.reset(seed=seed, options={"task": "free", "scene": (scene := describe_house(house))})
        yield scene, run_program(program, partial(truth, kinds_in(env)), partial(_shown, env))


def _needs(program: Program, env: ToyhouseEnv, rng: np.random.Generator) -> Needs:
    """Deals a count to each kind that is asked about, and one to each that is acted on."""
    setting, counts = env.setting, dict[str, int]()
    for query in program.queries():
        if query.subject in (*setting.toys, *FURNITURE):
            most = len(QUESTIONS[query.source].answers)
            counts[query.subject] = max(counts.get(query.subject, 0), most)
    # As in a single question, only one unfamiliar kind may be missing, so strangeness is no clue.
    strange = [kind for kind in counts if kind not in (*setting.known, *FURNITURE)]
    kept = set(rng.permutation(strange)[1:])
    dealt = [k for k, most in counts.items() for _ in range(rng.integers(k in kept, most))]
    named = [str(n) for call in program.calls() for n in call.arguments if n in setting.specs]
    decoys = setting.decoys(rng, (*named, *counts), ())
    unique = tuple(kind for kind in (*named, *decoys) if kind not in counts)
    return Needs(unique, tuple(dealt), tuple(counts))


def _shown(env: ToyhouseEnv, call: Call) -> bool:
    try:
        observation, _ = env.instruct(call.name, *map(str, call.arguments))
    except ValueError:
        return False
    ending = play_alone(until_it_ends(env, observation), lambda _: env.expert_action())
    return ending.info["success"]
