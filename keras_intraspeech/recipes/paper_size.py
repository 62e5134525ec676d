"""Architectures of the paper's sizes. The shipped presets hold no weights."""

import itertools
import string
from typing import Any

from keras_intraspeech.data import Tokenizer
from keras_intraspeech.models import (
    VQVAE,
    Agent,
    Captioner,
    ImageTransformer,
    LanguagePrior,
    Listener,
)
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.paper_training import Settings, train_at_paper_size
from keras_intraspeech.wording import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import KINDS, MOVES, vocabulary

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
        job.save(model, f"{summary}, without weights.", _about_tokens(model), weights=False)
        return {}
    train_at_paper_size(job, model, lambda name: new_model(name, settings, job.speed.dtype))
    training = f"{settings.steps:,} steps of Adam. {SYNTHETIC}"
    limits = "It has not been scored: use `intraspeech evaluate`."
    job.save(model, f"{summary}.", {"Training": training, "Limits": limits})
    return {}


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
    return Tokenizer.from_words(words[: size - Tokenizer.bytes_only().vocabulary_size])
