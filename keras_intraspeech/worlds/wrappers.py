"""Toyhouse for libraries that take only arrays and discrete actions."""

import re
import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from keras_intraspeech.worlds.toyhouse import MOVES, ToyhouseEnv, vocabulary

PADDING = 0
UNKNOWN = 1


class TokensAndDiscreteActions(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Gives the instruction as an array of word numbers, and takes an action as one integer.

    An observation is `{"image": uint8 [72, 96, 3], "tokens": int64 [max_tokens]}`.

    Args:
        env: A Toyhouse environment.
        max_tokens: The length to which instructions are padded. A longer one is an error.

    Attributes:
        words: The word for each token. 0 is padding, and 1 stands for any word not listed.
        actions: The name of each action: the moves, then the one-word answers.
    """

    def __init__(self, env: gymnasium.Env, max_tokens: int = 16) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, max_tokens=max_tokens)
        gymnasium.ObservationWrapper.__init__(self, env)
        if not isinstance(env.unwrapped, ToyhouseEnv):
            raise ValueError(f"This wrapper takes a Toyhouse environment, not {env.unwrapped}.")
        self._house = env.unwrapped
        self._max_tokens = max_tokens
        setting = self._house.setting
        tasks = setting.tasks.values()
        wordings = " ".join(re.sub(r"{\d*}", " ", text) for task in tasks for text in task.wordings)
        words = dict.fromkeys([*vocabulary(), *setting.toys, *_split(wordings)])
        self.words = ("<padding>", "<unknown>", *words)
        self.actions = (*MOVES, *dict.fromkeys(word for task in tasks for word in task.answers))
        self._tokens = {word: token for token, word in enumerate(self.words)}
        self.action_space = spaces.Discrete(len(self.actions))
        self.observation_space = spaces.Dict(
            image=self._house.observation_space["image"],  # type: ignore[index]
            tokens=spaces.Box(0, len(self.words) - 1, (max_tokens,), np.int64),
        )

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], Any, bool, bool, dict[str, Any]]:
        """Makes a move, or stands still and answers."""
        if not self.action_space.contains(action):
            last = len(self.actions) - 1
            raise ValueError(f"An action is an integer from 0 to {last}, not {action!r}.")
        if action < len(MOVES):
            return super().step({"move": action, "text": ""})
        return super().step({"move": MOVES.index("stop"), "text": self.actions[action]})

    def observation(self, observation: dict[str, Any]) -> dict[str, np.ndarray]:
        """Converts one of the house's own observations, such as `instruct` returns."""
        words = _split(observation["text"])
        if len(words) > self._max_tokens:
            raise ValueError(
                f"The instruction has {len(words)} words, but max_tokens is {self._max_tokens}."
            )
        tokens = np.full(self._max_tokens, PADDING, np.int64)
        tokens[: len(words)] = [self._tokens.get(word, UNKNOWN) for word in words]
        return {"image": observation["image"], "tokens": tokens}

    def expert_action(self) -> int:
        """The scripted expert's action, as an integer."""
        chosen = self._house.expert_action()
        return self.actions.index(chosen["text"], len(MOVES)) if chosen["text"] else chosen["move"]


def _split(text: str) -> list[str]:
    return re.findall(rf"[^\s{re.escape(string.punctuation)}]+", text.lower())
