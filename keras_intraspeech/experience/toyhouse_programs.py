"""Toyhouse as programs see it: its vocabulary, the true answers, and houses that suit a program."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.experience.play import play_alone, until_it_ends
from keras_intraspeech.programs import (
    Call,
    Execution,
    Names,
    Phrases,
    Program,
    Query,
    Vocabulary,
    draw_program,
    run_program,
)
from keras_intraspeech.programs.interpreter import first_solvable
from keras_intraspeech.programs.syntax import Body, If
from keras_intraspeech.worlds.toyhouse import FURNITURE, GOALS, ROOM_NAMES, Needs, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.description import describe_house
from keras_intraspeech.worlds.toyhouse.houses import draw_house, pick
from keras_intraspeech.worlds.toyhouse.objects import AVATAR
from keras_intraspeech.worlds.toyhouse.tasks.questions import AskCount, AskExists

QUESTIONS = {"is_there": AskExists, "env": AskCount}
"""The task whose wording puts each query to the agent. Its answers stand for 0, 1, 2..."""

ERRANDS = ("go", "lift", "put_on", "put_near", "hand_me", "take_to_room")
_COUNTS = range(3)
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


def missions(
    env: ToyhouseEnv, subjects: Sequence[str], seeds: Sequence[int]
) -> Iterator[HouseMission]:
    """Yields for each seed a program with a branch, and two to four errands whichever way it goes.

    Most houses that allow a program hold one of each toy. So programs are drawn until that guess
    gives the right errands for every other seed, and the wrong ones for the rest.

    Args:
        env: Is used for trials.
        subjects: The two toys that every errand and query is about. With none, they are known toys.
        seeds: Decide the programs and their houses.
    """
    for seed in seeds:
        rng = Random(seed)
        while True:
            first, second, *others = rng.sample(env.setting.known, 4)
            toys = subjects or (first, second)
            program = draw_program(rng, rng.randint(3, 7), _phrases(toys, (*toys, *others)))
            fewest, most = _span(program.body)
            if fewest < 2 or most > 4 or not _needs_a_look(program):
                continue
            with suppress(ValueError):
                mission = draw_mission(program, env, seed)
                if _is_guessed(mission, 1) == seed % 2:
                    break
        yield mission


def blind_floor(drawn: Sequence[HouseMission]) -> float:
    """Returns how often the best constant guess at a count calls for the right errands."""
    return max(fmean(_is_guessed(mission, guess) for mission in drawn) for guess in _COUNTS)


def _phrases(toys: Sequence[str], others: Sequence[str]) -> Phrases:
    """Each is about one of `toys`. `others` are the toys that something is put on or near."""

    def call(rng: Random) -> Call:
        name, toy = rng.choice(ERRANDS), rng.choice(toys)
        rest = [other for other in others if other != toy]
        places = {
            "put_on": rng.choice((rest, FURNITURE)),
            "put_near": rest,
            "take_to_room": ROOM_NAMES,
        }
        return Call(name, (toy, rng.choice(places[name])) if name in places else (toy,))

    def query(rng: Random) -> Query:
        if rng.random() < 0.7:
            return Query("is_there", rng.choice(toys))
        return Query("env", rng.choice(toys), rng.choice(("<", ">=")), rng.randint(1, 2))

    return Phrases(call, query)


def _span(body: Body) -> tuple[int, int]:
    """Returns the fewest and the most subtasks that a body without loops carries out."""
    fewest = most = sum(isinstance(statement, Call) for statement in body)
    for branches in (statement.branches for statement in body if isinstance(statement, If)):
        spans = [_span(b.body) for b in branches] + [(0, 0)] * bool(branches[-1].condition)
        fewest, most = fewest + min(s[0] for s in spans), most + max(s[1] for s in spans)
    return fewest, most


def _reading(program: Program, counts: Mapping[str, int]) -> tuple[Call, ...] | None:
    """Returns the errands where each kind has its count, or 1. None if one's toy is not single."""
    run = run_program(
        program,
        lambda query: query.holds(counts.get(query.subject, 1)),
        lambda call: all(counts.get(str(name), 1) == 1 for name in call.arguments),
    )
    return tuple(run.achieved) if run.status == "ended" else None


def _is_guessed(mission: HouseMission, guess: int) -> bool:
    program, kinds = mission.program, [thing["kind"] for thing in mission.scene["objects"]]
    counts = {query.subject: kinds.count(query.subject) for query in program.queries()}
    return _reading(program, counts) == _reading(program, dict.fromkeys(counts, guess))


def _needs_a_look(program: Program) -> bool:
    """Says whether two houses that allow the program can call for different errands."""
    kinds = {query.subject for query in program.queries()}
    houses = (dict(zip(kinds, n, strict=True)) for n in product(_COUNTS, repeat=len(kinds)))
    return len({_reading(program, counts) for counts in houses} - {None}) > 1
