"""Architectures of the paper's sizes. They hold no weights."""

import itertools
import string
from dataclasses import dataclass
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
from keras_intraspeech.recipes.settings import setting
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


@dataclass(frozen=True)
class Settings:
    """The paper has 4,000 tokens; it does not say how long a caption may be."""

    vocabulary_size: int = setting(4000, 1000, 100_000)
    sequence_length: int = setting(32, 2, 1024)


SETTINGS = dict.fromkeys(_MODELS, Settings())


def build(job: Job) -> dict[str, Any]:
    """Writes the architecture. There is nothing to train, and so no score."""
    cls, sizes = _MODELS[job.name]
    summary = f"The {cls.__name__} at the paper's size, without weights."
    if cls is VQVAE:
        job.save(VQVAE.from_sizes(**sizes), summary, {}, weights=False)
        return {}
    tokenizer = _tokenizer(job.settings.vocabulary_size)
    parts = {"vqvae": VQVAE.from_sizes(**_VQVAE)} if cls is ImageTransformer else {}
    length = job.settings.sequence_length
    model = cls.from_tokenizer(tokenizer, sequence_length=length, **parts, **sizes)
    tokens = (
        "The paper's vocabulary was never released. This one has as many pieces: Toyhouse's words, "
        "short beginnings of words, letters and bytes. For other text, learn one of your own:\n\n"
        "```python\nsizes = {k: v for k, v in model.backbone.config.items() "
        'if k != "vocabulary_size"}\n'
        + ('sizes["vqvae"] = trained_vqvae\n' if parts else "")
        + f"tokenizer = kis.data.Tokenizer.train(captions, {tokenizer.vocabulary_size})\n"
        f"model = kis.{cls.__name__}.from_tokenizer(tokenizer, **sizes)\n```"
    )
    job.save(model, summary, {"Tokens": tokens}, weights=False)
    return {}


def _tokenizer(size: int) -> Tokenizer:
    beginnings = (
        "".join(letters)
        for length in (1, 2, 3, 4)
        for letters in itertools.product(string.ascii_lowercase, repeat=length)
    )
    words = list(dict.fromkeys([*vocabulary(), *KINDS, *beginnings]))
    return Tokenizer.from_words(words[: size - Tokenizer.bytes_only().vocabulary_size])
