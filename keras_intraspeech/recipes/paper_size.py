"""Architectures of the paper's sizes. They hold no weights, and a tokenizer of bytes."""

from dataclasses import dataclass
from typing import Any

from keras_intraspeech.data import Preprocessor, Tokenizer
from keras_intraspeech.models import Agent, Captioner, LanguagePrior, Listener
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.settings import setting
from keras_intraspeech.worlds.toyhouse import MOVES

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
_MODELS: dict[str, tuple[Any, dict[str, Any]]] = {
    "captioner_paper_size": (Captioner, {**_TRUNK, **_TEXT}),
    "listener_paper_size": (Listener, dict(_TRUNK, **_TEXT, embedding_dim=1024, pooling="paper")),
    "prior_paper_size": (LanguagePrior, _TEXT),
    "agent_paper_size": (Agent, {**_TRUNK, **_AGENT}),
}


@dataclass(frozen=True)
class Settings:
    """The paper has 4,000 tokens; it does not say how long a caption may be."""

    vocabulary_size: int = setting(4000, 287, 100_000)
    sequence_length: int = setting(32, 2, 1024)


SETTINGS = dict.fromkeys(_MODELS, Settings())


def build(job: Job) -> dict[str, Any]:
    """Writes the architecture. There is nothing to train, and so no score."""
    cls, sizes = _MODELS[job.name]
    length = job.settings.sequence_length
    backbone = cls.backbone_cls(job.settings.vocabulary_size, sequence_length=length, **sizes)
    image_size = backbone.config.get("image_size")
    model = cls(backbone, Preprocessor(Tokenizer.bytes_only(), length, image_size))
    tokens = (
        "The paper's vocabulary was never released, so the tokenizer spells text in bytes. For "
        "real training, learn one from your captions and give it to the model:\n\n```python\n"
        f"tokenizer = kis.data.Tokenizer.train(captions, {job.settings.vocabulary_size})\n"
        f"model = kis.{cls.__name__}.from_tokenizer(tokenizer, **sizes)\n```\n\n"
        "Here `sizes` is `model.backbone.config` without its `vocabulary_size`."
    )
    summary = f"The {cls.__name__} at the paper's size, without weights."
    job.save(model, summary, {"Tokens": tokens}, weights=False)
    return {}
