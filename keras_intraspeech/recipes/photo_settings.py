"""The settings of a captioner for real images. Importing this loads no Keras."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data.caption_files.collection import Picture

RESNET = "resnet"
"""As a tower: none, and our own trunk is trained instead."""

MOST_TOKENS = 512
"""The longest caption that is trained on."""
FEWEST_TO_JUDGE = 20
"""With fewer images a score says little, and resampling them gives no honest interval."""
_FEW = 5000


@dataclass(frozen=True)
class PhotoSettings:
    """Two stages: supervised, and then on captions that are picked for the unlabeled images.

    Where the default is 0, it follows from the size of the data: see `sized`.

    Attributes:
        tower_side, tower_grid: The tower sees a square of so many pixels, and its patches are
            averaged into so many rows and columns.
        feature_dropout, word_dropout, naming_weight: The first stage's; see `DropoutTrainer`.
        objective: The second stage's. A captioner with no tower always uses "contrastive".
        pool, temperature: How many captions are sampled to pick from, and how freely.
        splicings: How often the best of those are crossed with each other.
        shortlist, likelihood_weight: See `Picker`.
        picks: The captions that each unlabeled image is given.
    """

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


FINE_TUNING = PhotoSettings(learning_rate=2e-4, contrastive_rate=2e-4)
"""The defaults for training a preset further. The rates of a new model make it forget."""


def check_length(pictures: Sequence[Picture], count: Callable[[str], int]) -> tuple[int, str]:
    """Returns the longest caption's length and its image, or refuses one past `MOST_TOKENS`."""
    length, path = max((count(text), each.path) for each in pictures for text in each.captions)
    if length > MOST_TOKENS:
        raise ValueError(
            f"A caption of {path} is too long: it has at least {length:,} tokens (words or parts "
            f"of words), and the limit is {MOST_TOKENS}. Shorten it, or leave it out."
        )
    return length, path


METHODS = {
    "nearest": "Nearest image's caption",
    "start": "Starting preset",
    "supervised": "Supervised",
    "semi_supervised": "Semi-supervised",
}


def score_table(scores: Mapping[str, Any], kept: str) -> tuple[list[str], list[list[str]]]:
    """Returns the headings, and a row for each of `METHODS` that was scored."""
    has_range = "cider_low" in scores[kept]
    cider = "{cider:.3f}" + " ({cider_low:.3f} to {cider_high:.3f})" * has_range
    cells = cider, "{bleu_4:.3f}", "{rouge_l:.3f}"
    return ["Method", "CIDEr-D" + " (95% interval)" * has_range, "BLEU-4", "ROUGE-L"], [
        [label + " (kept)" * (name == kept), *(cell.format(**scores[name]) for cell in cells)]
        for name, label in METHODS.items()
        if name in scores
    ]
