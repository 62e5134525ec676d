"""Architectures of the paper's sizes. The shipped presets hold no weights, and so have no score.

    intraspeech train captioner_paper_size --out DIR [--set steps=150000]

Without `steps` it trains nothing. With those, we estimate 46 hours on a TPU v3-8.
"""

import itertools
import string
from dataclasses import dataclass
from typing import Any

import keras

from keras_intraspeech.checks import setting
from keras_intraspeech.data import Tokenizer, mix
from keras_intraspeech.models import (
    VQVAE,
    Agent,
    Captioner,
    ImageTransformer,
    LanguagePrior,
    Listener,
)
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.settings import (
    a_preset,
    check_unfamiliar,
    held_out_setting,
    house_for,
)
from keras_intraspeech.recipes.toyhouse import paper_agent
from keras_intraspeech.recipes.toyhouse.speech_data import (
    draw_labels,
    draw_unlabeled,
    toyhouse_tokenizer,
)
from keras_intraspeech.training import (
    AgentTrainer,
    ContrastiveSpeech,
    ImageTrainer,
    PriorTrainer,
    VQVAETrainer,
)
from keras_intraspeech.training.speech.settings import PAPER
from keras_intraspeech.worlds import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import KINDS, MOVES, vocabulary


@dataclass(frozen=True)
class Settings:
    """The paper's figures, but for those that it does not give and the number of frames.

    Attributes:
        steps: With 0, only the architecture is written. The paper took up to 150,000.
        sequence_length, agent_rows, prior_steps: Ours. A row is 32 steps of episodes.
        captions, held_out_captions, unlabeled: Frames, each of which takes 21 kB of memory.
        vqvae: The trained preset that an image transformer needs.
        captioner: The preset that narrates an agent's `episodes`.
    """

    vocabulary_size: int = setting(4000, 1000, 100_000)
    sequence_length: int = setting(32, 2, 1024)
    steps: int = setting(0)
    prior_steps: int = setting(2000, 1)
    learning_rate: float = setting(2e-4, 0, 1)
    batch_size: int = setting(128, 1, 65_536)
    unlabeled_batch_size: int = setting(2048, 1, 65_536)
    agent_rows: int = setting(16, 1, 4096)
    held_out: str = held_out_setting()
    captions: int = setting(78_000, 1, 1_000_000)
    held_out_captions: int = setting(150, 0, 10_000)
    unlabeled: int = setting(500_000, 1, 4_000_000)
    episodes: int = setting(100_000, 1, 200_000)
    vqvae: str = a_preset()
    captioner: str = a_preset("captioner_toyhouse")


_TRUNK = dict(channels=(64, 64, 128, 256), strides=(1, 1, 2, 2), blocks=(2, 2, 2, 2))
_TEXT = dict(num_layers=4, hidden_dim=256, num_heads=4, intermediate_dim=1024)
_AGENT = dict(
    num_moves=len(MOVES),
    num_layers=4,
    hidden_dim=512,
    num_heads=8,
    intermediate_dim=2048,
    fusion="joint",
    memory_dim=512,
    memory_layers=2,
    speech_layers=4,
)
_VQVAE: dict[str, Any] = dict(_TRUNK, decoder_blocks=(2, 2, 2, 2), codebook_size=512, code_dim=64)
_PAINTER = dict(
    tile=1,
    num_layers=8,
    hidden_dim=512,
    num_heads=8,
    intermediate_dim=2048,
    text_layers=4,
    text_dim=256,
    text_heads=4,
)
_MODELS: dict[str, tuple[Any, dict[str, Any]]] = {
    "captioner_paper_size": (Captioner, {**_TRUNK, **_TEXT}),
    "listener_paper_size": (Listener, dict(_TRUNK, **_TEXT, embedding_dim=1024, pooling="paper")),
    "prior_paper_size": (LanguagePrior, _TEXT),
    "vqvae_paper_size": (VQVAE, _VQVAE),
    "image_transformer_paper_size": (ImageTransformer, _PAINTER),
    "agent_paper_size": (Agent, {**_TRUNK, **_AGENT}),
}


SETTINGS = dict.fromkeys(_MODELS, Settings())


