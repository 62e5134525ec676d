"""Generates the Toyhouse programs that `benchmarks.programs` scores."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from random import Random
from statistics import fmean

from keras_intraspeech.experience.toyhouse_programs import HouseMission, draw_mission
from keras_intraspeech.programs import Call, Phrases, Program, Query, draw_program, run_program
from keras_intraspeech.programs.syntax import Body, If
from keras_intraspeech.worlds.toyhouse import FURNITURE, ROOM_NAMES, ToyhouseEnv

ERRANDS = ("go", "lift", "put_on", "put_near", "hand_me", "take_to_room")
_COUNTS = range(3)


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
