"""Demonstrations made ready for an agent: encoded, narrated, and packed into batches."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_intraspeech.data.batching import SteppedBatches
from keras_intraspeech.data.episodes import Episode, read_episodes
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.tokens import END, PAD

_GROUP_STEPS = 2000


@dataclass(frozen=True)
class NarratedEpisodes:
    """Every step of some episodes, in order. `AgentTrainer.narrate` makes these.

    Attributes:
        frames: Each step's pixels, or its features if the agent's trunk is frozen.
        instructions, words: The tokens that the demonstrator read, and said.
        moves: What it did.
        captions: The tokens of the captioner's sample for the frame, or None.
        lengths: Steps in each episode.
    """

    frames: list[np.ndarray]
    instructions: np.ndarray
    words: np.ndarray
    moves: np.ndarray
    captions: np.ndarray | None
    lengths: np.ndarray


def narrate(
    episodes: Iterable[Any], agent: Agent, captioner: Captioner | None, seed: int
) -> NarratedEpisodes:
    """Reads episodes once, a few at a time, and keeps only what training needs."""
    rng = np.random.default_rng(seed)
    text, num_moves = agent.preprocessor.text, agent.backbone.config["num_moves"]
    frames: list[np.ndarray] = []
    lengths: list[int] = []
    instructions, words, moves, captions = [], [], [], []
    for group in _groups(read_episodes(episodes)):
        images = [image for episode in group for image in episode.images]
        frozen = not agent.backbone.trunk.trainable
        frames.extend(agent.features(images) if frozen else agent.preprocessor.images(images))
        if captioner is not None:
            captions.append(text(captioner.sample(images, rng)))
        for episode in group:
            if not 0 <= episode.moves.min() <= episode.moves.max() < num_moves:
                raise ValueError(
                    f"Episode {len(lengths)} has a move outside the agent's 0 to {num_moves - 1}."
                )
            instructions.append(text(episode.instructions))
            words.append(text(episode.words))
            moves.append(episode.moves)
            lengths.append(len(episode.moves))
    if not lengths:
        raise ValueError("There is no episode with an action to learn from.")
    return NarratedEpisodes(
        frames,
        _trimmed(instructions),
        _trimmed(words),
        np.concatenate(moves),
        _trimmed(captions) if captions else None,
        np.array(lengths),
    )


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
    ) -> None:
        self.episodes, self.batch_size = episodes, batch_size
        self.caption_frames, self.matching_frames = caption_frames, matching_frames
        self.word_dropout = word_dropout
        self.rows, self.is_first = _pack(episodes.lengths, unroll_length)
        super().__init__(math.ceil(len(self.rows) / batch_size), seed)
        spoken = (episodes.words[:, 0] != END)[self.rows] & (self.rows >= 0)
        # Room for twice the usual number of spoken steps; a batch with more uses a sample.
        self.spoken_frames = 1 + math.ceil(2 * spoken.mean() * batch_size * unroll_length)

    def batch(self, step: int) -> dict[str, Any]:
        episodes, rng = self.episodes, np.random.default_rng([self.seed, 2, step])
        picked = self.shuffled(0, len(self.rows), step, self.batch_size)
        rows = self.rows[picked]
        steps, valid = rows.ravel(), rows.ravel() >= 0
        speaks = valid & (episodes.words[steps, 0] != END)
        said = _choose(speaks, self.spoken_frames, rng)
        batch = {
            "frames": self._frames(steps).reshape(*rows.shape, *episodes.frames[0].shape),
            "instructions": episodes.instructions[rows],
            "is_first": self.is_first[picked],
            "mask": rows >= 0,
            "moves": episodes.moves[rows],
            "speaks": speaks.reshape(rows.shape),
            "spoken_steps": said,
            "spoken_words": episodes.words[steps[said]],
        }
        if episodes.captions is None:
            return batch
        if self.caption_frames:
            described = _choose(valid, self.caption_frames, rng)
            batch["caption_steps"] = described
            batch["captions"] = episodes.captions[steps[described]]
        if self.matching_frames:
            # Drawn from all the episodes, since a neighbouring frame's caption is often true.
            shown = self.shuffled(1, len(episodes.frames), step, self.matching_frames)
            captions = _drop_words(episodes.captions[shown], self.word_dropout, rng)
            batch["matching_frames"] = self._frames(shown)
            batch["matching_captions"] = np.stack([captions, np.roll(captions, -1, 0)], axis=1)
        return batch

    def _frames(self, steps: np.ndarray) -> np.ndarray:
        return np.stack([self.episodes.frames[step] for step in steps])


def _groups(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    group: list[Episode] = []
    steps = 0
    for episode in episodes:
        group.append(episode)
        steps += len(episode.moves)
        if steps >= _GROUP_STEPS:
            yield group
            group, steps = [], 0
    if group:
        yield group


def _trimmed(parts: list[np.ndarray]) -> np.ndarray:
    """Joins rows of tokens, without the columns that only pad."""
    tokens = np.concatenate(parts)
    return tokens[:, : (tokens == END).argmax(axis=1).max() + 1]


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
