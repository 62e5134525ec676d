from .callback import CaptionMetrics
from .episodes import Evaluation, Outcome, evaluate
from .intervals import Share
from .metrics import caption_metrics, evaluate_captioner, metric_words
from .naming import naming_scores

__all__ = [
    "CaptionMetrics",
    "Evaluation",
    "Outcome",
    "evaluate",
    "Share",
    "caption_metrics",
    "evaluate_captioner",
    "metric_words",
    "naming_scores",
]
