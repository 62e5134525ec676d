"""The naming loss, which is ours and not the paper's."""

from keras import ops

from keras_intraspeech.objectives import Tensor


def naming_loss(patch_logits: Tensor, words: Tensor, tokens: Tensor) -> Tensor:
    """Returns the cross-entropy of "this word is in the caption", summed over `words`.

    A word's odds are the sum of its odds at each patch. So every patch learns from the caption at
    once, long before a decoder's attention has found where to look.

    Args:
        patch_logits: `[B, P, W]`.
        words: The token that each logit is about, `[W]`.
        tokens: The captions, `[B, L]`.
    """
    logits = ops.logsumexp(ops.cast(patch_logits, "float32"), axis=1)
    present = ops.cast(ops.any(ops.equal(tokens[..., None], words), axis=1), "float32")
    return ops.sum(ops.binary_crossentropy(present, logits, from_logits=True), axis=-1)


def named_features(
    patch_logits: Tensor, words: Tensor, tokens: Tensor, features: Tensor
) -> tuple[Tensor, Tensor]:
    """Pools `features` `[B, P, D]` where each token's own odds are high.

    Returns:
        `[B, L, D]`, and a mask `[B, L]` of the tokens that are among `words`.
    """
    which = ops.cast(ops.equal(tokens[..., None], words), features.dtype)
    attention = ops.softmax(ops.matmul(which, ops.swapaxes(ops.stop_gradient(patch_logits), 1, 2)))
    return ops.matmul(attention, features), ops.cast(ops.sum(which, axis=-1), "float32")
