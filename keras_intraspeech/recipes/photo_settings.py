"""The settings of a captioner for real images. Importing this loads no Keras."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from keras_intraspeech.checks import choice, setting

RESNET = "resnet"
"""As a tower: none, and our own trunk is trained instead."""

_FEW = 5000


@dataclass(frozen=True)
class PhotoSettings:
    """Where the default is 0, it follows from the size of the data: see `sized`."""

    tower: str = "hf://facebook/dinov2-small"
    tower_side: int = setting(224, 32, 1024)
    tower_grid: int = setting(3, 1, 32)
    vocabulary_size: int = setting(0, 0, 32_000)
    hidden_dim: int = setting(0, 0, 2048)
    num_layers: int = setting(2, 1, 24)
    batch_size: int = setting(64, 1, 4096)
    steps: int = setting(0)
    learning_rate: float = setting(3e-3, 0, 1)
    weight_decay: float = setting(0.3, 0, 10)
    feature_dropout: float = setting(0.3, 0, 0.9)
    word_dropout: float = setting(0.1, 0, 0.9)
    naming_weight: float = setting(0.1, 0, 1000)
    objective: str = choice("picking", "contrastive")
    semi_supervised_steps: int = setting(0)
    semi_supervised_dropout: float = setting(0.15, 0, 0.9)
    contrastive_rate: float = setting(1e-3, 0, 1)
    pool: int = setting(24_000, 1, 200_000)
    temperature: float = setting(0.7, 0.01, 10)
    splicings: int = setting(2, 0, 10)
    shortlist: int = setting(24, 1, 1024)
    picks: int = setting(3, 1, 1024)
    likelihood_weight: float = setting(0.015, 0, 1000)

    def sized(self, captions: int, unlabeled: int) -> Self:
        """Returns these settings with each 0 replaced by what suits data of that size."""
        return replace(
            self,
            vocabulary_size=self.vocabulary_size or (1024 if captions < _FEW else 2048),
            hidden_dim=self.hidden_dim or (128 if captions < _FEW else 192),
            steps=self.steps or _steps(captions),
            semi_supervised_steps=self.semi_supervised_steps or _steps(2 * unlabeled),
        )


def _steps(examples: int) -> int:
    return min(max(round(1.5 * examples**0.75), 300), 20_000)


METHODS = {
    "nearest": "Nearest image's caption",
    "supervised": "Supervised",
    "semi_supervised": "Semi-supervised",
}
SCORE_HEADINGS = ("Method", "CIDEr-D (95% interval)", "BLEU-4", "ROUGE-L")


def score_rows(scores: Mapping[str, Any], kept: str) -> list[list[str]]:
    """Returns a row for each of `METHODS`."""
    cells = ("{cider:.3f} ({cider_low:.3f} to {cider_high:.3f})", "{bleu_4:.3f}", "{rouge_l:.3f}")
    return [
        [label + " (kept)" * (name == kept), *(cell.format(**scores[name]) for cell in cells)]
        for name, label in METHODS.items()
    ]