def new_model(name: str, settings: Settings, dtype: str = "float32") -> Any:
    """Returns the untrained model of one of the presets."""
    cls, sizes = _MODELS[name]
    if cls is VQVAE:
        return VQVAE.from_sizes(**sizes, dtype=dtype)
    parts: dict[str, Any] = dict(sequence_length=settings.sequence_length, dtype=dtype)
    if cls is ImageTransformer:
        given = settings.vqvae
        parts["vqvae"] = VQVAE.from_preset(given) if given else VQVAE.from_sizes(**_VQVAE)
    return cls.from_tokenizer(_tokenizer(settings.vocabulary_size), **parts, **sizes)


def build(job: Job) -> dict[str, Any]:
    """Writes the architecture, or with `steps` a model trained in Toyhouse. It scores nothing."""
    settings = job.settings
    model = new_model(job.name, settings, job.speed.dtype if settings.steps else "float32")
    summary = f"The {type(model).__name__} at the paper's size"
    if not settings.steps:
        job.save(model, f"{summary}, without weights.", _about_tokens(model))
        return {}
    if isinstance(model, ImageTransformer) and not settings.vqvae:
        raise ValueError("Train vqvae_paper_size first, and name it with --set vqvae=DIR.")
    if isinstance(model, Agent):
        check_unfamiliar(settings, "captioner")
    job.begin(model)
    _train(job, model)
    training = f"{settings.steps:,} steps of Adam. {SYNTHETIC}"
    limits = "It has not been scored: use `intraspeech evaluate`."
    job.save(model, f"{summary}.", {"Training": training, "Limits": limits})
    return {}


def _train(job: Job, model: Any) -> None:
    settings, env, seed = job.settings, house_for(job.settings), job.seed
    size, rate, steps = settings.batch_size, settings.learning_rate, settings.steps

    def fit(
        trainer: Any, data: Any, stage: str = "training", steps: int = steps, **more: Any
    ) -> None:
        job.fit(stage, trainer, data, steps, rate, 0, optimizer=keras.optimizers.Adam(rate), **more)

    job.tell("Drawing frames")
    if isinstance(model, Agent):
        trainer = AgentTrainer(model, Captioner.from_preset(settings.captioner), seed=seed)
        shown = paper_agent.Settings(episodes=settings.episodes)
        episodes = trainer.narrate(paper_agent.demonstrations(env, shown, seed))
        return fit(trainer, episodes, batch_size=settings.agent_rows)
    if isinstance(model, VQVAE):
        return fit(VQVAETrainer(model), draw_unlabeled(env, settings, seed), batch_size=size)
    labeled = draw_labels(env, settings, seed).repeating(1)
    if isinstance(model, ImageTransformer):
        return fit(ImageTrainer(model, seed=seed), mix(labeled, None, size, seed=seed))
    captioner, listener, prior = (
        model if name == job.name else new_model(name, settings, job.speed.dtype)
        for name in ("captioner_paper_size", "listener_paper_size", "prior_paper_size")
    )
    prior_steps = steps if model is prior else settings.prior_steps
    fit(PriorTrainer(prior), labeled[1], "prior", prior_steps, batch_size=size)
    if model is not prior:
        unlabeled, rows = draw_unlabeled(env, settings, seed), settings.unlabeled_batch_size
        speech = ContrastiveSpeech(captioner, listener=listener, prior=prior, **PAPER, seed=seed)
        fit(speech, mix(labeled, unlabeled, size, unlabeled_batch_size=rows, seed=seed))


def _about_tokens(model: Any) -> dict[str, str]:
    if isinstance(model, VQVAE):
        return {}
    size = model.preprocessor.tokenizer.vocabulary_size
    tokens = (
        "The paper's vocabulary was never released. This one has as many pieces: Toyhouse's words, "
        "short beginnings of words, letters and bytes. For other text, learn one of your own:\n\n"
        "```python\nsizes = {k: v for k, v in model.backbone.config.items() "
        'if k != "vocabulary_size"}\n'
        + ('sizes["vqvae"] = trained_vqvae\n' if isinstance(model, ImageTransformer) else "")
        + f"tokenizer = kis.data.Tokenizer.train(captions, {size})\n"
        f"model = kis.{type(model).__name__}.from_tokenizer(tokenizer, **sizes)\n```"
    )
    return {"Tokens": tokens}


def _tokenizer(size: int) -> Tokenizer:
    beginnings = (
        "".join(letters)
        for length in (1, 2, 3, 4)
        for letters in itertools.product(string.ascii_lowercase, repeat=length)
    )
    words = list(dict.fromkeys([*vocabulary(), *KINDS, *beginnings]))
    return toyhouse_tokenizer(words[: size - Tokenizer.bytes_only().vocabulary_size])
