"""Naming the same things in two views of an image, which is ours and not the paper's."""

import math

from keras import ops

from keras_intraspeech.objectives import Tensor

SCALES = 0.9, 1.4
"""The least and the most of an image's width that another view spans."""

VIEW_NOISE = 3
"""The uniform numbers that decide one view."""


def another_view(images: Tensor, noise: Tensor) -> Tensor:
    """Rescales and shifts `[B, H, W, 3]` by uniform `noise` `[B, 3]`, stretching the edges to fill.

    Most views make things smaller. What is named with confidence nearby is then learned from afar.
    Of a tower's features `[B, 1 + P, D]`, the grid of cells is moved in the same way.
    """
    if len(images.shape) == 3:
        _, places, width = images.shape
        side = math.isqrt(places - 1)
        cells = another_view(ops.reshape(images[:, 1:], (-1, side, side, width)), noise)
        return ops.concatenate([images[:, :1], ops.reshape(cells, (-1, places - 1, width))], 1)
    scale = SCALES[0] + (SCALES[1] - SCALES[0]) * noise[:, :1]
    _, height, width, channels = images.shape
    rows, columns = (
        ops.cast(
            ops.clip((ops.arange(side, dtype="float32") + 0.5) * scale + shift, 0, side - 1),
            "int32",
        )
        for side, shift in (
            (height, noise[:, 1:2] * height * (1 - scale)),
            (width, noise[:, 2:3] * width * (1 - scale)),
        )
    )
    first = ops.arange(ops.shape(images)[0], dtype="int32")[:, None, None] * height
    places = (first + rows[:, :, None]) * width + columns[:, None, :]
    return ops.take(ops.reshape(images, (-1, channels)), places, axis=0)


def consistency_loss(patch_logits: Tensor, teacher_logits: Tensor, sharpness: float = 2) -> Tensor:
    """Returns each image's cross-entropy of "this word would be said", against a teacher's odds.

    Both are `[B, P, W]`, as for `naming_loss`. Each of the teacher's patches keeps its total odds,
    but gives more of them to its likeliest word.
    """
    teacher = ops.cast(teacher_logits, "float32")
    sharp = ops.logsumexp(teacher, -1, keepdims=True) + ops.log_softmax(sharpness * teacher, -1)
    chances = ops.stop_gradient(ops.sigmoid(ops.logsumexp(sharp, axis=1)))
    logits = ops.logsumexp(ops.cast(patch_logits, "float32"), axis=1)
    return ops.sum(ops.binary_crossentropy(chances, logits, from_logits=True), axis=-1)
