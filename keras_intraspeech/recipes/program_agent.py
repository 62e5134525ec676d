"""The Program Guided Agent, and the end-to-end baselines of the study `programs`.

    intraspeech train program_agent_gridcraft --out DIR

It takes about 6 minutes of one core. Over three seeds it completes 0.99 of the test programs.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data.batching import SteppedBatches
from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience.gridcraft_programs import (
    LANGUAGES,
    QUERY_SIZES,
    SIGNS,
    SIZES,
    SOURCES,
    SUBJECTS,
    WORDS,
    Mission,
    missions,
)
from keras_intraspeech.experience.gridcraft_runs import (
    HISTORY_DIM,
    Practice,
    follow_missions,
    run_missions,
)
from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.layers.grid import READERS
from keras_intraspeech.layers.modulation import CONDITIONINGS
from keras_intraspeech.models import (
    EndToEndAgent,
    EndToEndBackbone,
    ProgramAgent,
    ProgramAgentBackbone,
)
from keras_intraspeech.programs import Query
from keras_intraspeech.programs.syntax import COMPARISONS
from keras_intraspeech.recipes.job import Job, as_stored, table
from keras_intraspeech.training import A2CTrainer, PerceptionTrainer
from keras_intraspeech.worlds.gridcraft import ITEMS, Worlds
from keras_intraspeech.worlds.gridcraft.rules import GOAL_SIZES

_MOST_MOVED = 12


def labeled_queries(rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    """Returns `Worlds.observe`'s arrays, with `"query"` `[N, 4]` and `"answer"` `[N]`."""
    worlds, rows = Worlds.draw(rng, count), np.arange(count)
    _pile_up(rng, worlds[: count // 4])
    source = rng.integers(len(SOURCES), size=count)
    is_test, item = source == SOURCES.index("is_there"), rng.integers(len(ITEMS), size=count)
    subject = np.where(is_test, rng.integers(len(SUBJECTS), size=count), item - len(ITEMS))
    subject %= len(SUBJECTS)
    on_map, held = worlds.counts()[rows, 1 + subject], worlds.inventory[rows, item]
    true = np.where(source == SOURCES.index("agent"), held, on_map)
    # The hard numbers are those near the true count.
    near = np.clip(true + rng.integers(-1, 2, count), 0, QUERY_SIZES[-1] - 1)
    number = np.where(rng.random(count) < 0.6, near, rng.integers(QUERY_SIZES[-1], size=count))
    sign, number = rng.integers(1, len(SIGNS), count) * ~is_test, number * ~is_test
    answers = np.array([true > 0, *(compare(true, number) for compare in COMPARISONS.values())])
    query = np.stack([source, subject, sign, number], axis=1).astype(np.int32)
    return {**worlds.observe(), "query": query, "answer": answers[sign, rows].astype(np.float32)}


class QueryBatches(SteppedBatches):
    """Fresh `labeled_queries` at each training step."""

    def __init__(self, batch_size: int = 256, steps_per_epoch: int = 200, seed: int = 0) -> None:
        super().__init__(steps_per_epoch, seed)
        self.batch_size = batch_size

    def batch(self, step: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(world_seeds("train", "captions", self.seed)[step])
        return labeled_queries(rng, self.spread.rounded_up(self.batch_size))


def _pile_up(rng: np.random.Generator, worlds: Worlds) -> None:
    """Adds what long programs lead to: full hands, and heaps where the agent stands."""
    rows, (x, y) = np.arange(len(worlds)), worlds.position.T
    held, heaped = rng.integers(_MOST_MOVED, size=(2, *worlds.inventory.shape), dtype=np.uint8)
    worlds.inventory[:] += held
    worlds.cells[rows, y, x, -len(ITEMS) :] += heaped


SETS = {"test": "Test programs", "long": "Programs of twice the length"}
METHOD = (
    "Each program has one world in which it can be completed. It counts only if the subtasks "
    "achieved are those that a true reading of that world calls for, in order."
)


class ProgramScore(NamedTuple):
    """Whether each mission was completed, and how many of its subtasks came right in a row."""

    missions: Sequence[Mission]
    completed: list[bool]
    reached: list[int]

    @property
    def success(self) -> Share:
        """The programs completed."""
        return Share(sum(self.completed), len(self.completed))

    @property
    def subtasks(self) -> Share:
        """The subtasks that came right, of those up to each program's first mistake."""
        return Share(sum(self.reached), sum(self.reached) + self.completed.count(False))

    def by_length(self) -> dict[int, Share]:
        """The programs completed, by their number of lines."""
        groups = defaultdict(list)
        for mission, completed in zip(self.missions, self.completed, strict=True):
            groups[len(mission.program.lines())].append(completed)
        return {lines: Share(sum(each), len(each)) for lines, each in sorted(groups.items())}


class Coin:
    """An agent whose perception is replaced by a coin."""

    def __init__(self, agent: ProgramAgent, seed: int) -> None:
        self.act, self._rng = agent.act, np.random.default_rng(seed)

    def perceive(self, observations: dict[str, np.ndarray]) -> np.ndarray:
        """Tosses it for each query."""
        return self._rng.random(len(observations["query"])) < 0.5


def mission_sets(split: str, count: int, seed: int = 0) -> dict[str, list[Mission]]:
    """Returns the first `count` programs of each of `SETS`. The seed decides their worlds."""
    return {name: list(islice(missions(split, name == "long", seed), count)) for name in SETS}


def score_programs(agent: Any, given: Sequence[Mission]) -> ProgramScore:
    """Scores an `EndToEndAgent`, or anything that perceives and acts as a `ProgramAgent` does."""
    wanted = [mission.reading.achieved for mission in given]
    if not hasattr(agent, "perceive"):
        reached = follow_missions(agent, given).tolist()
        completed = [count == len(calls) for count, calls in zip(reached, wanted, strict=True)]
        return ProgramScore(given, completed, reached)
    runs, reached = run_missions(agent, given), []
    for run, calls in zip(runs, wanted, strict=True):
        matches = [deed == call for deed, call in zip(run.deeds, calls, strict=False)]
        reached.append([*matches, False].index(False))
    return ProgramScore(given, [run.success for run in runs], reached)


_INTERPRETER = "interpreter"


@dataclass(frozen=True)
class Settings:
    """The policy's budget of environment steps is `steps` × `batch_size` × `horizon`.

    Attributes:
        reader: What reads the program: the interpreter, or one of the end-to-end networks.
        language: What an end-to-end network reads.
        programs, worlds: The training programs, and the worlds that each has.
        batch_size, horizon: The worlds in a rollout, and its steps.
        discount, mixing, entropy_weight, barrier_weight: See `A2CTrainer`.
        shaping: See `Practice`.
        scored_on, scored_programs: Where the final figures come from. Tune on "validation".
    """

    reader: str = choice(_INTERPRETER, *READERS)
    language: str = choice(*LANGUAGES)
    conditioning: str = choice(*CONDITIONINGS)
    programs: int = setting(SIZES["train"], 1, 100_000)
    worlds: int = setting(6, 1, 100)
    perception_steps: int = setting(4000)
    perception_rate: float = setting(5e-3, 0, 1)
    steps: int = setting(3000)
    batch_size: int = setting(256, 1, 65_536)
    horizon: int = setting(4, 1, 128)
    learning_rate: float = setting(0.012, 0, 1)
    discount: float = setting(0.5, 0, 1)
    mixing: float = setting(0.0, 0, 1)
    entropy_weight: float = setting(0.02, 0, 10)
    barrier_weight: float = setting(0.04, 0, 10)
    shaping: float = setting(0.3, 0, 1)
    scored_on: str = choice("test", "validation")
    scored_programs: int = setting(SIZES["test"], 1, 10_000)


SETTINGS = {"program_agent_gridcraft": Settings()}


def build(job: Job) -> dict[str, Any]:
    """Trains the agent, saves it, and returns its scores."""
    settings, agent = job.settings, new_agent(job.settings, job.speed.small_dtype)
    job.begin(agent)
    language, summary = None, "Answers a Gridcraft program's conditions and does its subtasks."
    if isinstance(agent, ProgramAgent):
        schedule = settings.perception_steps, settings.perception_rate, 0.01
        job.fit("perception", PerceptionTrainer(agent), QueryBatches(seed=job.seed), *schedule)
    else:
        language, summary = settings.language, "Follows a Gridcraft program with no interpreter."

    def practice(_: int) -> Practice:
        job.tell("Drawing programs and worlds")
        drawn = missions("train", seed=job.seed, worlds=settings.worlds)
        pool = list(islice(drawn, settings.programs * settings.worlds))
        return Practice(pool, settings.worlds, settings.batch_size, language, settings.shaping)

    trainer = A2CTrainer(
        agent,
        settings.horizon,
        settings.discount,
        settings.mixing,
        entropy_weight=settings.entropy_weight,
        barrier_weight=settings.barrier_weight,
        seed=job.seed,
    )
    job.fit("policy", trainer, practice, settings.steps, settings.learning_rate, 0.01, rounds=1)
    job.tell("Scoring")
    stored = as_stored(agent)
    players = {"": stored} | ({} if language else {"coin_": Coin(stored, job.seed)})
    sets = mission_sets(settings.scored_on, settings.scored_programs)
    scores = {
        (prefix, name): score_programs(player, given)
        for prefix, player in players.items()
        for name, given in sets.items()
    }
    job.save(agent, summary, _sections(job, scores))
    figures = dict[str, Share]()
    for (prefix, name), score in scores.items():
        figures |= {prefix + name: score.success, f"{prefix}{name}_subtasks": score.subtasks}
        figures |= {f"{prefix}lines_{lines}": share for lines, share in score.by_length().items()}
    return {name: share.as_dict() for name, share in figures.items()}


def new_agent(settings: Settings, dtype: str = "float32") -> ProgramAgent | EndToEndAgent:
    """Returns the untrained agent that the settings describe."""
    if settings.reader == _INTERPRETER:
        sizes: dict[str, Any] = dict(goal_sizes=GOAL_SIZES, query_sizes=QUERY_SIZES, dtype=dtype)
        return ProgramAgent(ProgramAgentBackbone(conditioning=settings.conditioning, **sizes))
    text: dict[str, Any] = dict(language=settings.language, conditioning=settings.conditioning)
    words = len(WORDS[settings.language])
    return EndToEndAgent(EndToEndBackbone(words, HISTORY_DIM, settings.reader, **text, dtype=dtype))


def _sections(job: Job, scores: dict[tuple[str, str], ProgramScore]) -> dict[str, str]:
    settings = job.settings
    rows = [
        (SETS[name] + ", with a coin for perception" * bool(prefix), score.success, *_about(score))
        for (prefix, name), score in scores.items()
    ]
    budget = settings.steps * settings.batch_size * settings.horizon
    training = (
        f"The policy learned by A2C in {budget:,} environment steps, on {settings.programs:,} "
        f"generated programs. The goal enters by {settings.conditioning}."
    )
    if settings.shaping:
        training += (
            f" A subtask earns 1, and each step earns or loses {settings.shaping} as the shortest "
            "way to it shrinks or grows."
        )
    if settings.reader == _INTERPRETER:
        training += " Perception learned from random states and queries, with their true answers."
    header = "Programs", "Completed", "Subtasks in each", "Conditions that are true"
    return {
        "Scores": f"{table(header, rows)}\n\n{settings.scored_programs:,} {settings.scored_on} "
        f"programs a row, with 95% intervals. {METHOD}",
        "Training": training,
        "Limits": "It reads Gridcraft's symbolic map, and knows only that world's items and "
        "subtasks. It builds a bridge only where a program says so.",
    }


def _about(score: ProgramScore) -> tuple[str, str]:
    readings = [mission.reading for mission in score.missions]
    steps = [step for reading in readings for step in reading.trace]
    true = fmean([bool(s.outcome) for s in steps if isinstance(s.request, Query)] or [0])
    return f"{fmean(len(reading.achieved) for reading in readings):.1f}", f"{true:.2f}"
