"""What an agent's backbone must offer, and the paper's design of one."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.layers import Linear, Tensor, add_table
from keras_intraspeech.layers.agent import EpisodeMemory
from keras_intraspeech.layers.resnet import PatchEmbedding, ResNet
from keras_intraspeech.layers.text import TextDecoder, WordEmbedding
from keras_intraspeech.layers.transformer import Transformer
from keras_intraspeech.objectives.likelihood import written_mask
from keras_intraspeech.objectives.matching import matching_loss
from keras_intraspeech.presets import Backbone

ANSWERING, CAPTIONING = 0, 1
"""What the language policy is asked for."""


class AgentNetworks(Backbone):
    """The base of `AgentBackbone` and `GroundedBackbone`. It knows nothing of any one world.

    A subclass has a `trunk`, and the layers `policy_hidden` and `policy_head`. A step's *core* is
    the vector from which both the moves and the words are chosen.
    """

    trunk: Any
    policy_hidden: keras.Layer
    policy_head: keras.Layer

    @property
    def state_shape(self) -> tuple[int, ...]:
        """The shape of one episode's memory."""
        raise NotImplementedError

    def perceive(self, images: Tensor) -> Tensor:
        """Maps uint8 `[B, H, W, 3]` to the features `[B, P, D]` that the other methods take."""
        return self.trunk(images)

    def compress(self, features: Tensor) -> Tensor:
        """Returns features in the form in which they are cached."""
        return ops.cast(features, "float16")

    def expand(self, frames: Tensor) -> Tensor:
        """Returns the features of pixels, or of what `compress` gave."""
        if len(frames.shape) == 4:
            return self.perceive(frames)
        return ops.cast(frames, self.compute_dtype)

    def follow(self, features: Tensor, batch: dict[str, Tensor]) -> Tensor:
        """Returns the cores `[B, T, D]` of packed episodes, whose features are `[B * T, P, D]`.

        `batch` holds at least `"instructions"`, `"is_first"` and `"previous_moves"`.
        """
        raise NotImplementedError

    def advance(self, features: Tensor, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Returns one step's core, and the next state."""
        raise NotImplementedError

    def after_moves(self, state: Any, moves: Any) -> Any:
        """Returns a NumPy `state` that also knows which moves were then made."""
        return state

    def policy(self, core: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the logits of the moves, and the logit of speaking at all."""
        logits = ops.cast(self.policy_head(self.policy_hidden(core)), "float32")
        return logits[..., :-1], logits[..., -1]

    def language_policy(
        self, features: Tensor, core: Tensor, mode: int
    ) -> tuple[Any, Tensor | None, Tensor | None]:
        """Returns the `TextDecoder` that speaks in a mode, with its memory and its offset."""
        raise NotImplementedError

    def speech_logits(self, tokens: Tensor, features: Tensor, core: Tensor, mode: int) -> Tensor:
        """Predicts each token of `[B, L]` from those before it."""
        decoder, memory, offset = self.language_policy(features, core, mode)
        return decoder.logits(tokens, memory, offset)

    def matching_loss(self, features: Tensor, captions: Tensor, words: Any) -> Tensor:
        """Returns each frame's loss for telling its own caption from another's.

        Args:
            features: `[B, P, D]`.
            captions: `[B, 2, L]`: the frame's own, then another's.
            words: The ids of the tokens that can be names.
        """
        raise NotImplementedError

    def match_map(self, features: Tensor, tokens: Tensor) -> Tensor | None:
        """Returns where the things that a text names seem to be, if this design has a map."""
        return None


def merged(x: Tensor) -> Tensor:
    """Joins the first two axes."""
    return ops.reshape(x, (-1, *x.shape[2:]))


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class AgentBackbone(AgentNetworks):
    """The paper's networks.

    Args:
        vocabulary_size: Tokens that it reads and writes.
        num_moves: Moves that it chooses between.
        sequence_length: The longest text that it reads or writes, in tokens.
        image_size, channels, strides, blocks, outlines: See `ResNet`.
        num_layers, hidden_dim, num_heads, intermediate_dim: The multimodal transformer's sizes.
        fusion: "joint" is the paper's: words and patches all attend to each other. With "cross"
            the patches are attended to but not updated, which is cheaper.
        memory_dim, memory_layers: The LSTM's sizes.
        speech_layers: The depth of the language policy.
    """

    def __init__(
        self,
        vocabulary_size: int,
        num_moves: int,
        sequence_length: int = 24,
        image_size: Sequence[int] = (72, 96),
        channels: Sequence[int] = (24, 48, 64),
        strides: Sequence[int] = (2, 2, 2),
        blocks: Sequence[int] = (0, 0, 2),
        num_layers: int = 2,
        hidden_dim: int = 64,
        num_heads: int = 2,
        intermediate_dim: int = 128,
        fusion: str = "cross",
        memory_dim: int = 96,
        memory_layers: int = 1,
        speech_layers: int = 1,
        outlines: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if fusion not in ("cross", "joint"):
            raise unknown_name("fusion", fusion, ("cross", "joint"))
        policy = self.dtype_policy
        self.trunk = ResNet(image_size, channels, strides, blocks, outlines, dtype=policy)
        self.config = dict(
            self.trunk.sizes,
            vocabulary_size=vocabulary_size,
            num_moves=num_moves,
            sequence_length=sequence_length,
            num_layers=num_layers,
            hidden_dim=hidden_dim,
            num_heads=num_heads,
            intermediate_dim=intermediate_dim,
            fusion=fusion,
            memory_dim=memory_dim,
            memory_layers=memory_layers,
            speech_layers=speech_layers,
        )
        self.patches = PatchEmbedding(self.trunk, hidden_dim, dtype=policy)
        # Where a word can look when its object is not in view.
        self.nothing = add_table(self, "nothing", 1, hidden_dim, hidden_dim**0.5)
        self.modes = add_table(self, "modes", 2, hidden_dim, 0.5 * hidden_dim**0.5)
        embedding = WordEmbedding(vocabulary_size, sequence_length, hidden_dim, dtype=policy)
        self.encoder = Transformer(
            num_layers, hidden_dim, num_heads, intermediate_dim, fusion == "cross", dtype=policy
        )
        self.match_hidden = Linear(hidden_dim, hidden_dim, activation="relu", dtype=policy)
        self.match_head = Linear(hidden_dim, 1, dtype=policy, name="match_head")
        self.memory = EpisodeMemory(hidden_dim, memory_dim, memory_layers, dtype=policy)
        core_dim = hidden_dim + memory_dim
        self.policy_hidden = Linear(core_dim, memory_dim, activation="relu", dtype=policy)
        self.policy_head = Linear(memory_dim, num_moves + 1, dtype=policy, name="policy_head")
        self.speech_input = Linear(core_dim, hidden_dim, dtype=policy)
        self.decoder = TextDecoder(
            embedding, speech_layers, num_heads, intermediate_dim, cross=True, dtype=policy
        )

    @property
    def state_shape(self) -> tuple[int, ...]:
        return self.memory.state_shape

    def see(self, features: Tensor) -> Tensor:
        """Maps the trunk's `[B, P, D]` to what words attend to, `[B, P + 1, D]`."""
        patches = self.patches(ops.cast(features, self.compute_dtype))
        nothing = ops.zeros_like(patches[:, :1]) + ops.cast(self.nothing, patches.dtype)
        return ops.concatenate([nothing, patches], axis=1)

    def encode(self, patches: Tensor, tokens: Tensor) -> Tensor:
        """Reads K texts `[B * K, L]` against each frame, and sums each up as `[B * K, D]`."""
        x = self.decoder.embedding.embed(tokens)
        written = ops.cast(written_mask(tokens), x.dtype)
        if self.config["fusion"] == "cross":
            x = self.encoder.transform(x, written[:, None, None], self.encoder.read(patches))
        else:
            patches = ops.repeat(patches, ops.shape(x)[0] // ops.shape(patches)[0], axis=0)
            patches = ops.reshape(patches, (-1, *patches.shape[1:]))
            allowed = ops.pad(written, ((0, 0), (0, patches.shape[1])), constant_values=1)
            x = ops.concatenate([x, patches], axis=1)
            x = self.encoder.transform(x, allowed[:, None, None], None)[:, : tokens.shape[1]]
        # The end token is in every text, so it serves as the summary's slot.
        is_end = written - ops.pad(written[:, 1:], ((0, 0), (0, 1)))
        return ops.sum(x * is_end[..., None], axis=1)

    def follow(self, features: Tensor, batch: dict[str, Tensor]) -> Tensor:
        summaries = self.encode(self.see(features), merged(batch["instructions"]))
        summaries = ops.reshape(summaries, (-1, batch["is_first"].shape[1], summaries.shape[-1]))
        remembered = self.memory.unroll(summaries, batch["is_first"])
        return ops.concatenate([summaries, remembered], axis=-1)

    def advance(self, features: Tensor, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        summary = self.encode(self.see(features), tokens)
        remembered, state = self.memory.step(summary, state)
        return ops.concatenate([summary, remembered], axis=-1), state

    def language_policy(
        self, features: Tensor, core: Tensor, mode: int
    ) -> tuple[Any, Tensor | None, Tensor | None]:
        offset = self.speech_input(core) + ops.cast(self.modes[mode], core.dtype)
        return self.decoder, self.see(features), offset[:, None]

    def matching_loss(self, features: Tensor, captions: Tensor, words: Any) -> Tensor:
        read = self.encode(self.see(features), merged(captions))
        return matching_loss(ops.reshape(self.match_head(self.match_hidden(read)), (-1, 2)))

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.encode(self.see(self.trunk(inputs["images"])), inputs["tokens"])
