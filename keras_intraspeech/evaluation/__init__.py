"""Scoring captions and play, with confidence intervals."""

from keras_intraspeech.evaluation.captions import caption_scores
from keras_intraspeech.evaluation.cider import cider
from keras_intraspeech.evaluation.episodes import Evaluation, Outcome, evaluate
from keras_intraspeech.evaluation.intervals import Share

__all__ = ["Evaluation", "Outcome", "Share", "caption_scores", "cider", "evaluate"]
