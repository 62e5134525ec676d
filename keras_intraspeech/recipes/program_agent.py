"""`program_agent_gridcraft`, and the end-to-end baselines of the study `programs`."""

from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience.gridcraft import QUERY_SIZES
from keras_intraspeech.experience.gridcraft_queries import QueryBatches
from keras_intraspeech.experience.gridcraft_sets import SIZES, missions
from keras_intraspeech.experience.instructions import LANGUAGES, WORDS
from keras_intraspeech.experience.practice import HISTORY_DIM, Practice
from keras_intraspeech.layers.modulation import CONDITIONINGS
from keras_intraspeech.layers.readers import READERS
from keras_intraspeech.models import (
    EndToEndAgent,
    EndToEndBackbone,
    ProgramAgent,
    ProgramAgentBackbone,
)
from keras_intraspeech.programs import Query
from keras_intraspeech.recipes.cards import table
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.program_scoring import (
    METHOD,
    SETS,
    Coin,
    ProgramScore,
    mission_sets,
    score_programs,
)
from keras_intraspeech.recipes.settings import choice, setting
from keras_intraspeech.training import A2CTrainer, PerceptionTrainer
from keras_intraspeech.worlds.gridcraft.names import GOAL_SIZES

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
    job.fit_rounds("policy", trainer, practice, 1, settings.steps, settings.learning_rate, 0.01)
    job.tell("Scoring")
    stored = type(agent).from_preset(job.save(agent, summary, {}))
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
