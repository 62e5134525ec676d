"""Changes to a grounded agent's training instructions, which teach it what does not matter."""

from collections.abc import Sequence

import numpy as np

from keras_intraspeech.tokens import END, PAD, UNKNOWN

_EXTRA_TOKENS = 9
_FILLER_CHANCE, _STRAY_CHANCE, _LOSS_CHANCE, _HOMONYM_CHANCE = 0.3, 0.25, 0.15, 0.05
_COMMON = 0.025
"""No thing is called by a word that makes up this much of the instructions, as "the" does."""
_MAP_SHIFT = 0.6


def text_starts(instructions: np.ndarray) -> np.ndarray:
    """Marks each step of `[..., T, L]` whose text is not that of the step before."""
    starts = np.ones(instructions.shape[:-1], bool)
    starts[..., 1:] = (instructions[..., 1:, :] != instructions[..., :-1, :]).any(axis=-1)
    return starts


class Rewording:
    """Hides the names in instructions from the reader, and scatters other tokens among them.

    Fillers are tokens that no instruction uses, such as the letters that spell an unknown word.
    Strays are words of other instructions, so that no incidental word can decide the task. A name
    is now and then heard as another word, so that a new thing may be called "house" or "can".

    Args:
        instructions: All those of the training set, `[N, L]`.
        names: The tokens that speech has grounded.
        vocabulary_size: The number of tokens.
    """

    def __init__(
        self,
        instructions: np.ndarray,
        names: Sequence[int],
        vocabulary_size: int,
    ) -> None:
        self.names, self.width = np.array(names, int), instructions.shape[1] + _EXTRA_TOKENS
        counts = np.bincount(
            instructions[text_starts(instructions)].ravel(), minlength=vocabulary_size
        )
        ordinary = np.setdiff1d(np.arange(UNKNOWN + 1, vocabulary_size), self.names)
        self.fillers, self.strays = ordinary[counts[ordinary] == 0], ordinary[counts[ordinary] > 0]
        self.stray_chances = counts[self.strays] / max(counts[self.strays].sum(), 1)
        self.homonyms = self.strays[self.stray_chances < _COMMON]

    def __call__(self, texts: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Returns `"texts"`, as speech gets them; `"heard_texts"`; `"is_name"` and `"map_shifts"`.

        A shift is added to the log-odds of a text's maps, since words differ in how sure they are.
        """
        changed = np.full((len(texts), self.width), PAD, np.int32)
        for row, text in zip(changed, texts, strict=True):
            tokens = [*self._reworded(text[: (text == END).argmax()].tolist(), rng), END]
            row[: len(tokens)] = tokens
        hidden = np.full(changed.shape, UNKNOWN, np.int32)
        if len(self.homonyms):
            swapped = rng.random(changed.shape) < _HOMONYM_CHANCE
            hidden[swapped] = rng.choice(self.homonyms, np.count_nonzero(swapped))
        is_name = np.isin(changed, self.names)
        return {
            "texts": changed,
            "heard_texts": np.where(is_name, hidden, changed),
            "is_name": is_name,
            "map_shifts": rng.normal(0, _MAP_SHIFT, (len(texts), 1)).astype(np.float32),
        }

    def _reworded(self, tokens: list[int], rng: np.random.Generator) -> list[int]:
        if len(tokens) > 4 and rng.random() < _LOSS_CHANCE:
            place = rng.integers(len(tokens))
            if tokens[place] not in self.names:
                del tokens[place]
        if len(self.strays) and rng.random() < _STRAY_CHANCE:
            stray = rng.choice(self.strays, p=self.stray_chances)
            tokens.insert(rng.integers(len(tokens) + 1), stray)
        if len(self.fillers) and rng.random() < _FILLER_CHANCE:
            place = rng.integers(len(tokens) + 1)
            count = 1 if rng.random() < 0.4 else rng.integers(2, _EXTRA_TOKENS)
            tokens[place:place] = rng.choice(self.fillers, count)
        return tokens
