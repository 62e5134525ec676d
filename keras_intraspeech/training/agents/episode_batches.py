"""Narrated episodes packed into batches of one shape."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from keras_intraspeech.data.batching import (
    Batch,
    SteppedBatches,
    checked_weights,
    checksum,
    split_place,
)
from keras_intraspeech.tokens import END, PAD, UNKNOWN
from keras_intraspeech.training.agents.episodes import NarratedEpisodes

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

    def __call__(self, texts: np.ndarray, rng: np.random.Generator | None) -> dict[str, np.ndarray]:
        """Returns `"texts"`, as speech gets them; `"heard_texts"`; `"is_name"` and `"map_shifts"`.

        A shift is added to the log-odds of a text's maps, since words differ in how sure they are.
        Without `rng` it only hides the names.
        """
        changed = np.full((len(texts), self.width), PAD, np.int32)
        for row, text in zip(changed, texts, strict=True):
            tokens = text[: (text == END).argmax()].tolist()
            tokens = [*(self._reworded(tokens, rng) if rng else tokens), END]
            row[: len(tokens)] = tokens
        hidden, shifts = np.full(changed.shape, UNKNOWN, np.int32), np.zeros((len(texts), 1), "f")
        if rng and len(self.homonyms):
            swapped = rng.random(changed.shape) < _HOMONYM_CHANCE
            hidden[swapped] = rng.choice(self.homonyms, np.count_nonzero(swapped))
        if rng:
            shifts[:] = rng.normal(0, _MAP_SHIFT, shifts.shape)
        is_name = np.isin(changed, self.names)
        return {
            "texts": changed,
            "heard_texts": np.where(is_name, hidden, changed),
            "is_name": is_name,
            "map_shifts": shifts,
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
    `weights` has one number for each episode, and the other arguments are `AgentTrainer`'s.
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
        weights: Any = None,
    ) -> None:
        super().__init__(1, seed)
        self.episodes, self.batch_size, self.unroll_length = episodes, batch_size, unroll_length
        self.caption_frames, self.matching_frames = caption_frames, matching_frames
        self.word_dropout, self.rewording = word_dropout, rewording
        self.foresight_frames, self.next_spoken = foresight_frames, _next_spoken(episodes)
        count = len(episodes.lengths)
        weights = checked_weights(np.ones(count) if weights is None else weights)
        if len(weights) != count:
            raise ValueError(
                f"There are {count} episodes to learn from but {len(weights)} weights."
            )
        self.weights = np.repeat(weights, episodes.lengths)
        self._use(0, count)

    def batch(self, step: int) -> Batch:
        rng, even = np.random.default_rng([self.seed, 2, step]), self.spread.rounded_up
        picked = self.shuffled(0, len(self.rows), step, self.batch_size)
        sizes = self.spoken_frames, self.foresight_frames, self.caption_frames
        batch = self._packed(self.rows[picked], self.is_first[picked], [*map(even, sizes)], rng)
        if self.episodes.captions is not None and self.matching_frames:
            # Drawn from all the episodes, since a neighbouring frame's caption is often true.
            shown = self.steps[self.shuffled(1, len(self.steps), step, even(self.matching_frames))]
            captions = _drop_words(self.episodes.captions[shown], self.word_dropout, rng)
            batch |= self._matching(shown, captions, np.roll(captions, -1, 0), self.weights[shown])
        return batch

    def in_order(self) -> Iterator[tuple[Batch, int]]:
        size = self.spread.rounded_up(min(self.batch_size, len(self.rows)))
        spare, width = ((0, -len(self.rows) % size), (0, 0)), size * self.unroll_length
        rows, is_first = np.pad(self.rows, spare, constant_values=-1), np.pad(self.is_first, spare)
        most_spoken = self._speaks(rows).reshape(-1, width).sum(axis=1).max()
        sizes = [self.spread.rounded_up(max(most_spoken, 1)), width, width]
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            batch = self._packed(rows[part], is_first[part], sizes, None)
            steps, valid = rows[part].ravel(), batch["mask"].ravel()
            if (captions := self.episodes.captions) is not None and self.matching_frames:
                others = self.steps[(steps + len(self.steps) // 2) % len(self.steps)]
                weights = self.weights[steps] * valid / np.float32(valid.mean())
                batch |= self._matching(steps, captions[steps], captions[others], weights)
            yield batch, int(valid.sum())

    def split(self, share: float) -> tuple[Self, Self]:
        count = len(self.episodes.lengths)
        edge = split_place(count, share)
        return self.but()._use(0, edge), self.but()._use(edge, count)

    def checksums(self) -> list[int]:
        # Not the frames, since their features are rounded otherwise on another machine.
        episodes = self.episodes
        parts = episodes.lengths, episodes.moves, episodes.instructions, episodes.words
        return [checksum([parts, [self.weights]])]

    def _use(self, first: int, stop: int) -> Self:
        """Packs these episodes, and leaves out the others."""
        episodes, lengths = self.episodes, self.episodes.lengths
        self.steps = np.arange(lengths[:first].sum(), lengths[:stop].sum())
        rows, self.is_first = _pack(lengths[first:stop], self.unroll_length)
        self.rows = np.where(rows < 0, -1, rows + self.steps[0])
        self.steps_per_epoch = math.ceil(len(rows) / self.batch_size)
        # Room for twice the usual number of spoken steps; a batch with more uses a sample.
        usual = self._speaks(self.rows).mean() * self.batch_size
        self.spoken_frames = 1 + math.ceil(2 * usual * self.unroll_length)
        texts = text_starts(episodes.instructions[self.rows]).sum(axis=1)
        self.most_texts = int(np.sort(texts)[-self.batch_size :].sum())
        return self

    def _speaks(self, rows: np.ndarray) -> np.ndarray:
        return (rows >= 0) & (self.episodes.words[rows, 0] != END)

    def _packed(self, rows: np.ndarray, is_first: np.ndarray, sizes: list[int], rng: Any) -> Batch:
        """`sizes` are the numbers of steps at which words, foresight and captions are learned."""
        episodes, steps, speaks = self.episodes, rows.ravel(), self._speaks(rows)
        said = _choose(speaks.ravel(), sizes[0], rng)
        batch = {
            "frames": self._frames(steps).reshape(*rows.shape, *episodes.frames[0].shape),
            "instructions": episodes.instructions[rows],
            "is_first": is_first,
            "mask": rows >= 0,
            "weights": self.weights[rows],
            "moves": episodes.moves[rows],
            "previous_moves": np.where(is_first, -1, episodes.previous_moves[rows]),
            "speaks": speaks,
            "spoken_steps": said,
            "spoken_words": episodes.words[steps[said]],
        }
        if self.foresight_frames:
            batch["will_speak"] = will_speak = (rows >= 0) & (self.next_spoken[rows] >= 0)
            batch["coming_steps"] = early = _choose(will_speak.ravel(), sizes[1], rng)
            batch["coming_words"] = episodes.words[self.next_spoken[steps[early]]]
        if self.rewording is not None:
            # Each text is read once, however many steps repeat it.
            starts = text_starts(batch["instructions"])
            texts = self.rewording(batch["instructions"][starts], rng)
            room = self.spread.rounded_up(max(self.most_texts, starts.sum()))
            spare = ((0, room - starts.sum()), (0, 0))
            batch |= {name: np.pad(rows, spare, "edge") for name, rows in texts.items()}
            batch["text_index"] = np.cumsum(starts, dtype=np.int32).reshape(starts.shape) - 1
        if episodes.captions is not None and self.caption_frames:
            batch["caption_steps"] = described = _choose(steps >= 0, sizes[2], rng)
            batch["captions"] = episodes.captions[steps[described]]
        return batch

    def _matching(self, steps: Any, own: Any, others: Any, weights: Any) -> Batch:
        captions, frames = np.stack([own, others], axis=1), self._frames(steps)
        return dict(matching_frames=frames, matching_captions=captions, matching_weights=weights)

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


def _choose(wanted: np.ndarray, count: int, rng: np.random.Generator | None) -> np.ndarray:
    """Returns `count` places, the wanted ones first, and at random if there is an `rng`."""
    return np.argsort((rng.random(len(wanted)) if rng else 0.0) - wanted)[:count].astype(np.int32)


def _drop_words(tokens: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Removes tokens at random and closes the gaps."""
    dropped = (rng.random(tokens.shape) < rate) & (tokens != END)
    order = np.argsort(dropped, axis=1, kind="stable")
    return np.take_along_axis(np.where(dropped, PAD, tokens), order, axis=1)
