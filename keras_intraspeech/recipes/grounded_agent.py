"""`agent_toyhouse`: speech first, and then a policy for all ten tasks by DAgger."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from keras_intraspeech.data.processes import in_first_process
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.coaching import MAX_STEPS, coached_episodes
from keras_intraspeech.models import Agent
from keras_intraspeech.recipes import grounded_report
from keras_intraspeech.recipes.grounded_speech import SpeechSettings, new_captioner, train_speech
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.settings import choice, listed, setting
from keras_intraspeech.training import AgentTrainer
from keras_intraspeech.training.experience import NarratedEpisodes
from keras_intraspeech.worlds.toyhouse import MOVES

_SUMMARY = "A grounded agent for all ten Toyhouse tasks, which can be taught new words."
_HOUSES_PER_ROUND = 100_000


@dataclass(frozen=True)
class Settings(SpeechSettings):
    """The speech is frozen while the policy learns.

    Attributes:
        rounds: Of collecting episodes and training. The expert plays the first, and the agent
            the others.
        round_frames: Collected in each round. Each takes 12 kB of memory and of disk.
        kept_rounds: How many of the latest are trained on.
        steps: Of training, in all.
        scored_on, scored_episodes: Where the final figures come from. Tune on "validation".
    """

    rounds: int = setting(12, 1, 100)
    round_frames: int = setting(70_000, 1, 500_000)
    kept_rounds: int = setting(6, 1, 100)
    steps: int = setting(6000)
    learning_rate: float = setting(4e-3, 0, 1)
    weight_decay: float = setting(0.02, 0, 10)
    batch_size: int = setting(8, 1, 1024)
    foresight_weight: float = setting(0.3, 0, 100)
    reference_weight: float = setting(0.1, 0, 100)
    scored_on: str = choice("test", "validation")
    scored_episodes: int = setting(200, 1, 100_000)


SETTINGS = {"agent_toyhouse": Settings()}


def round_episodes(
    agent: Agent, settings: Settings, seed: int, index: int
) -> Iterator[dict[str, Any]]:
    """Yields every episode that a round adds."""
    seeds = world_seeds("train", "episodes", seed)[index * _HOUSES_PER_ROUND :]
    held_out = listed(settings.held_out)
    return coached_episodes(agent, seeds, settings.round_frames, plays=index > 0, held_out=held_out)


def build(job: Job) -> dict[str, Any]:
    """Trains the agent, saves it, and returns its scores."""
    agent = Agent.from_captioner(new_captioner(), num_moves=len(MOVES), dtype=job.speed.small_dtype)
    job.begin(agent)
    agent.backbone.config["names"] = train_speech(job, agent.as_captioner())
    train_policy(job, agent)
    job.tell("Scoring")
    stored = Agent.from_preset(job.save(agent, _SUMMARY, {}))
    scores = grounded_report.measure(stored, job.settings)
    job.save(agent, _SUMMARY, grounded_report.sections(job.settings, scores))
    return scores


def train_policy(job: Job, agent: Agent) -> None:
    """Trains all of the agent but its speech, in place."""
    settings = job.settings
    agent.backbone.speech.trainable = False
    trainer = AgentTrainer(
        agent,
        foresight_weight=settings.foresight_weight,
        reference_weight=settings.reference_weight,
        unroll_length=MAX_STEPS,
        seed=job.seed,
    )
    kept: dict[int, NarratedEpisodes] = {}

    def file(index: int) -> Path:
        return job.folder / f"round_{index}.npz"

    def collect(index: int) -> None:
        trainer.narrate(round_episodes(agent, settings, job.seed, index)).save(file(index))

    def episodes(latest: int) -> NarratedEpisodes:
        kept.pop(latest - settings.kept_rounds, None)
        file(latest - settings.kept_rounds).unlink(missing_ok=True)
        for index in range(max(0, latest + 1 - settings.kept_rounds), latest + 1):
            if not file(index).exists():
                job.tell(f"Collecting round {index + 1} of {settings.rounds}")
                in_first_process(partial(collect, index))
            if index not in kept:
                kept[index] = NarratedEpisodes.load(file(index))
        return NarratedEpisodes.join(list(kept.values()))

    schedule = settings.steps, settings.learning_rate, settings.weight_decay
    job.fit_rounds(
        "policy", trainer, episodes, settings.rounds, *schedule, batch_size=settings.batch_size
    )
    for index in range(settings.rounds):
        file(index).unlink(missing_ok=True)
    agent.backbone.speech.trainable = True
