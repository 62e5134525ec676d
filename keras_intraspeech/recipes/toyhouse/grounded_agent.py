"""Our agent: speech first, then the restating of orders, and then a policy by DAgger.

    intraspeech train agent_toyhouse --out DIR

Its 42,000 steps take a little over two hours on two cores that have bfloat16 instructions, and
scoring takes another hour.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data import jitter, mix
from keras_intraspeech.distribution.spread import in_first_process
from keras_intraspeech.experience import guiding, world_seeds
from keras_intraspeech.experience.coaching import MAX_STEPS, coached_episodes
from keras_intraspeech.experience.guiding import guided_episodes
from keras_intraspeech.experience.variety import frames_naming, varied_frames
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.recipes.job import Job, as_stored
from keras_intraspeech.recipes.settings import held_out_setting, house_for, listed, names_in
from keras_intraspeech.recipes.toyhouse import stepwise_agent
from keras_intraspeech.recipes.toyhouse.agent_card import measure, sections
from keras_intraspeech.recipes.toyhouse.speech_data import draw_labels, toyhouse_tokenizer
from keras_intraspeech.training import AgentTrainer, NamingTrainer, SentenceTrainer
from keras_intraspeech.training.agents.episodes import NarratedEpisodes
from keras_intraspeech.training.speech.strangers import StrangerTrainer
from keras_intraspeech.worlds.toyhouse import HELD_OUT, MOVES, vocabulary
from keras_intraspeech.worlds.toyhouse.objects import ObjectSpec
from keras_intraspeech.worlds.toyhouse.strangers import random_toys, restyled

_SUMMARY = "A grounded agent for all ten Toyhouse tasks, which can be taught new words."
_HOUSES_PER_ROUND = 100_000
_VEIL = 0.6
"""How far a trained policy is kept from seeing what it seeks, but through the name's map.

