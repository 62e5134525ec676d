"""What `Agent` and `AgentTrainer` ask of an agent's backbone, whichever design it has."""

from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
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
