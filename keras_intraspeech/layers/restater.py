"""A small transformer that says an order again, as a list of short steps."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Linear, Tensor, add_table
from keras_intraspeech.layers.text import TextDecoder, WordEmbedding
from keras_intraspeech.layers.transformer import Transformer
from keras_intraspeech.tokens import END, PAD, UNKNOWN

HEARD_LENGTH, SAID_LENGTH = 64, 32
_BLANKS = 16
_FIRST_WORD = UNKNOWN + 1 + _BLANKS


class Restater(keras.Layer):
    """Reads words, and writes words.

    A word that is not among its own becomes one of a few numbered blanks, which it copies. So the
    names of all toys read alike, and so does a new one. It is told which words are names.

    Args:
        word_count: Of those that it knows by heart.
        hidden_dim, num_layers: The sizes of its encoder and of its decoder.
    """

    def __init__(
        self, word_count: int, hidden_dim: int = 96, num_layers: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        embedding = WordEmbedding(_FIRST_WORD + word_count, HEARD_LENGTH, hidden_dim, dtype=policy)
        self.naming = add_table(self, "naming_words", 1, hidden_dim, 0.5)
        self.context = Linear(3 * hidden_dim, hidden_dim, dtype=policy)
        self.encoder = Transformer(num_layers, hidden_dim, 4, 2 * hidden_dim, dtype=policy)
        self.decoder = TextDecoder(embedding, num_layers, 4, 2 * hidden_dim, True, dtype=policy)
        self.built = True

    def logits(self, heard: Tensor, is_name: Tensor, said: Tensor) -> Tensor:
        """Predicts each token of `said` `[B, SAID_LENGTH]` from those before it."""
        return self.decoder.logits(said, self._read(heard, is_name))

    def write(self, heard: Tensor, is_name: Tensor) -> Tensor:
        """Maps tokens and flags, each `[B, HEARD_LENGTH]`, to the likeliest tokens."""
        return self.decoder.write(heard.shape[0], SAID_LENGTH, self._read(heard, is_name))

    def _read(self, heard: Tensor, is_name: Tensor) -> Tensor:
        x, written = self.decoder.embedding.embed(heard), ops.not_equal(heard, PAD)
        naming = ops.cast(self.naming * x.shape[2] ** 0.5, x.dtype)
        x += ops.cast(is_name, x.dtype)[..., None] * naming
        around = ops.pad(x, ((0, 0), (1, 1), (0, 0)))
        x += self.context(ops.concatenate([around[:, :-2], x, around[:, 2:]], axis=-1))
        x = self.encoder.transform(x, written[:, None, None], None)
        return x * ops.cast(written, x.dtype)[..., None]


class Numbering:
    """Turns words into a `Restater`'s tokens, and back."""

    def __init__(self, words: Sequence[str]) -> None:
        self.own = {word: token for token, word in enumerate(words, _FIRST_WORD)}

    def blanks(
        self, heard: Sequence[str], rng: np.random.Generator | None = None
    ) -> dict[str, int]:
        """Gives a token to each strange word of a text: in turn, or at random for training."""
        tokens = UNKNOWN + 1 + (rng.permutation(_BLANKS) if rng else np.arange(_BLANKS))
        strange = [word for word in dict.fromkeys(heard) if word not in self.own]
        return dict(zip(strange, tokens.tolist(), strict=False))

    def encode(self, words: Sequence[str], blanks: dict[str, int], length: int) -> list[int]:
        """Returns `length` tokens, of which one ends the text."""
        tokens = [self.own.get(word) or blanks.get(word, UNKNOWN) for word in words]
        return [*tokens, END] + [PAD] * (length - len(words) - 1)

    def decode(self, tokens: Sequence[int], blanks: dict[str, int]) -> list[str] | None:
        """Returns the words before the end, or None if a token stands for no word of the text."""
        words = {token: word for word, token in (self.own | blanks).items()}
        said = [words.get(token, "") for token in takewhile(lambda token: token != END, tokens)]
        return said if all(said) and END in tokens else None


def flags(words: Sequence[str], names: Collection[str]) -> list[bool]:
    """Says which of a `Restater`'s tokens are names."""
    return [word in names for word in words] + [False] * (HEARD_LENGTH - len(words))
