"""The grounded agent in a world that we did not design.

    intraspeech train agent_babyai --out DIR

It takes about 9 minutes of one core. The shipped agent succeeds in 0.97 to 0.98 of test episodes,
in each level, on known colours and on the two that it knows from captions alone.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data import Tokenizer, mix
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.babyai import captioned_frames, demonstrations
from keras_intraspeech.experience.frames import stack
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.recipes.job import Job, as_stored, table
from keras_intraspeech.recipes.scoring import METHOD, score_babyai
from keras_intraspeech.recipes.settings import listed, names_in, some_of
from keras_intraspeech.training import AgentTrainer, NamingTrainer, SentenceTrainer
from keras_intraspeech.worlds.babyai import COLORS, HELD_OUT, MOVES, WORDS, BabyAIEnv

_SUMMARY = "An agent for two BabyAI levels, from pixels."
_TRUNK: dict[str, Any] = dict(
    image_size=(56, 56), channels=(48,), strides=(8,), blocks=(0,), outlines=True
)
"""One patch for each cell of the grid."""
_TEXT_LENGTH = 16


@dataclass(frozen=True)
class Settings:
    """Speech is learned from captions and frozen, and then the policy clones the bot.

    Attributes:
        design: "grounded", or "silent" for the paper's agent, by cloning alone and with no caption.
        held_out: Colours that no training mission concerns.
        captions: Captioned frames that show no held-out colour.
        held_out_captions: Captioned frames of each held-out colour.
        episodes: Demonstrations.
        noise: The share of the bot's moves that are replaced by a slip.
        scene_dim, memory_dim: See `GroundedBackbone`.
        reference_weight: See `AgentTrainer`.
        scored_on, scored_episodes: Where the final figures come from. Tune on "validation".
    """

    design: str = choice("grounded", "silent")
    held_out: str = some_of(HELD_OUT, COLORS, 1, 3)
    captions: int = setting(2000, 1, 200_000)
    held_out_captions: int = setting(150, 0, 10_000)
    naming_steps: int = setting(1200)
    sentence_steps: int = setting(400)
    episodes: int = setting(15_000, 1, 1_000_000)
    noise: float = setting(0.1, 0, 0.9)
    steps: int = setting(2000)
    learning_rate: float = setting(4e-3, 0, 1)
    weight_decay: float = setting(0.1, 0, 10)
    batch_size: int = setting(12, 1, 1024)
    scene_dim: int = setting(32, 8, 1024)
    memory_dim: int = setting(160, 8, 4096)
    reference_weight: float = setting(0.1, 0, 100)
    scored_on: str = choice("test", "validation")
    scored_episodes: int = setting(500, 1, 100_000)


SETTINGS = {"agent_babyai": Settings()}


def labeled_frames(env: BabyAIEnv, settings: Settings, seed: int) -> tuple[np.ndarray, list[str]]:
    """Returns every captioned frame that the recipe sees."""
    known = captioned_frames(env, world_seeds("train", "captions", seed))
    parts = [stack(known, settings.captions)]
    for color in env.held_out if settings.held_out_captions else ():
        showing = captioned_frames(env, world_seeds("train", "held_out", seed), color)
        parts.append(stack(showing, settings.held_out_captions))
    images = np.concatenate([images for images, _ in parts])
    return images, [caption for _, captions in parts for caption in captions]


def build(job: Job) -> dict[str, Any]:
    """Trains the agent, saves it, and returns its scores."""
    settings = job.settings
    env, agent = BabyAIEnv(listed(settings.held_out)), _new_agent(settings, job.speed.small_dtype)
    job.begin(agent)
    if agent.is_grounded:
        _train_speech(job, env, agent)

    job.tell("Recording demonstrations")
    trainer = AgentTrainer(
        agent, reference_weight=settings.reference_weight, unroll_length=24, seed=job.seed
    )
    episodes = demonstrations(env, world_seeds("train", "episodes", job.seed), settings.noise)
    data = trainer.narrate(islice(episodes, settings.episodes))
    schedule = settings.steps, settings.learning_rate, settings.weight_decay
    job.fit("policy", trainer, data, *schedule, batch_size=settings.batch_size)
    agent.backbone.trainable = True

    job.tell("Scoring")
    stored, targets = as_stored(agent), [None, *env.held_out]
    scores = score_babyai(stored, env, None, targets, settings.scored_episodes, settings.scored_on)
    rows = [(task, target or "known", s.success) for (task, target), s in scores.items()]
    job.save(agent, _SUMMARY, _sections(settings, env, rows))
    return {f"{task} {target}": success.as_dict() for task, target, success in rows}


def _new_agent(settings: Settings, dtype: str) -> Agent:
    # Here a colour picks out a thing as a noun does, so it is no stop word.
    tokenizer = Tokenizer.from_words(WORDS, stop_words=["a", "and", "nothing"])
    sizes: dict[str, Any] = dict(num_moves=len(MOVES), sequence_length=_TEXT_LENGTH, dtype=dtype)
    if settings.design == "silent":
        return Agent.from_tokenizer(tokenizer, **_TRUNK, **sizes)
    captioner = Captioner.from_tokenizer(tokenizer, **_TRUNK, sequence_length=8, num_layers=1)
    return Agent.from_captioner(
        captioner, scene_dim=settings.scene_dim, memory_dim=settings.memory_dim, **sizes
    )


def _train_speech(job: Job, env: BabyAIEnv, agent: Agent) -> None:
    job.tell("Drawing captioned frames")
    settings, captioner = job.settings, agent.as_captioner()
    labeled = labeled_frames(env, settings, job.seed)
    data = mix(labeled, None, 64, seed=job.seed)
    job.fit("naming", NamingTrainer(captioner), data, settings.naming_steps, 1e-2, 0.1)
    job.fit("sentences", SentenceTrainer(captioner), data, settings.sentence_steps, 4e-3, 0.1)
    agent.backbone.config["names"] = names_in(labeled[1], captioner.preprocessor, settings)
    agent.backbone.speech.trainable = False


def _sections(settings: Settings, env: BabyAIEnv, rows: list[Any]) -> dict[str, str]:
    colors = " or ".join(env.held_out)
    speech = (
        f"Its speech had {settings.captions:,} captioned frames that show no such object, and "
        f"{settings.held_out_captions} of each such colour. The captions come from a grammar."
        if settings.design == "grounded"
        else "It has the paper's design, and saw no caption."
    )
    return {
        "Scores": f"{table(['Level', 'Colour named', 'Success'], rows)}\n\n"
        f"{settings.scored_episodes} {settings.scored_on} episodes a row, with 95% intervals. "
        + METHOD,
        "Training": f"{settings.episodes:,} demonstrations by Minigrid's bot. In none does a "
        f"{colors} object fit the mission or get picked up. {speech}",
        "Limits": "It knows these two levels of Minigrid (Farama Foundation; BabyAI is by "
        "Chevalier-Boisvert et al. 2019), as `RGBImgPartialObsWrapper` draws them. Its moves are "
        "Minigrid's actions.",
    }
