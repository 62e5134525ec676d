"""Demonstrations with RLDS's field names, made ready for an agent: encoded and narrated."""

import math
import tempfile
import threading
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, takewhile
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np

from keras_intraspeech.data.streams import is_endless
from keras_intraspeech.files import replacing
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.models.agent.monologue import IS, Monologue
from keras_intraspeech.tokens import END

_STEPS_AT_ONCE = 256


class Episode(NamedTuple):
    """The steps of one episode at which the demonstrator acted.

    `previous_moves` are those made just before each step, with -1 at the first.
    """

    images: np.ndarray
    instructions: list[str]
    moves: np.ndarray
    words: list[str]
    previous_moves: np.ndarray
    features: np.ndarray | None


def read_episodes(episodes: Iterable[Any], num_moves: float = math.inf) -> Iterator[Episode]:
    """Yields each episode that has an action, and that RLDS does not mark as `"invalid"`.

    Args:
        episodes: Each has `"steps"`: a sequence or data set of steps, or one dict of arrays. A
            step has an `"observation"` (`"image"`, `"text"`) and an `"action"` (`"move"` and
            optionally `"text"`, or just the move). As in RLDS, the action of a step marked
            `"is_last"` means nothing, nor does any padding after it. A step may add
            `"made_move"`, if the action is only a label and another move was made; and
            `"features"`, from the agent's own `features`.
        num_moves: How many moves the agent has.
    """
    if isinstance(episodes, Mapping):
        if "steps" in episodes:
            raise ValueError("Expected a list of episodes, but got one: pass [episode].")
        raise ValueError(f"Expected episodes, but got a dict. Choose one of {list(episodes)}.")
    if is_endless(episodes):
        raise ValueError("These episodes never end. Leave out repeat(), and set epochs instead.")
    for index, episode in enumerate(episodes):
        try:
            if episode.get("invalid"):
                continue
            steps = list(takewhile(lambda step: not step.get("is_last"), _steps(episode["steps"])))
            if not steps:
                continue
            read = _episode(steps)
        except KeyError as error:
            raise ValueError(f"Episode {index} lacks the field {error}.") from error
        except (TypeError, IndexError, AttributeError, ValueError) as error:
            raise ValueError(f"Episode {index} is not laid out as in RLDS: {error}.") from error
        if not 0 <= read.moves.min() <= read.moves.max() < num_moves:
            raise ValueError(
                f"Episode {index} has a move outside the agent's 0 to {num_moves - 1}."
            )
        yield read


def _steps(steps: Any) -> Iterable[Mapping[str, Any]]:
    if hasattr(steps, "as_numpy_iterator"):
        # A tf.data.Dataset takes as long to hand over one step as many.
        parts = steps.batch(_STEPS_AT_ONCE).as_numpy_iterator()
        return (step for part in parts for step in _steps(part))
    if not isinstance(steps, Mapping):
        return steps
    return (_at(steps, index) for index in range(len(steps["observation"]["image"])))


def _at(columns: Any, index: int) -> Any:
    if isinstance(columns, Mapping):
        return {name: _at(column, index) for name, column in columns.items()}
    return columns[index]


def _episode(steps: list[Mapping[str, Any]]) -> Episode:
    actions = [step["action"] for step in steps]
    actions = [action if isinstance(action, Mapping) else {"move": action} for action in actions]
    moves = [_move(action["move"]) for action in actions]
    made = [_move(step.get("made_move", move)) for step, move in zip(steps, moves, strict=True)]
    return Episode(
        np.stack([step["observation"]["image"] for step in steps]),
        [_text(step["observation"]["text"]) for step in steps],
        np.array(moves, np.int32),
        [_text(action.get("text", "")) for action in actions],
        np.array([-1, *made[:-1]], np.int32),
        np.stack([step["features"] for step in steps]) if "features" in steps[0] else None,
    )


def _move(value: Any) -> int:
    move = np.asarray(value)
    if move.size != 1 or move.dtype.kind not in "iuf" or move.item() % 1:
        raise ValueError(f"a move must be one whole number, not {value!r}")
    return int(move.item())


def _text(value: Any) -> str:
    text = np.asarray(value).item() if hasattr(value, "__array__") else value
    if not isinstance(text, str | bytes):
        raise ValueError(f"a text must be a string, not {value!r}")
    return text.decode() if isinstance(text, bytes) else text


MEMORY_LIMIT = 256 * 2**20
"""Bytes of frames, past which they move to a file in the system's temporary folder (`TMPDIR`)."""


