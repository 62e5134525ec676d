from .callback import CaptionMetrics
from .episodes import Evaluation, Outcome
from .intervals import Share
from .metrics import caption_metrics, evaluate_captioner, metric_words, naming_scores

__all__ = [
    "CaptionMetrics",
    "Evaluation",
    "Outcome",
    "Share",
    "caption_metrics",
    "evaluate_captioner",
    "metric_words",
    "naming_scores",
]
