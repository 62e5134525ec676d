"""Reading episodes that have RLDS's field names."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.data.streams import is_endless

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


def read_episodes(episodes: Iterable[Any]) -> Iterator[Episode]:
    """Yields each episode that has an action, and that RLDS does not mark as `"invalid"`.

    Args:
        episodes: Each has `"steps"`: a sequence or data set of steps, or one dict of arrays. A
            step has an `"observation"` (`"image"`, `"text"`) and an `"action"` (`"move"` and
            optionally `"text"`, or just the move). As in RLDS, the action of a step marked
            `"is_last"` means nothing, nor does any padding after it. A step may add
            `"made_move"`, if the action is only a label and another move was made; and
            `"features"`, from the agent's own `features`.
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
            if steps:
                yield _episode(steps)
        except KeyError as error:
            raise ValueError(f"Episode {index} lacks the field {error}.") from error
        except (TypeError, IndexError, AttributeError, ValueError) as error:
            raise ValueError(f"Episode {index} is not laid out as in RLDS: {error}.") from error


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
