"""Keeping an agent that takes its likeliest move from walking one loop until its time runs out."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_intraspeech.worlds.toyhouse import MOVES

REPEAT_PENALTY = 1.5
"""A move's logit falls by this each time that it was made from the same frame under one order."""


class Repeats:
    """The moves that were made under one order, by the frame that each was made from."""

    def __init__(self) -> None:
        self._made = defaultdict[bytes, np.ndarray](lambda: np.zeros(len(MOVES)))

    def at(self, observation: Mapping[str, Any]) -> np.ndarray:
        """Returns how often each move has been made from this very frame."""
        return self._made[observation["image"].tobytes()]

    def add(self, observation: Mapping[str, Any], move: int) -> None:
        """Counts one."""
        self.at(observation)[move] += 1
