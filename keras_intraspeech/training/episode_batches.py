"""Narrated episodes packed into batches of one shape."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_intraspeech.data.batching import SteppedBatches
from keras_intraspeech.tokens import END, PAD, UNKNOWN
from keras_intraspeech.training.episodes import NarratedEpisodes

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


class EpisodeBatches(SteppedBatches):
    """Packs episodes end to end into rows, and adds the frames that the speech losses need.

    An episode longer than a row is cut into parts, each of which starts with an empty memory.
    The arguments are described in `AgentTrainer`.
    """

    def __init__(
        self,
        episodes: NarratedEpisodes,
        batch_size: int,
        unroll_length: int,
        caption_frames: int,
        matching_frames: int,
        word_dropout: float,
        seed: int,
        foresight_frames: int = 0,
        rewording: Rewording | None = None,
    ) -> None:
        self.episodes, self.batch_size = episodes, batch_size
        self.caption_frames, self.matching_frames = caption_frames, matching_frames
        self.word_dropout, self.rewording = word_dropout, rewording
        self.foresight_frames, self.next_spoken = foresight_frames, _next_spoken(episodes)
        self.rows, self.is_first = _pack(episodes.lengths, unroll_length)
        super().__init__(math.ceil(len(self.rows) / batch_size), seed)
        spoken = (episodes.words[:, 0] != END)[self.rows] & (self.rows >= 0)
        # Room for twice the usual number of spoken steps; a batch with more uses a sample.
        self.spoken_frames = 1 + math.ceil(2 * spoken.mean() * batch_size * unroll_length)
        texts = text_starts(episodes.instructions[self.rows]).sum(axis=1)
        self.most_texts = int(np.sort(texts)[-batch_size:].sum())

    def batch(self, step: int) -> dict[str, Any]:
        episodes, rng = self.episodes, np.random.default_rng([self.seed, 2, step])
        picked = self.shuffled(0, len(self.rows), step, self.batch_size)
        rows, even = self.rows[picked], self.spread.rounded_up
        steps, valid = rows.ravel(), rows.ravel() >= 0
        speaks = valid & (episodes.words[steps, 0] != END)
        said = _choose(speaks, even(self.spoken_frames), rng)
        batch = {
            "frames": self._frames(steps).reshape(*rows.shape, *episodes.frames[0].shape),
            "instructions": episodes.instructions[rows],
            "is_first": self.is_first[picked],
            "mask": rows >= 0,
            "moves": episodes.moves[rows],
            "previous_moves": np.where(self.is_first[picked], -1, episodes.previous_moves[rows]),
            "speaks": speaks.reshape(rows.shape),
            "spoken_steps": said,
            "spoken_words": episodes.words[steps[said]],
        }
        if self.foresight_frames:
            will_speak = valid & (self.next_spoken[steps] >= 0)
            batch["will_speak"] = will_speak.reshape(rows.shape)
            batch["coming_steps"] = early = _choose(will_speak, even(self.foresight_frames), rng)
            batch["coming_words"] = episodes.words[self.next_spoken[steps[early]]]
        if self.rewording is not None:
            # Each text is read once, however many steps repeat it.
            starts = text_starts(batch["instructions"])
            texts = self.rewording(batch["instructions"][starts], rng)
            spare = ((0, even(self.most_texts) - starts.sum()), (0, 0))
            batch |= {name: np.pad(rows, spare, "edge") for name, rows in texts.items()}
            batch["text_index"] = np.cumsum(starts, dtype=np.int32).reshape(starts.shape) - 1
        if episodes.captions is None:
            return batch
        if self.caption_frames:
            described = _choose(valid, even(self.caption_frames), rng)
            batch["caption_steps"] = described
            batch["captions"] = episodes.captions[steps[described]]
        if self.matching_frames:
            # Drawn from all the episodes, since a neighbouring frame's caption is often true.
            shown = self.shuffled(1, len(episodes.frames), step, even(self.matching_frames))
            captions = _drop_words(episodes.captions[shown], self.word_dropout, rng)
            batch["matching_frames"] = self._frames(shown)
            batch["matching_captions"] = np.stack([captions, np.roll(captions, -1, 0)], axis=1)
        return batch

    def _frames(self, steps: np.ndarray) -> np.ndarray:
        return np.stack([self.episodes.frames[step] for step in steps])


def _next_spoken(episodes: NarratedEpisodes) -> np.ndarray:
    """Returns for each step the next of its episode at which something is said, or else -1."""
    steps = np.arange(len(episodes.moves))
    spoken = np.where(episodes.words[:, 0] != END, steps, len(steps))
    following = np.minimum.accumulate(spoken[::-1])[::-1]
    ends = np.repeat(np.cumsum(episodes.lengths), episodes.lengths)
    return np.where(following < ends, following, -1)


def _pack(lengths: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns rows of step numbers, padded with -1, and where in them an episode starts."""
    rows: list[list[range]] = []
    rows_by_room: list[list[list[range]]] = [[] for _ in range(width)]
    for end, length in zip(np.cumsum(lengths), lengths, strict=True):
        for start in range(end - length, end, width):
            part = range(start, min(start + width, end))
            room = next((room for room in range(len(part), width) if rows_by_room[room]), width)
            if room == width:
                rows.append(row := [])
            else:
                row = rows_by_room[room].pop()
            row.append(part)
            rows_by_room[room - len(part)].append(row)
    steps = np.full((len(rows), width), -1)
    is_first = np.zeros(steps.shape, bool)
    for index, row in enumerate(rows):
        joined = np.concatenate(row)
        steps[index, : len(joined)] = joined
        is_first[index, : len(joined)] = np.isin(joined, [part.start for part in row])
    return steps, is_first


def _choose(wanted: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns `count` random places, the wanted ones first."""
    return np.argsort(rng.random(len(wanted)) - wanted)[:count].astype(np.int32)


def _drop_words(tokens: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Removes tokens at random and closes the gaps."""
    dropped = (rng.random(tokens.shape) < rate) & (tokens != END)
    order = np.argsort(dropped, axis=1, kind="stable")
    return np.take_along_axis(np.where(dropped, PAD, tokens), order, axis=1)
