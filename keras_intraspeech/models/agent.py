"""An agent that sees a frame, reads a text, moves and speaks."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.agent_backbone import ANSWERING, CAPTIONING, AgentBackbone
from keras_intraspeech.models.base import ZooModel


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Agent(ZooModel):
    """Follows instructions and answers questions, from pixels and text alone.

    Build a new one with `Agent.from_tokenizer(tokenizer, num_moves=..., image_size=...)`, and
    train it with `kis.AgentTrainer`.

    Example:
        >>> agent = kis.Agent.from_preset("agent_toyhouse_paper")
        >>> state = agent.initial_state(1)
        >>> (action,), state = agent.act([observation], state)
    """

    backbone_cls = AgentBackbone

    def initial_state(self, batch_size: int) -> np.ndarray:
        """Returns an empty memory for each of `batch_size` episodes, one a row."""
        return np.zeros((batch_size, *self.backbone.memory.state_shape), np.float32)

    def act(
        self, observations: Sequence[Mapping[str, Any]], state: np.ndarray, details: bool = False
    ) -> tuple[list[dict[str, Any]], np.ndarray]:
        """Takes the likeliest action in each of several episodes.

        Args:
            observations: A `{"image", "text"}` for each episode. Nothing else in it is read.
            state: From `initial_state`, or from the last call. It is not changed.
            details: Adds the moves' `"logits"`, and the `"inner_speech"` with which the agent
                describes the frame to itself. That is gibberish if it never learned to caption.

        Returns:
            A `{"move": int, "text": str}` for each episode, and the next state.
        """
        if isinstance(observations, Mapping):
            raise ValueError("act() takes a list of observations: pass [observation].")
        if not all(isinstance(o, Mapping) and {"image", "text"} <= set(o) for o in observations):
            raise ValueError('Each observation must be a dict with "image" and "text".')
        state = np.asarray(state, np.float32)
        if state.shape != (len(observations), *self.backbone.memory.state_shape):
            raise ValueError(
                f"This state does not fit {len(observations)} observations. "
                f"Start from initial_state({len(observations)})."
            )
        images = self.preprocessor.images([o["image"] for o in observations])
        tokens = self.preprocessor.text([o["text"] for o in observations])
        logits, gate, patches, core, state = self._compiled("act", self._act)(images, tokens, state)
        actions = [{"move": int(move), "text": ""} for move in logits.argmax(axis=-1)]
        if len(speakers := np.flatnonzero(gate > 0)):
            answers = self._speak(patches[speakers], core[speakers], ANSWERING)
            for index, text in zip(speakers, answers, strict=True):
                actions[index]["text"] = text
        if details:
            thoughts = self._speak(patches, core, CAPTIONING)
            for action, row, thought in zip(actions, logits, thoughts, strict=True):
                action.update(logits=row, inner_speech=thought)
        return actions, state

    def features(self, images: Any) -> np.ndarray:
        """Returns the trunk's vectors for images or paths, as float16 `[N, P, D]`."""
        run = self._compiled("features", lambda x: ops.cast(self.backbone.trunk(x), "float16"))
        return np.concatenate([run(batch) for batch in self._image_batches(images)])

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.backbone(inputs)

    def _act(self, images: Tensor, tokens: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        backbone = self.backbone
        patches = backbone.see(backbone.trunk(images))
        core, state = backbone.step(backbone.encode(patches, tokens), state)
        return *backbone.policy(core), patches, core, state

    def _speak(self, patches: np.ndarray, core: np.ndarray, mode: int) -> list[str]:
        def write(patches: Tensor, core: Tensor) -> Tensor:
            offset = self.backbone.speech_offset(core, mode)
            length = self.preprocessor.sequence_length
            return self.backbone.decoder.write(core.shape[0], length, patches, offset)

        tokens = self._compiled(("speak", mode), write)(patches, core)
        return self.preprocessor.tokenizer.decode(tokens)
