"""The grounded agent: it acts on where a word's thing is, and never on which word it was."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Linear, Norm, Tensor, add_table
from keras_intraspeech.layers.agent import (
    MAP_CHANNELS,
    EpisodeMemory,
    InstructionReader,
    fill_slots,
    match_maps,
)
from keras_intraspeech.layers.resnet import Convolution
from keras_intraspeech.layers.text import TextDecoder, WordEmbedding
from keras_intraspeech.models.agent.networks import CAPTIONING, AgentNetworks, merged
from keras_intraspeech.models.captioner import CaptionerBackbone
from keras_intraspeech.objectives.replicas import gathered

LEVELS = 16
"""Cached features are int8, with this many steps to a unit."""
_CANDIDATES = 4
"""Maps are worked out for only this many of a text's words, those most likely to refer."""
_MODIFIER_DIM = 16


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class GroundedBackbone(AgentNetworks):
    """A captioner, and a policy that reads that captioner's match maps.

    For each word of an instruction that refers, the captioner says how likely it would be to name
    each patch so. The policy gets those maps, the word that the captioner would put before each
    name (often a colour), the scenery, its last move and the rest of the instruction.

    Args:
        vocabulary_size: Tokens that it reads and writes.
        num_moves: Moves that it chooses between.
        sequence_length: The longest text that it reads or writes, in tokens.
        speech: The other arguments of `CaptionerBackbone`.
        names: The tokens that its speech has grounded, which training hides from the policy.
        slots: The most things that one instruction can name.
        text_dim, num_heads: The sizes of the reader and of the decoder of answers.
        scene_dim: Channels in the policy's view of the scenery and the maps.
        memory_dim: The width of the LSTM and of the layers around it.
        veils: How much of the scenery is hidden wherever a named thing is, from 0 to 1. A policy
            that sees it learns to pass by whatever looks like the things that it was never after.
    """

    more_inputs = 0
    """The width of what a subclass adds to each step's summary."""
    veiled_slots: int | None = None
    """How many of the first slots `veils` applies to, or None for all."""

    def __init__(
        self,
        vocabulary_size: int,
        num_moves: int,
        sequence_length: int = 48,
        speech: dict[str, Any] | None = None,
        names: Sequence[int] = (),
        slots: int = 2,
        text_dim: int = 48,
        num_heads: int = 2,
        scene_dim: int = 32,
        memory_dim: int = 160,
        veils: float = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        sizes = {**(speech or {}), "vocabulary_size": vocabulary_size}
        self.speech = CaptionerBackbone(**sizes, dtype=policy)
        self.config = dict(
            vocabulary_size=vocabulary_size,
            num_moves=num_moves,
            sequence_length=sequence_length,
            speech={k: v for k, v in self.speech.config.items() if k != "vocabulary_size"},
            names=sorted(map(int, names)),
            slots=slots,
            text_dim=text_dim,
            num_heads=num_heads,
            scene_dim=scene_dim,
            memory_dim=memory_dim,
        )
        self.config |= {"veils": veils} if veils else {}
        rows, columns = self.trunk.grid
        maps, outlook_dim = slots * MAP_CHANNELS, 3 * scene_dim // 2
        self.reader = self._new_reader()
        self.modifiers = add_table(self, "modifier_words", vocabulary_size, _MODIFIER_DIM, 4.0)
        self.scenery = Linear(self.trunk.output_dim + 12, scene_dim - maps, dtype=policy)
        self.nearby = Convolution(scene_dim, scene_dim, 1, True, dtype=policy)
        self.outlook = Convolution(scene_dim, outlook_dim, 2, True, dtype=policy)
        outlook_dim *= math.ceil(rows / 2) * math.ceil(columns / 2)
        self.overview = Linear(outlook_dim, memory_dim // 2, dtype=policy)
        self.overview_norm = Norm(memory_dim // 2, dtype=policy)
        gist_dim = maps * (rows + columns + 1) + slots * _MODIFIER_DIM + text_dim + num_moves
        seen_dim = memory_dim // 2 + slots * scene_dim + self.more_inputs
        self.summariser = Linear(gist_dim + seen_dim, memory_dim, activation="relu", dtype=policy)
        self.emphasis = Linear(text_dim, memory_dim, kernel_initializer="zeros", dtype=policy)
        self.memory = EpisodeMemory(memory_dim + text_dim, memory_dim, 1, dtype=policy)
        core_dim = 2 * memory_dim + text_dim
        self.policy_hidden = Linear(core_dim, memory_dim, activation="relu", dtype=policy)
        self.policy_head = Linear(memory_dim, num_moves + 1, dtype=policy, name="policy_head")
        self.speech_input = Linear(core_dim, text_dim, dtype=policy)
        embedding = WordEmbedding(vocabulary_size, sequence_length, text_dim, dtype=policy)
        self.decoder = TextDecoder(embedding, 1, num_heads, 2 * text_dim, False, dtype=policy)

    @property
    def trunk(self) -> Any:  # type: ignore[override]
        """The captioner's ResNet, through which the policy also sees."""
        return self.speech.trunk

    @property
    def state_shape(self) -> tuple[int, ...]:
        # One more than the last move, the last instruction, and the LSTM's state.
        return (1 + self.config["sequence_length"] + math.prod(self.memory.state_shape),)

    def perceive(self, images: Tensor) -> Tensor:
        # Captions say nothing of walls and doorways, so each patch also keeps four mean colours.
        rows, columns = self.trunk.grid
        pixels = ops.cast(images, self.compute_dtype) * (1 / 48) - 2.5
        height, width = pixels.shape[1:3]
        tall, wide = math.ceil(height / (2 * rows)), math.ceil(width / (2 * columns))
        margins = (0, 2 * rows * tall - height), (0, 2 * columns * wide - width)
        pixels = ops.pad(pixels, ((0, 0), *margins, (0, 0)))
        # On JAX, Keras's default strides fail.
        pixels = ops.average_pool(pixels, (tall, wide), strides=(tall, wide))
        pixels = ops.transpose(ops.reshape(pixels, (-1, 2, columns, 6)), (0, 2, 1, 3))
        pixels = ops.reshape(pixels, (-1, rows * columns, 12))
        return ops.concatenate([self.trunk(images), pixels], axis=-1)

    def compress(self, features: Tensor) -> Tensor:
        return ops.cast(ops.clip(ops.round(features * LEVELS), -127, 127), "int8")

    def expand(self, frames: Tensor) -> Tensor:
        is_compressed = keras.backend.standardize_dtype(frames.dtype) == "int8"
        return super().expand(frames) * (1 / LEVELS) if is_compressed else super().expand(frames)

    def follow(self, features: Tensor, batch: dict[str, Tensor]) -> Tensor:
        if "texts" in batch:
            read = self._read(batch["texts"], batch["heard_texts"])
            parts = (*read, batch["map_shifts"])
            request, words, attention, shifts = (
                ops.take(gathered(part), merged(batch["text_index"]), axis=0) for part in parts
            )
        else:
            tokens = merged(batch["instructions"])
            (request, words, attention), shifts = self._read(tokens, tokens), 0.0
        maps = self._maps(features, words, attention, shifts)
        summaries = self._summarise(features, maps, request, merged(batch["previous_moves"]))
        summaries = ops.reshape(summaries, (-1, batch["is_first"].shape[1], summaries.shape[-1]))
        remembered = self.memory.unroll(summaries, batch["is_first"])
        return ops.concatenate([summaries, remembered], axis=-1)

    def advance(self, features: Tensor, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        # A new instruction starts with an empty memory, as each does in training.
        text, end = ops.cast(tokens, "float32"), 1 + tokens.shape[1]
        same = ops.all(ops.equal(state[:, 1:end], text), axis=1, keepdims=True)
        state = state * ops.cast(same, "float32")
        request, words, attention = self._read(tokens, tokens)
        maps = self._maps(features, words, attention)
        summary = self._summarise(features, maps, request, ops.cast(state[:, 0], "int32") - 1)
        memory = ops.reshape(state[:, end:], (-1, *self.memory.state_shape))
        remembered, memory = self.memory.step(summary, memory)
        memory = ops.reshape(memory, (-1, state.shape[1] - end))
        state = ops.concatenate([state[:, :1], text, memory], axis=1)
        return ops.concatenate([summary, remembered], axis=-1), state

    def after_moves(self, state: Any, moves: Any) -> Any:
        return np.column_stack([np.asarray(moves, np.float32) + 1, state[:, 1:]])

    def language_policy(
        self, features: Tensor, core: Tensor, mode: int
    ) -> tuple[Any, Tensor | None, Tensor | None]:
        if mode == CAPTIONING:
            return self.speech.decoder, self.speech.patches(self._sight(features)), None
        return self.decoder, None, self.speech_input(core)[:, None]

    def matching_loss(self, features: Tensor, captions: Tensor, words: Any) -> Tensor:
        # Every name that a frame's own caption leaves out is a negative, so no other is needed.
        return self.speech.naming_loss(self._sight(features), captions[:, 0], words)

    def reference_loss(self, heard: Tensor, is_name: Tensor) -> Tensor:
        """Returns the reader's surprise that a text's slots should take its names in turn."""
        wanted = fill_slots(ops.cast(is_name, "float32"), self.config["slots"])
        attention = self.reader.read(heard)[1]
        return -ops.mean(ops.sum(wanted * ops.log(attention + 1e-8), axis=(1, 2)))

    def match_map(self, features: Tensor, tokens: Tensor) -> Tensor:
        maps = self._maps(features, *self._read(tokens, tokens)[1:])[:, :, 0]
        return ops.reshape(ops.swapaxes(maps, 1, 2), (-1, self.config["slots"], *self.trunk.grid))

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.match_map(self.perceive(inputs["images"]), inputs["tokens"])

    def _new_reader(self) -> Any:
        sizes = (self.config[key] for key in ("vocabulary_size", "text_dim", "slots", "num_heads"))
        return InstructionReader(*sizes, dtype=self.dtype_policy)

    def _sight(self, features: Tensor) -> Tensor:
        return features[..., : self.trunk.output_dim]

    def _read(self, tokens: Tensor, heard: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the request, the words that may refer `[B, W]`, and `[B, W, slots]`."""
        request, attention = self.reader.read(heard)
        count = min(max(_CANDIDATES, self.config["slots"]), tokens.shape[1])
        places = ops.top_k(ops.sum(attention, axis=1), count)[1]
        chosen = ops.one_hot(places, tokens.shape[1], dtype="float32")
        words = ops.cast(ops.sum(chosen * ops.cast(tokens, "float32")[:, None], axis=-1), "int32")
        return request, words, ops.matmul(chosen, ops.swapaxes(attention, 1, 2))

    def _maps(
        self, features: Tensor, words: Tensor, attention: Tensor, shifts: Tensor = 0.0
    ) -> Tensor:
        """Returns `[B, P, MAP_CHANNELS, slots]`."""
        head = self.speech.naming_head
        # Zeros for the mean colours, which is cheaper than cutting those off every patch.
        kernel = ops.pad(ops.transpose(head.kernel), ((0, 0), (0, 12)))
        queries = ops.cast(ops.take(kernel, words, axis=0), features.dtype)
        logits = ops.cast(ops.matmul(features, ops.swapaxes(queries, 1, 2)), "float32")
        logits = logits + (ops.take(head.bias, words) + shifts)[:, None]
        # Only speech gives a word its meaning. Cloning would bend the known ones.
        maps = ops.stop_gradient(match_maps(logits, self.trunk.grid))
        mixed = ops.matmul(
            ops.reshape(maps, (-1, maps.shape[1] * MAP_CHANNELS, maps.shape[3])), attention
        )
        return ops.reshape(mixed, (-1, maps.shape[1], MAP_CHANNELS, self.config["slots"]))

    def _summarise(
        self, features: Tensor, maps: Tensor, request: Tensor, previous_moves: Tensor, *more: Tensor
    ) -> Tensor:
        grid, dtype = self.trunk.grid, self.compute_dtype
        focus = ops.square(ops.stop_gradient(ops.swapaxes(maps[:, :, 0], 1, 2)))
        focus = ops.cast(focus / (ops.sum(focus, axis=-1, keepdims=True) + 1e-4), dtype)
        before = self.speech.modifier_head(self._sight(ops.matmul(focus, features)))
        before = ops.stop_gradient(ops.softmax(merged(before)))
        modifiers = ops.matmul(before, ops.cast(self.modifiers, dtype))

        scenery = self.scenery(features)
        if veils := self.config.get("veils"):
            named = ops.max(maps[:, :, -1, : self.veiled_slots], axis=-1, keepdims=True)
            scenery *= ops.cast(1 - float(veils) * named, dtype)
        maps = ops.cast(ops.reshape(maps, (-1, *grid, maps.shape[2] * maps.shape[3])), dtype)
        scenery = ops.reshape(scenery, (-1, *grid, scenery.shape[-1]))
        nearby = self.nearby(ops.concatenate([0.5 * scenery, 4 * maps], axis=-1))
        under = ops.matmul(focus, ops.reshape(nearby, (-1, math.prod(grid), nearby.shape[-1])))
        overview = self.overview_norm(self.overview(_flat(self.outlook(nearby))))
        parts = [
            overview,
            _flat(under),
            ops.reshape(modifiers, (-1, self.config["slots"] * _MODIFIER_DIM)),
            _flat(ops.sum(maps, axis=1)),
            _flat(ops.sum(maps, axis=2)),
            2 * ops.max(maps, axis=(1, 2)),
            request,
            3 * ops.one_hot(previous_moves + 1, self.config["num_moves"] + 1, dtype=dtype)[:, 1:],
        ]
        summary = self.summariser(ops.concatenate([*parts, *more], axis=-1))
        return ops.concatenate([summary * ops.sigmoid(self.emphasis(request)), request], axis=-1)


def _flat(x: Tensor) -> Tensor:
    return ops.reshape(x, (-1, math.prod(x.shape[1:])))
