"""The naming loss, which is ours and not the paper's."""

from keras import ops

from keras_intraspeech.objectives import Tensor


def naming_loss(patch_logits: Tensor, tokens: Tensor) -> Tensor:
    """Returns the cross-entropy of "this word is in the caption", summed over the vocabulary.

    A word's odds are the sum of its odds at each patch. So every patch learns from the caption at
    once, long before a decoder's attention has found where to look.

    Args:
        patch_logits: `[B, P, V]`.
        tokens: `[B, L]`.
    """
    logits = ops.logsumexp(ops.cast(patch_logits, "float32"), axis=1)
    present = ops.max(ops.one_hot(tokens, logits.shape[-1]), axis=1)
    return ops.sum(ops.binary_crossentropy(present, logits, from_logits=True), axis=-1)
