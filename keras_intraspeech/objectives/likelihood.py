"""Log-likelihoods and divergences of token sequences."""

from keras import ops

from keras_intraspeech.objectives import Tensor
from keras_intraspeech.objectives.replicas import gathered
from keras_intraspeech.tokens import END


def written_mask(tokens: Tensor) -> Tensor:
    """Is 1.0 at each token of `[..., L]` up to and including the first end token, then 0.0."""
    ends = ops.cast(ops.equal(tokens, END), "int32")
    return ops.cast(ops.equal(ops.cumsum(ends, axis=-1), ends), "float32")


def token_log_probabilities(logits: Tensor, tokens: Tensor) -> Tensor:
    """Maps logits `[..., V]` and tokens `[...]` to `[...]`."""
    # TensorFlow's own cross-entropy works out a gradient even where none is wanted.
    return ops.take_along_axis(ops.log_softmax(logits), tokens[..., None], axis=-1)[..., 0]


def log_likelihood(logits: Tensor, tokens: Tensor) -> Tensor:
    """Returns log q(y), summed over each text: logits `[..., L, V]`, tokens `[..., L]`."""
    return ops.sum(token_log_probabilities(logits, tokens) * written_mask(tokens), axis=-1)


def sequence_kl(from_logits: Tensor, to_logits: Tensor, tokens: Tensor) -> Tensor:
    """Returns KL(from || to) at each prefix of `tokens`, summed over each text."""
    source, other = ops.log_softmax(from_logits), ops.log_softmax(to_logits)
    divergence = ops.sum(ops.exp(source) * (source - other), axis=-1)
    return ops.sum(divergence * written_mask(tokens), axis=-1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Averages `values` where `mask` is set; 0 if it is set nowhere."""
    mask = ops.cast(mask, "float32")
    sums = ops.stack([ops.sum(ops.cast(values, "float32") * mask), ops.sum(mask)])
    total, count = ops.unstack(ops.sum(gathered(sums[None]), axis=0), 2)
    return total / ops.maximum(count, 1.0)


def action_loss(logits: Tensor, gate: Tensor, moves: Tensor, speaks: Tensor) -> Tensor:
    """Returns the negative log-likelihood of each demonstrated move, and of speaking or not."""
    moving = ops.sparse_categorical_crossentropy(moves, logits, from_logits=True)
    return moving + ops.binary_crossentropy(speaks, gate, from_logits=True)
