"""Reading episodes that have RLDS's field names."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np


class Episode(NamedTuple):
    """The steps of one episode at which the demonstrator acted."""

    images: np.ndarray
    instructions: list[str]
    moves: np.ndarray
    words: list[str]


def read_episodes(episodes: Iterable[Any]) -> Iterator[Episode]:
    """Yields each episode that has an action.

    Args:
        episodes: Each has `"steps"`: a sequence or data set of steps, or one dict of arrays. A
            step has an `"observation"` (`"image"`, `"text"`) and an `"action"` (`"move"` and
            optionally `"text"`, or just the move). As in RLDS, the action of a step marked
            `"is_last"` means nothing.
    """
    if isinstance(episodes, Mapping):
        raise ValueError("Expected a list of episodes, but got one: pass [episode].")
    for index, episode in enumerate(episodes):
        try:
            steps = [step for step in _steps(episode["steps"]) if not step.get("is_last", False)]
            if steps:
                yield _episode(steps)
        except KeyError as error:
            raise ValueError(f"Episode {index} lacks the field {error}.") from error
        except (TypeError, IndexError, AttributeError) as error:
            raise ValueError(f"Episode {index} is not laid out as in RLDS: {error}.") from error


def _steps(steps: Any) -> Iterable[Mapping[str, Any]]:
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
    return Episode(
        np.stack([step["observation"]["image"] for step in steps]),
        [_text(step["observation"]["text"]) for step in steps],
        np.array([int(action["move"]) for action in actions], np.int32),
        [_text(action.get("text", "")) for action in actions],
    )


def _text(value: Any) -> str:
    value = value.numpy() if hasattr(value, "numpy") else value
    return value.decode() if isinstance(value, bytes) else value
