"""Every trainer at the paper's size, in bfloat16, with a batch of the right shape.

The paper's own steps have its batches and objectives. Our additions get the same networks and
batch, and the two Gridcraft trainers those of their recipe.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import keras
import numpy as np

import keras_intraspeech as kis
from keras_intraspeech import training
from keras_intraspeech.distribution.spread import active_spread
from keras_intraspeech.recipes import paper_size, program_agent
from keras_intraspeech.recipes.program_agent import labeled_queries
from keras_intraspeech.tokens import END
from keras_intraspeech.training.agents.episode_batches import EpisodeBatches
from keras_intraspeech.training.speech.strangers import StrangerTrainer
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

DTYPE = "mixed_bfloat16"
Settings = paper_size.Settings
Case = tuple[training.Trainer, dict[str, Any]]


def _model(name: str, settings: Settings) -> Any:
    return paper_size.new_model(f"{name}_paper_size", settings, DTYPE)


def _pairs(settings: Settings, unlabeled: int = 0) -> dict[str, Any]:
    rng, rows = np.random.default_rng(0), settings.batch_size
    pixels = rng.integers(256, size=(rows + unlabeled, 72, 96, 3), dtype=np.uint8)
    tokens = rng.integers(300, 1000, (rows, settings.sequence_length), np.int32)
    tokens[:, -1] = END
    batch = {"images": pixels[:rows], "captions": tokens}
    return batch | ({"unlabeled": pixels[rows:]} if unlabeled else {})


def _speech(settings: Settings, generative: bool) -> Case:
    captioner, prior = _model("captioner", settings), _model("prior", settings)
    options: Any = dict(kis.SpeechTrainer.PAPER, prior=prior)
    if generative:
        trainer = kis.GenerativeSpeech(captioner, _model("image_transformer", settings), **options)
        return trainer, _pairs(settings, settings.batch_size)
    speech = kis.ContrastiveSpeech(captioner, listener=_model("listener", settings), **options)
    return speech, _pairs(settings, settings.unlabeled_batch_size)


def _on_pairs(cls: Any, name: str, *arguments: Any) -> Callable[[Settings], Case]:
    return lambda settings: (cls(_model(name, settings), *arguments), _pairs(settings))


def _agent(settings: Settings) -> Case:
    trainer = kis.AgentTrainer(_model("agent", settings))
    episodes = trainer.narrate(kis.record_episodes(ToyhouseEnv(), episodes=8 * settings.agent_rows))
    episodes = replace(episodes, captions=episodes.instructions)
    sizes = trainer.unroll_length, trainer.caption_frames, trainer.matching_frames
    batches = EpisodeBatches(episodes, settings.agent_rows, *sizes, trainer.word_dropout, 0)
    return trainer, batches.but(spread=active_spread()).batch(0)


def _strangers(settings: Settings) -> Case:
    trainer = StrangerTrainer(_model("captioner", settings), [f"zorp{i}" for i in range(2000)])
    return trainer, _pairs(settings)


def _gridcraft(learns_policy: bool) -> Case:
    given = program_agent.Settings()
    agent, rng = program_agent.new_agent(given, DTYPE), np.random.default_rng(0)
    states = labeled_queries(rng, given.batch_size)
    if not learns_policy:
        return training.PerceptionTrainer(agent), states
    seen = {key: states[key] for key in ("position", "cells", "inventory")}
    seen["goal"] = np.zeros_like(states["query"])
    zeros = np.zeros((given.batch_size, given.horizon), np.float32)
    rollout = {key: np.stack([x] * (given.horizon + 1), axis=1) for key, x in seen.items()}
    batch = dict(
        observations=rollout,
        actions=zeros.astype(np.int32),
        rewards=zeros,
        ends=zeros,
        onward=zeros,
    )
    return kis.A2CTrainer(agent, given.horizon), batch


STEPS: dict[str, Callable[[Settings], Case]] = {
    "contrastive": lambda settings: _speech(settings, False),
    "generative": lambda settings: _speech(settings, True),
    "vqvae": _on_pairs(training.VQVAETrainer, "vqvae"),
    "image_transformer": _on_pairs(training.ImageTrainer, "image_transformer"),
    "agent": _agent,
    "naming": _on_pairs(training.NamingTrainer, "captioner"),
    "sentences": _on_pairs(training.SentenceTrainer, "captioner"),
    "dropout": _on_pairs(training.DropoutTrainer, "captioner", 0),
    "prior": _on_pairs(training.PriorTrainer, "prior"),
    "strangers": _strangers,
    "perception": lambda _: _gridcraft(False),
    "a2c": lambda _: _gridcraft(True),
}


def compiled_case(name: str, settings: Settings) -> Case:
    """Returns a trainer with the paper's optimiser, and its batch."""
    trainer, batch = STEPS[name](settings)
    trainer.compile(keras.optimizers.Adam(settings.learning_rate), jit_compile=True)
    return trainer, batch


def images_in(batch: dict[str, Any]) -> int:
    """Counts the frames that a step reads, or else its rows."""
    parts = keras.tree.flatten(batch)
    frames = sum(x.size // (72 * 96 * 3) for x in parts if x.shape[-3:] == (72, 96, 3))
    return frames or len(parts[0])


def lowered(trainer: training.Trainer, batch: dict[str, Any], devices: Any) -> Any:
    """Lowers a step for JAX devices, as `DataParallel` would, without putting anything on them."""
    import jax
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    mesh = Mesh(np.array(devices), ("batch",))
    copied, split = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), ("batch",)))

    def shapes(values: Any, sharding: Any) -> Any:
        return keras.tree.map_structure(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), values
        )

    state = trainer.state_variables(training=True)
    step = jax.jit(trainer.train_step, donate_argnums=0, out_shardings=copied)
    return step.lower(tuple(shapes(list(part), copied) for part in state), shapes(batch, split))
