"""Which tokens can name a shape."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from keras_intraspeech.data.tokenizer import Tokenizer

COLOR_WORDS = frozenset(
    "red orange yellow green cyan blue purple pink brown white gray grey black".split()
)
STOP_WORDS = COLOR_WORDS | frozenset(
    """
    a an the this that these those some any its his her their my your i me you we he she it they
    am is are was were be been has have had can could do does and or but while as there here
    of to in on at by for from with into onto up down over under near next beside close front
    behind see sees look looks looking holding carrying picked room picture photo image
    """.split()
)
"""English words that name no shape. A `Tokenizer` can be given a list of its own.

Colours are among them: they are soon learned from whole sentences, and with few captions they let
a trunk memorise its pictures.
"""


def content_tokens(tokenizer: "Tokenizer") -> NDArray[np.int32]:
    """Returns the ids of the pieces that are words and not stop words, or else of every piece."""
    ids = np.arange(tokenizer.vocabulary_size, dtype=np.int32)
    stops = STOP_WORDS if tokenizer.stop_words is None else set(tokenizer.stop_words)
    kept = [
        piece.isalpha() and piece not in stops and (len(piece) > 1 or not piece.isascii())
        for piece in tokenizer.decode(ids[:, None])
    ]
    return ids[kept] if any(kept) else ids


def named_tokens(tokenizer: "Tokenizer", captions: NDArray[np.int32]) -> list[int]:
    """Returns the content tokens that at least one in 5,000 of some tokenised captions holds."""
    counts = np.bincount(captions.ravel(), minlength=tokenizer.vocabulary_size)
    return [int(word) for word in content_tokens(tokenizer) if 5000 * counts[word] >= len(captions)]
