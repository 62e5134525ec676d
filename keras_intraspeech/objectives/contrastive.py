"""The listener's game: which image was this caption about?"""

from keras import ops

from keras_intraspeech.objectives import Tensor
from keras_intraspeech.objectives.replicas import gathered, own_rows


def _own_log_softmax(similarity: Tensor, axis: int) -> Tensor:
    """Takes the log-softmax of `[caption's image, K, image]` at each caption's own image."""
    own = ops.eye(ops.shape(similarity)[0])[:, None, :]
    return ops.sum(ops.log_softmax(similarity, axis=axis) * own, axis=-1)


def _similarity(images: Tensor, captions: Tensor) -> Tensor:
    return ops.cast(ops.einsum("bkd,cd->bkc", gathered(captions), gathered(images)), "float32")


def image_log_probability(images: Tensor, captions: Tensor) -> Tensor:
    """Returns the stand-in for log p(x|y): the log-softmax of f(x)·g(y) over the batch's images.

    Args:
        images: f(x), `[B, D]`.
        captions: g(y) of K captions for each image, `[B, K, D]`.

    Returns:
        `[B, K]`, taken at each caption's own image.
    """
    return own_rows(_own_log_softmax(_similarity(images, captions), axis=2))


def contrastive_loss(images: Tensor, captions: Tensor, weights: Tensor | None = None) -> Tensor:
    """Returns the symmetric cross-entropy of images `[B, D]` and their captions `[B, K, D]`.

    `weights` `[B]` multiply each image's terms.
    """
    similarity = _similarity(images, captions)
    losses = -(_own_log_softmax(similarity, 2) + _own_log_softmax(similarity, 0)) / 2
    return ops.mean(losses if weights is None else losses * gathered(weights)[:, None])
