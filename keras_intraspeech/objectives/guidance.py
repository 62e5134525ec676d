"""Teaching a decoder what its naming heads have seen, which is ours and not the paper's."""

from keras import ops

from keras_intraspeech.objectives import Tensor
from keras_intraspeech.objectives.likelihood import written_mask
from keras_intraspeech.tokens import START

DECODER_POWER, PRIOR_POWER, HEAD_POWER = 0.5, 2.0, 3.0
"""The guide is the product of the teacher's decoder, the prior and the heads, to these powers.

The teacher follows the student, so without the prior the heads would in time overrule the grammar.
"""

LEAST_PRIOR = 0.005
"""The word before a noun is guided only where the prior gives the heads' choice this chance.

Otherwise one sample that drops a word, as in "i see ball", teaches "i red ball" to all.
"""


def guidance_loss(
    logits: Tensor,
    teacher_logits: Tensor,
    prior_logits: Tensor,
    tokens: Tensor,
    words: Tensor,
    patch_logits: Tensor,
    modifier_logits: Tensor,
) -> Tensor:
    """Returns each sampled caption's cross-entropy against the guide, at two kinds of place.

    At each noun, the choice is among `words`, and the heads favour those that they see where the
    word before it fits. Just before the first noun, the choice is among the other tokens, and the
    heads favour those that fit the thing of which they are surest, if their favourite has
    `LEAST_PRIOR` there. A reward says only which of a few samples was better, and this says what
    would have been best. It leaves the wording alone.

    Args:
        logits, teacher_logits, prior_logits: The decoders', `[B * K, L, V]`.
        tokens: K captions for each image, `[B * K, L]`.
        words: The tokens that can be nouns, `[W]`.
        patch_logits: The teacher's log-odds that each patch is named by each of them, `[B, P, W]`.
        modifier_logits: Its logits of the word before that name, `[B, P, V]`.
    """
    size, length = logits.shape[-1], tokens.shape[1]
    wording = DECODER_POWER * teacher_logits + PRIOR_POWER * prior_logits
    odds = ops.exp(ops.cast(patch_logits, "float32"))
    modifiers = ops.softmax(ops.cast(modifier_logits, "float32"))
    count = ops.shape(odds)[0]
    previous = ops.pad(tokens[:, :-1], ((0, 0), (1, 0)), constant_values=START)
    said = ops.one_hot(ops.reshape(previous, (count, -1)), size)
    fits = ops.matmul(said, ops.swapaxes(modifiers, 1, 2))
    noun_odds = ops.reshape(ops.matmul(fits, odds), (-1, length, len(words)))
    among_words = ops.take(logits, words, axis=-1), ops.take(wording, words, axis=-1)
    nouns = _cross_entropy(*among_words, noun_odds)

    is_noun = ops.cast(ops.any(ops.equal(tokens[..., None], words), axis=-1), "float32")
    is_noun *= written_mask(tokens)
    is_first = is_noun * ops.cast(ops.equal(ops.cumsum(is_noun, axis=1), 1), "float32")
    leads = ops.pad(is_first[:, 1:], ((0, 0), (0, 1)))[:, None]
    barred = -1e4 * ops.cast(ops.any(ops.equal(ops.arange(size)[:, None], words), -1), "float32")
    ours, theirs, expected = (
        ops.reshape(ops.matmul(leads, x), (count, -1, size))
        for x in (logits, wording, prior_logits)
    )
    modifier_odds = ops.matmul(ops.max(odds, axis=-1)[:, None], modifiers)
    choice = ops.one_hot(ops.argmax(modifier_odds, axis=-1), size)
    belongs = ops.cast(ops.sum(choice * ops.softmax(expected), axis=-1) > LEAST_PRIOR, "float32")
    leading = belongs * _cross_entropy(ours + barred, theirs + barred, modifier_odds)
    leading = ops.reshape(leading, (-1,)) * ops.sum(leads, axis=(1, 2))
    return ops.sum(nouns * is_noun, axis=1) + leading


def _cross_entropy(logits: Tensor, wording: Tensor, odds: Tensor) -> Tensor:
    guide = ops.softmax(wording + HEAD_POWER * ops.log(odds + 1e-9))
    return -ops.sum(ops.stop_gradient(guide) * ops.log_softmax(logits), axis=-1)
