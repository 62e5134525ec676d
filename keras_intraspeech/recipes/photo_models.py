"""The captioner with which training on a user's captions starts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_intraspeech.data.text import words_of
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.data.towers import Tower
from keras_intraspeech.models import Captioner
from keras_intraspeech.models.growing import with_words
from keras_intraspeech.presets.hub import HUB, split_address
from keras_intraspeech.recipes.photo_settings import RESNET, PhotoSettings

MOST_TOKENS = 64
_MANY_CAPTIONS = 1000
_LONGEST_WORD = 30


def tower_of(settings: PhotoSettings) -> Tower | None:
    """Returns the tower that the settings name, if they name one."""
    if settings.tower == RESNET:
        return None
    repository, revision = split_address(settings.tower)
    return Tower(HUB + repository, revision, settings.tower_side, settings.tower_grid)


def new_captioner(
    captions: Sequence[str], settings: PhotoSettings, dtype: str = "float32"
) -> Captioner:
    """Returns an untrained captioner whose tokens and length suit the captions."""
    tokenizer = Tokenizer.train(captions, settings.vocabulary_size)
    sizes: dict[str, Any] = dict(
        sequence_length=_length(tokenizer, captions),
        num_layers=settings.num_layers,
        hidden_dim=settings.hidden_dim,
        num_heads=4,
        intermediate_dim=2 * settings.hidden_dim,
    )
    captioner = Captioner.from_tokenizer(tokenizer, tower_of(settings), **sizes, dtype=dtype)
    captioner.default_sampler = "beam"
    return captioner


def grown_captioner(start: Captioner, captions: Sequence[str], most: int) -> Captioner:
    """Returns a copy of `start` with tokens for up to `most` words and letters that it lacks."""
    tokenizer = start.preprocessor.tokenizer
    said = [words_of(caption) for caption in captions]
    words = Counter(word for caption in said for word in caption if len(word) <= _LONGEST_WORD)
    # Scripts without spaces have few repeated "words", and each letter would take three bytes.
    letters = Counter(c for caption in said for word in caption for c in word if not c.isascii())
    new = [word for word, count in words.most_common() if count > 1 and tokenizer.count(word) > 1]
    new, spelling = new[:most], [letter for letter, _ in letters.most_common(most)]
    length = _length(tokenizer.with_words(new, spelling), captions)
    grown = with_words(start, new, spelling, max(length, start.preprocessor.sequence_length))
    grown.backbone.forget_names(
        np.arange(tokenizer.vocabulary_size, grown.preprocessor.tokenizer.vocabulary_size)
    )
    grown.default_sampler = start.default_sampler
    return grown


def _length(tokenizer: Tokenizer, captions: Sequence[str]) -> int:
    """Each step costs as much as the longest caption, so a large set's longest 1% are cut."""
    share = 0.99 if len(captions) > _MANY_CAPTIONS else 1
    longest = np.quantile([tokenizer.count(text) for text in captions], share, method="higher")
    return min(int(longest) + 1, MOST_TOKENS)
