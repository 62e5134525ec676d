"""The Program Guided Agent (Sun, Wu and Lim 2020), and its end-to-end baseline."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.grid import GridPerception, GridPolicy, Reader, State, totals
from keras_intraspeech.layers.modulation import Fields
from keras_intraspeech.layers.transformer import Attention, KeysValues, attention_bias
from keras_intraspeech.models.base import ZooModel
from keras_intraspeech.presets import Backbone

Arrays = Mapping[str, np.ndarray]
Policy = Callable[[Arrays], np.ndarray]
STATE_KEYS = ("position", "cells", "inventory")


class GridBackbone(Backbone):
    """A network that acts on a symbolic map. `A2CTrainer` takes any subclass.

    Attributes:
        shared_keys: Observations that stay the same through a rollout, and are given once for it.
    """

    shared_keys: tuple[str, ...] = ()

    def decide(self, observations: State) -> tuple[Tensor, Tensor]:
        """Returns action logits `[B * T, A]` and values `[B * T]`. Shared keys have B rows."""
        raise NotImplementedError

    def idle_layers(self) -> list[keras.Layer]:
        """Returns the parts that `decide` does not use."""
        return []

    def call(self, inputs: State) -> Tensor:
        return self.decide(inputs)[0]


class GridModel(ZooModel):
    """A model around a `GridBackbone`. Its own `fit(observations, actions)` clones an expert."""

    backbone_cls: ClassVar[type[Backbone]] = GridBackbone

    def policy_for(self, observations: Arrays) -> Policy:
        """Returns a map to logits `[N, A]`, for observations that have the shared keys of these."""
        raise NotImplementedError

    def act(self, observations: Arrays) -> np.ndarray:
        """Returns the likeliest action in each of N worlds."""
        return self.policy_for(observations)(observations).argmax(axis=-1)

    def values(self, observations: Arrays) -> np.ndarray:
        """Returns the reward that the policy expects from each of N worlds."""
        return self._run(
            "values", lambda x: self.backbone.decide(x)[1], observations, [*observations]
        )

    def call(self, inputs: State) -> Tensor:
        return self.backbone(inputs)

    def _run(self, name: str, function: Any, arrays: Arrays, keys: Sequence[str]) -> Any:
        if missing := [key for key in keys if key not in arrays]:
            raise ValueError(f"The observations lack {missing}. They need all of {list(keys)}.")
        if np.ndim(arrays[keys[0]]) < 2 or len({len(arrays[key]) for key in keys}) > 1:
            raise ValueError("Each observation needs a first axis, with a row for each world.")
        run = self._compiled(
            (name, *keys), lambda *values: function(dict(zip(keys, values, strict=True)))
        )
        return run(*(np.asarray(arrays[key]) for key in keys))


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class ProgramAgentBackbone(GridBackbone):
    """A perception network and a policy, each with its own goal network.

    Args:
        channels, items, num_actions: Of a map's cell, of the inventory, and of the world.
        goal_sizes, query_sizes: A goal or a query is a few whole numbers, each below its size.
        conditioning: "modulation" or "concatenation".
        condition_dim, cell_dim, num_heads, hidden_dim, num_layers: See `GridPolicy`.
    """

    def __init__(
        self,
        channels: int = 7,
        items: int = 3,
        num_actions: int = 15,
        goal_sizes: Sequence[int] = (6, 4, 9, 9),
        query_sizes: Sequence[int] = (3, 6, 6, 21),
        conditioning: str = "modulation",
        condition_dim: int = 64,
        cell_dim: int = 24,
        num_heads: int = 4,
        hidden_dim: int = 128,
        num_layers: int = 3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        both: dict[str, Any] = dict(channels=channels, items=items, conditioning=conditioning)
        both |= dict(condition_dim=condition_dim, hidden_dim=hidden_dim, num_layers=num_layers)
        looks: dict[str, Any] = dict(
            num_actions=num_actions, cell_dim=cell_dim, num_heads=num_heads
        )
        self.config = dict(**both, **looks, goal_sizes=goal_sizes, query_sizes=query_sizes)
        policy = self.dtype_policy
        self.goal_network = Fields(goal_sizes, condition_dim, dtype=policy)
        self.query_network = Fields(query_sizes, condition_dim, dtype=policy)
        self.policy = GridPolicy(**both, **looks, dtype=policy)
        self.perception = GridPerception(**both, dtype=policy)

    def decide(self, observations: State) -> tuple[Tensor, Tensor]:
        return self.policy.decide(observations, self.goal_network(observations["goal"]))

    def judge(self, observations: State) -> Tensor:
        """Returns the log-odds that each `"query"` is true, `[B]`."""
        return self.perception.judge(observations, self.query_network(observations["query"]))

    def idle_layers(self) -> list[keras.Layer]:
        return [self.query_network, self.perception]

    def call(self, inputs: State) -> Tensor:
        if "query" not in inputs:
            return super().call(inputs)
        odds = self.judge(inputs)
        return ops.stack([ops.zeros_like(odds), odds], axis=-1)


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class ProgramAgent(GridModel):
    """Answers a program's conditions and carries out its subtasks, in Gridcraft.

    Both read `"cells"`, `"position"` and `"inventory"`, with a row for each world. Given a
    `"query"` in place of the `"goal"`, `fit` trains perception on answers of 0 and 1.

    Example:
        >>> agent = kis.ProgramAgent.from_preset("program_agent_gridcraft")
        >>> envs = gymnasium.make_vec("intraspeech/Gridcraft-v0", 4)
        >>> observations, _ = envs.reset(seed=0)
        >>> observations, rewards, *_ = envs.step(agent.act(observations))
    """

    backbone_cls = ProgramAgentBackbone

    def policy_for(self, observations: Arrays) -> Policy:
        return lambda seen: self._run("act", self.backbone.call, seen, (*STATE_KEYS, "goal"))

    def perceive(self, observations: Arrays) -> np.ndarray:
        """Says whether each `"query"` is true."""
        return self._run("perceive", self.backbone.judge, observations, (*STATE_KEYS, "query")) > 0


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class EndToEndBackbone(GridBackbone):
    """Attends to the program from the state and its own deeds, and acts on what it finds there.

    Args:
        vocabulary_size, history_dim: Of `"tokens"`, and the width of `"history"`.
        reader, reader_dim: See `Reader`.
        language: What the tokens are, for whoever prepares them.
        channels, items, num_actions: Of a map's cell, of the inventory, and of the world.
        conditioning: "modulation" or "concatenation".
        condition_dim, cell_dim, num_heads, hidden_dim, num_layers: The sizes of `GridPolicy`.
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
