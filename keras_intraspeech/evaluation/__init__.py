"""Scoring captions and play, with confidence intervals. Only `CaptionMetrics` loads Keras."""

from typing import TYPE_CHECKING

from keras_intraspeech.evaluation.captions import naming_scores
from keras_intraspeech.evaluation.episodes import Evaluation, Outcome, evaluate
from keras_intraspeech.evaluation.intervals import Share
from keras_intraspeech.evaluation.metrics import caption_metrics, evaluate_captioner
from keras_intraspeech.evaluation.words import metric_words
from keras_intraspeech.lazy import lazy_exports

if TYPE_CHECKING:
    from keras_intraspeech.evaluation.callback import CaptionMetrics

__all__ = [
    "CaptionMetrics",
    "Evaluation",
    "Outcome",
    "Share",
    "caption_metrics",
    "naming_scores",
    "evaluate",
    "evaluate_captioner",
    "metric_words",
]

__getattr__, __dir__ = lazy_exports(__name__, {"CaptionMetrics": "callback"})
