"""The Program Guided Agent's baseline: one network that reads the whole program."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.grid import GridPolicy, State, totals
from keras_intraspeech.layers.linear import Linear
from keras_intraspeech.layers.readers import Reader
from keras_intraspeech.layers.transformer import Attention, KeysValues, attention_bias
from keras_intraspeech.models.program_agent import (
    STATE_KEYS,
    Arrays,
    GridBackbone,
    GridModel,
    Policy,
)


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class EndToEndBackbone(GridBackbone):
    """Attends to the program from the state and its own deeds, and acts on what it finds there.

    Args:
        vocabulary_size, history_dim: Of `"tokens"`, and the width of `"history"`.
        reader, reader_dim: See `Reader`.
        language: What the tokens are, for whoever prepares them.
        **: The others are as in `ProgramAgentBackbone`, whose policy this has too.
    """

    shared_keys = ("tokens", "parents")

    def __init__(
        self,
        vocabulary_size: int,
        history_dim: int,
        reader: str = "lstm",
        reader_dim: int = 48,
        language: str = "program",
        channels: int = 7,
        items: int = 3,
        num_actions: int = 15,
        conditioning: str = "modulation",
        condition_dim: int = 64,
        cell_dim: int = 24,
        num_heads: int = 4,
        hidden_dim: int = 128,
        num_layers: int = 3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        sizes: dict[str, Any] = dict(channels=channels, items=items, num_actions=num_actions)
        sizes |= dict(conditioning=conditioning, condition_dim=condition_dim, cell_dim=cell_dim)
        sizes |= dict(num_heads=num_heads, hidden_dim=hidden_dim, num_layers=num_layers)
        text = dict(vocabulary_size=vocabulary_size, reader=reader, reader_dim=reader_dim)
        self.config = dict(**sizes, **text, history_dim=history_dim, language=language)
        policy, known = self.dtype_policy, channels + items + history_dim
        self.reader = Reader(reader, vocabulary_size, reader_dim, dtype=policy)
        self.situation = Linear(known, hidden_dim, activation="relu", dtype=policy)
        self.question = Linear(hidden_dim, reader_dim, dtype=policy)
        self.attention = [Attention(reader_dim, 2, dtype=policy) for _ in range(2)]
        self.rethink = Linear(reader_dim + hidden_dim, reader_dim, activation="relu", dtype=policy)
        self.thought = Linear(3 * reader_dim, hidden_dim, activation="relu", dtype=policy)
        self.goal = Linear(hidden_dim, condition_dim, dtype=policy)
        self.policy = GridPolicy(**sizes, dtype=policy)

    def read(self, observations: State) -> list[KeysValues]:
        """Returns what `follow` needs of the programs."""
        words = self.reader.read(observations["tokens"], observations["parents"])
        return [attention.read(words) for attention in self.attention]

    def follow(self, observations: State, read: list[KeysValues]) -> tuple[Tensor, Tensor]:
        """Is `decide` for programs that have been `read`."""
        bias = attention_bias(observations["tokens"] > 0, self.compute_dtype)[:, None, None]
        x = self.situation(ops.concatenate([totals(observations), observations["history"]], -1))
        # The first look can find a condition, and the second the subtask that follows from it.
        first = self.attention[0].attend(self.question(x)[:, None], read[0], bias)[:, 0]
        asked = self.rethink(ops.concatenate([x, first], axis=-1))
        second = self.attention[1].attend(asked[:, None], read[1], bias)[:, 0]
        goal = self.goal(self.thought(ops.concatenate([first, asked, second], axis=-1)))
        return self.policy.decide(observations, goal)

    def decide(self, observations: State) -> tuple[Tensor, Tensor]:
        return self.follow(observations, self.read(observations))


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class EndToEndAgent(GridModel):
    """Follows a Gridcraft program with no interpreter. It reads what `Practice` shows."""

    backbone_cls = EndToEndBackbone

    def policy_for(self, observations: Arrays) -> Policy:
        backbone = self.backbone
        read = self._run("read", backbone.read, observations, backbone.shared_keys)
        parts = {f"read {i}": part for i, part in enumerate(keras.tree.flatten(read))}
        keys = (*STATE_KEYS, "tokens", "history", *parts)

        def follow(seen: State) -> Tensor:
            flat = [ops.cast(seen[name], self.compute_dtype) for name in parts]
            return backbone.follow(seen, list(zip(flat[::2], flat[1::2], strict=True)))[0]

        return lambda seen: self._run("follow", follow, {**seen, **parts}, keys)
