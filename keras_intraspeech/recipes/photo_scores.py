"""The table that compares a captioner's two stages with the baseline."""

from collections.abc import Mapping
from typing import Any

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
