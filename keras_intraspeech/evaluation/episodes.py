"""How episodes ended, and whether they succeeded."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.evaluation.intervals import Share

_ASK_FOR_VERDICT = 'Have the last step of each episode set info["success"] to True or False.'


class Ending(NamedTuple):
    """The last step of an episode, and the rewards of all its steps."""

    action: Any
    observation: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    rewards: list[float]


class Outcome(NamedTuple):
    """How one episode ended. `info` is the environment's last."""

    seed: int
    success: bool
    steps: int
    info: dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """The outcomes of an agent's episodes."""

    episodes: list[Outcome]

    @property
    def success(self) -> Share:
        """The share that succeeded, with its 95% interval."""
        return Share(sum(episode.success for episode in self.episodes), len(self.episodes))

    @property
    def success_rate(self) -> float:
        """The share that succeeded."""
        return self.success.value

    def as_dict(self) -> dict[str, Any]:
        """Returns the evaluation as JSON-able data."""
        return success_report([{"seed": e.seed, "success": e.success} for e in self.episodes])


def success_report(episodes: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns JSON-able episodes, each of which has a `"success"`, with the share that did."""
    share = Share(sum(episode["success"] for episode in episodes), len(episodes))
    low, high = share.interval
    return {"success_rate": share.value, "low": low, "high": high, "episodes": episodes}


class Judge:
    """Turns the ending of each episode into its outcome, or raises if success cannot be told.

    The environment's own verdict decides: `info["success"]`, or `info["is_success"]` as some
    libraries call it. Without one, a positive reward means success only if it ends the episode.

    Args:
        on_episode: Is called with each outcome.
    """

    def __init__(self, on_episode: Callable[[Outcome], None] | None = None) -> None:
        self._on_episode, self._has_won, self._has_doubts = on_episode, False, False

    def __call__(self, seed: int, ending: Ending) -> Outcome:
        info, (*earlier, last) = ending.info, ending.rewards
        success = info.get("success", info.get("is_success"))
        if success is None:
            if max(earlier, default=0) > 0:
                raise ValueError(
                    "This environment gives rewards before an episode ends, so a reward does not "
                    f"show success. {_ASK_FOR_VERDICT} Or take off the wrapper that adds a bonus."
                )
            success = last > 0
            # Where each step costs, a goal may do no more than end the costs.
            costs_end = ending.terminated and earlier and 0 > earlier[-1] <= last
            self._has_doubts |= bool(costs_end)
        elif np.size(success) != 1 or success not in (0, 1):
            raise ValueError(f"The environment's success is {success!r}. {_ASK_FOR_VERDICT}")
        outcome = Outcome(seed, bool(success), len(ending.rewards), copy.deepcopy(info))
        self._has_won |= outcome.success
        if self._on_episode is not None:
            self._on_episode(outcome)
        return outcome

    def check_understood(self) -> None:
        """Raises if the episodes so far may have been won without a positive reward."""
        if self._has_doubts and not self._has_won:
            raise ValueError(
                "Steps cost reward in this environment and no ending earned any, so the rewards "
                f"do not show which episodes succeeded. {_ASK_FOR_VERDICT}"
            )
