"""Behaviour cloning."""

from keras import ops

from keras_intraspeech.objectives import Tensor


def action_loss(logits: Tensor, gate: Tensor, moves: Tensor, speaks: Tensor) -> Tensor:
    """Returns the negative log-likelihood of each demonstrated move, and of speaking or not."""
    moving = ops.sparse_categorical_crossentropy(moves, logits, from_logits=True)
    return moving + ops.binary_crossentropy(speaks, gate, from_logits=True)