In training a held-out toy is never what is sought, so the policy learns to pass by its look.
"""


@dataclass(frozen=True)
class Settings:
    """Speech learns names and then sentences. It is frozen while the policy learns.

    Attributes:
        design: "stepwise" restates each order in steps, and keeps a diary. "grounded" does neither.
        people: Whether the restater also learns from the wordings that people wrote for "alfred".
        orders, restating_steps: The restater's examples, and the steps of its training.
        held_out: Kinds of toy, with commas between. They are scored two by two.
        captions: Captioned frames of known toys, among strangers. None shows a held-out toy.
        strangers: How many toys of random shape a stepwise agent's captions name, by made-up words
            that it does not keep. Its trunk can then tell a new toy apart without being trained.
        held_out_captions: Captioned frames of each held-out toy.
        held_out_repeats: How often each of those is shown in a pass over the captions.
        rounds: Of collecting episodes and training. The expert plays the first, and the agent
            the others.
        round_frames: Collected in each round. Each takes 12 kB of memory and of disk.
        kept_rounds: How many of the latest are trained on.
        steps: Of training the policy, in all.
        scored_on, scored_episodes: Where the final figures come from. Tune on "validation".
    """

    design: str = choice("stepwise", "grounded")
    people: str = choice("alfred", "none")
    orders: int = setting(400_000, 1, 2_000_000)
    restating_steps: int = setting(9000)
    held_out: str = held_out_setting(default=(*HELD_OUT, "pear", "rocket"))
    captions: int = setting(200_000, 1, 400_000)
    strangers: int = setting(2000, 1, 20_000)
    held_out_captions: int = setting(150, 0, 10_000)
    held_out_repeats: int = setting(16, 1, 100)
    naming_steps: int = setting(20_000)
    sentence_steps: int = setting(2000)
    rounds: int = setting(22, 1, 100)
    round_frames: int = setting(70_000, 1, 500_000)
    kept_rounds: int = setting(6, 1, 100)
    steps: int = setting(11_000)
    learning_rate: float = setting(4e-3, 0, 1)
    weight_decay: float = setting(0.02, 0, 10)
    batch_size: int = setting(6, 1, 1024)
    foresight_weight: float = setting(0.3, 0, 100)
    reference_weight: float = setting(0.1, 0, 100)
    scored_on: str = choice("test", "validation")
    scored_episodes: int = setting(200, 1, 100_000)


SETTINGS = {"agent_toyhouse": Settings()}
VERSION_1 = dict(design="grounded", held_out=",".join(HELD_OUT), captions=77_700)
VERSION_1 |= dict(rounds=12, steps=6000, batch_size=8, held_out_repeats=12, naming_steps=14_000)


def strangers_of(settings: Settings, seed: int) -> list[ObjectSpec]:
    """Returns the toys of random shape that the captions name."""
    rng, count = (
        np.random.default_rng([seed, 5]),
        settings.strangers * (settings.design == "stepwise"),
    )
    return [restyled(rng, toy) for toy in random_toys(rng, count)]


def labeled_frames(settings: Settings, seed: int) -> tuple[np.ndarray, list[str]]:
    """Returns every captioned frame that the recipe sees, as often as one pass shows it."""
    env, seeds = house_for(settings), world_seeds("train", "captions", seed)
    if strangers := strangers_of(settings, seed):
        known = frames_naming(strangers, seeds, env.setting.held_out)
    else:
        known = varied_frames(seeds, env.setting.held_out, True)
    return draw_labels(env, settings, seed, known).repeating(settings.held_out_repeats)


def new_captioner(dtype: str = "float32", design: str = "grounded") -> Captioner:
    """Returns an untrained captioner with a token for each word of the captions and the tasks."""
    channels = (32, 64, 128) if design == "stepwise" else (32, 48, 96)
    trunk: dict[str, Any] = dict(channels=channels, blocks=(0, 1, 1), outlines=True)
    words = *vocabulary(), *stepwise_agent.WORDS * (design == "stepwise")
    return Captioner.from_tokenizer(toyhouse_tokenizer(words), **trunk, dtype=dtype)


def train_speech(job: Job, captioner: Captioner) -> list[int]:
    """Trains a captioner in place, and returns the tokens that its captions used as names."""
    job.tell("Drawing captioned frames")
    settings, labeled = job.settings, labeled_frames(job.settings, job.seed)
    twin = new_captioner(job.speed.dtype, settings.design)
    twin.backbone.set_weights(captioner.backbone.get_weights())
    try:
        data: Any
        if strangers := [toy.name for toy in strangers_of(settings, job.seed)]:
            namer: Any = StrangerTrainer(twin, strangers, modifier_weight=0.2, seed=job.seed)
            data = namer.batches(*labeled, 64, partial(jitter, shrink=0.3, wear=0.1))
            is_plain = frozenset(strangers).isdisjoint
            plain = [index for index, text in enumerate(labeled[1]) if is_plain(text.split())]
            labeled = labeled[0][plain], [labeled[1][index] for index in plain]
        else:
            namer = NamingTrainer(twin, 0.2)
            data = mix(labeled, None, 64, augment=partial(jitter, shrink=0.3), seed=job.seed)
        job.fit("naming", namer, data, settings.naming_steps, 1e-2, 0.03)
        data = mix(labeled, None, 32, augment=jitter, seed=job.seed + 1)
        job.fit("sentences", SentenceTrainer(twin), data, settings.sentence_steps, 4e-3, 0.02)
    finally:
        captioner.backbone.set_weights(twin.backbone.get_weights())
    return names_in(labeled[1], captioner.preprocessor, settings)


def round_episodes(
    agent: Agent, settings: Settings, seed: int, index: int
) -> Iterator[dict[str, Any]]:
    """Yields every episode that a round adds."""
    seeds = world_seeds("train", "episodes", seed)[index * _HOUSES_PER_ROUND :]
    held_out = listed(settings.held_out)
    collect = guided_episodes if agent.is_stepwise else coached_episodes
    return collect(agent, seeds, settings.round_frames, plays=index > 0, held_out=held_out)


def build(job: Job) -> dict[str, Any]:
    """Trains the agent, saves it, and returns its scores."""
    settings, dtype = job.settings, job.speed.small_dtype
    captioner = new_captioner(design=settings.design)
    if settings.design == "stepwise":
        written = stepwise_agent.peoples_wordings(False) if settings.people == "alfred" else {}
        agent = stepwise_agent.new_agent(captioner, written, dtype)
    else:
        agent = Agent.from_captioner(captioner, num_moves=len(MOVES), dtype=dtype)
    job.begin(agent)
    agent.backbone.config["names"] = train_speech(job, agent.as_captioner())
    if agent.is_stepwise:
        stepwise_agent.train_restater(job, agent, written)
    train_policy(job, agent)
    job.tell("Scoring")
    scores = measure(as_stored(agent), job.settings)
    job.save(agent, _SUMMARY, sections(job.settings, scores))
    return scores


def train_policy(job: Job, agent: Agent, narrator: Captioner | None = None) -> None:
    """Trains all of the agent but what speech has taught it. The paper's needs a narrator."""
    settings, frozen = job.settings, agent.backbone.trunk if narrator else agent.backbone.speech
    frozen.trainable = False
    agent.backbone.config.pop("veils", None)
    trainer = AgentTrainer(
        agent,
        narrator,
        foresight_weight=settings.foresight_weight,
        reference_weight=settings.reference_weight,
        unroll_length=MAX_STEPS if settings.design == "grounded" else guiding.MAX_STEPS,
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
    job.fit("policy", trainer, episodes, *schedule, settings.rounds, batch_size=settings.batch_size)
    for index in range(settings.rounds):
        file(index).unlink(missing_ok=True)
    frozen.trainable = True
    if agent.is_stepwise:
        agent.backbone.config["veils"] = _VEIL