class SpooledFrames(Sequence[np.ndarray]):
    """Arrays of one shape, to which more can be added. Their file goes when they do."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_LIMIT)
        weakref.finalize(self, self._file.close)
        self._lock, self._count = threading.Lock(), 0

    def extend(self, frames: np.ndarray) -> None:
        """Adds `[N, ...]` at the end."""
        if not self._count:
            self._like = frames[0].copy()
        if (frames.shape[1:], frames.dtype) != (self._like.shape, self._like.dtype):
            raise ValueError(
                f"Frames or features of {frames.dtype} {frames.shape[1:]} follow those of "
                f"{self._like.dtype} {self._like.shape}. They must all be alike."
            )
        with self._lock:
            self._file.seek(self._count * self._like.nbytes)
            self._file.write(frames.tobytes())
            self._count += len(frames)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        place, frame = range(self._count)[index], np.empty_like(self._like)
        with self._lock:
            self._file.seek(place * frame.nbytes)
            self._file.readinto(frame.data)
        return frame


class JoinedFrames(Sequence[np.ndarray]):
    """Several sets of frames as one, without a copy."""

    def __init__(self, parts: Iterable[Any]) -> None:
        self._parts = list(parts)
        self._starts = [0, *accumulate(map(len, self._parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        part = bisect_right(self._starts, place) - 1
        return self._parts[part][place - self._starts[part]]


_GROUP_STEPS = 2000


@dataclass(frozen=True)
class NarratedEpisodes:
    """Every step of some episodes, in order. `AgentTrainer.narrate` makes these.

    Attributes:
        frames: Each step's pixels, or its features if the agent's trunk is frozen.
        instructions, words: The tokens that the demonstrator read, and said.
        moves: What it did, or would have done.
        previous_moves: The move made before each step, or -1.
        captions: The tokens of the captioner's sample for the frame, or None.
        lengths: Steps in each episode.
    """

    frames: Sequence[np.ndarray]
    instructions: np.ndarray
    words: np.ndarray
    moves: np.ndarray
    previous_moves: np.ndarray
    captions: np.ndarray | None
    lengths: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Returns several sets as one, without copying their frames."""
        captions = [part.captions for part in parts if part.captions is not None]
        return cls(
            JoinedFrames(part.frames for part in parts),
            _trimmed([part.instructions for part in parts]),
            _trimmed([part.words for part in parts]),
            np.concatenate([part.moves for part in parts]),
            np.concatenate([part.previous_moves for part in parts]),
            _trimmed(captions) if len(captions) == len(parts) else None,
            np.concatenate([part.lengths for part in parts]),
        )

    def save(self, path: Path) -> None:
        """Writes one file, atomically. It is a cache, and no format to keep."""
        arrays = {name: value for name, value in vars(self).items() if value is not None}
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads what `save` wrote."""
        try:
            with np.load(path) as file:
                arrays: dict[str, Any] = {"captions": None, **file}
            return cls(**arrays)
        # Which error zipfile and NumPy raise depends on the byte that was hit.
        except Exception as error:
            raise ValueError(f"{path} is damaged. Delete it, and it is made again.") from error


def narrate(
    episodes: Iterable[Any], agent: Agent, captioner: Captioner | None, seed: int
) -> NarratedEpisodes:
    """Reads episodes once, a few at a time, and keeps only what training needs."""
    rng = np.random.default_rng(seed)
    text, num_moves = agent.preprocessor.text, agent.backbone.config["num_moves"]
    frames, parts = SpooledFrames(), list[NarratedEpisodes]()
    read = read_episodes(episodes, num_moves)
    for group in _groups(_in_steps(read, agent) if agent.is_stepwise else read):
        images = [image for episode in group for image in episode.images]
        ready = [episode.features for episode in group if episode.features is not None]
        if agent.backbone.trunk.trainable and not agent.is_stepwise:
            frames.extend(agent.preprocessor.images(images))
        elif len(ready) == len(group):
            frames.extend(np.concatenate(ready))
        else:
            frames.extend(agent.features(images))
        # A sample may have no end, or bytes that take more tokens once they have been read.
        said = None if captioner is None else text(captioner.sample(images, rng), truncate=True)
        part = NarratedEpisodes(
            (),
            _trimmed([text(episode.instructions) for episode in group]),
            _trimmed([text(episode.words) for episode in group]),
            np.concatenate([episode.moves for episode in group]),
            np.concatenate([episode.previous_moves for episode in group]),
            None if said is None else _trimmed([said]),
            np.array([len(episode.moves) for episode in group]),
        )
        parts.append(part)
    if not parts:
        raise ValueError("There is no episode with an action to learn from.")
    return replace(NarratedEpisodes.join(parts), frames=frames)


def _in_steps(episodes: Iterable[Episode], agent: Agent) -> Iterator[Episode]:
    """Lets a stepwise agent watch each episode, and cuts it where it takes a step to be done."""
    for episode in episodes:
        if episode.features is not None:
            yield episode
            continue
        mind, state, steps, frames = Monologue(agent), agent.initial_state(1), list[str](), []
        images, made = agent.preprocessor.images(episode.images), [*episode.previous_moves[1:], 0]
        for image, text, move in zip(images, episode.instructions, made, strict=True):
            (action,), tried, state = mind.act(image[None], [text], state)
            if not (steps or action["step"]):
                raise ValueError(f"Of {text!r}, this agent says: {action['text'] or 'nothing'}.")
            steps.append(action["step"].partition(f" {IS} ")[0] or steps[-1])
            frames.append(tried.frames[0])
            state = agent.backbone.after_moves(state, [move])
        whole = episode._replace(instructions=steps, features=np.stack(frames))
        starts = [0, *(i for i in range(1, len(steps)) if steps[i] != steps[i - 1]), len(steps)]
        for start, stop in pairwise(starts):
            yield Episode(*(column[start:stop] for column in cast(Any, whole)))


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
    width = max(part.shape[1] for part in parts)
    tokens = np.concatenate([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])
    return tokens[:, : (tokens == END).argmax(axis=1).max() + 1].copy()
