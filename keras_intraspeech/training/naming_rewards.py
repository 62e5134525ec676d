"""Rewards from a captioner's own naming heads, which are ours and not the paper's."""

from typing import Any

from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.objectives.contrastive import image_log_probability


def noun_scores(patch_logits: Tensor, words: Any, captions: Tensor, sharpness: float) -> Tensor:
    """Returns `[B, K]`: how well the nouns of captions `[B, K, L]` pick out their own images.

    The naming head is the listener. An image fits a caption by the summed log-odds of its nouns,
    which come from the `[B, P, W]` of `word_logits`, times `sharpness`.
    """
    odds = ops.logsumexp(patch_logits, 1)
    said = ops.any(ops.equal(captions[..., None], words), axis=2)
    return image_log_probability(sharpness * odds, ops.cast(said, odds.dtype))


def modifier_scores(
    backbone: Any, features: Tensor, patch_logits: Tensor, words: Any, captions: Tensor
) -> Tensor:
    """Returns `[B, K]`: the log-probability of the word before each noun, given where that is."""
    losses = [
        backbone.modifier_loss(features, patch_logits, tokens, words)
        for tokens in ops.unstack(captions, axis=1)
    ]
    return -ops.stack(losses, axis=1)
