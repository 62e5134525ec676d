"""Caption matching: does this caption belong to this frame?"""

from keras import ops

from keras_intraspeech.objectives import Tensor


def matching_loss(logits: Tensor) -> Tensor:
    """Returns `-ln D(x, y) - ln(1 - D(x, y'))` for each frame.

    Args:
        logits: `[B, 1 + N]`: the frame with its own caption, then with N captions of other
            frames, whose terms are averaged.
    """
    logits = ops.cast(logits, "float32")
    return ops.softplus(-logits[:, 0]) + ops.mean(ops.softplus(logits[:, 1:]), axis=1)
