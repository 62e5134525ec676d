"""An agent that sees a frame, reads a text, moves and speaks."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.data.episodes import PaddedEpisodes
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.agent_backbone import ANSWERING, CAPTIONING, AgentBackbone
from keras_intraspeech.models.base import ZooModel, default_optimizer
from keras_intraspeech.models.compiled import retrace_if_reshaped
from keras_intraspeech.objectives.likelihood import log_likelihood, masked_mean
from keras_intraspeech.tokens import END


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Agent(ZooModel):
    """Follows instructions and answers questions, from pixels and text alone.

    Build a new one with `Agent.from_tokenizer(tokenizer, num_moves=..., image_size=...)`. Its
    own `fit` clones demonstrations; `kis.AgentTrainer` adds the speech losses.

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

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        """Takes the usual Keras arguments; the loss is the agent's own."""
        super().compile(
            optimizer=default_optimizer() if optimizer == "auto" else optimizer, **kwargs
        )

    def fit(self, x: Any, batch_size: int = 8, **kwargs: Any) -> keras.callbacks.History:
        """Clones episodes with RLDS's field names, such as `kis.record_episodes` returns.

        Each is padded to the longest. `kis.AgentTrainer(agent)` packs them instead, which is
        faster, and can resume and stop early.
        """
        if not self.compiled:
            self.compile()
        if kwargs.get("validation_data") is not None:
            kwargs["validation_data"] = self._batches(kwargs["validation_data"], batch_size)
        batches = self._batches(x, batch_size)
        retrace_if_reshaped(self, "train_function", batches)
        with warnings.catch_warnings():
            # Cloning has no use for the head that matches captions.
            warnings.filterwarnings("ignore", "Gradients do not exist")
            return super().fit(**batches.fit_arguments(kwargs))

    def evaluate(self, x: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Returns the cloning loss on episodes. To score play, use `kis.evaluate`."""
        batches = self._batches(x, batch_size or 8)
        retrace_if_reshaped(self, "test_function", batches)
        return super().evaluate(batches, **kwargs)

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        """Returns the cloning loss of each step of a batch of `PaddedEpisodes`, `[B * T]`."""
        backbone = self.backbone
        steps = {name: ops.reshape(x, (-1, *x.shape[2:])) for name, x in inputs.items()}
        patches = backbone.see(backbone.trunk(steps["images"]))
        summaries = backbone.encode(patches, steps["instructions"])
        summaries = ops.reshape(summaries, (-1, inputs["mask"].shape[1], summaries.shape[-1]))
        core = backbone.unroll(summaries, ops.zeros_like(inputs["mask"]))
        core = ops.reshape(core, (-1, core.shape[-1]))
        logits, gate = backbone.policy(core)
        words, offset = steps["words"], backbone.speech_offset(core, ANSWERING)
        speaks = ops.cast(ops.not_equal(words[:, 0], END), "float32")
        return (
            ops.sparse_categorical_crossentropy(steps["moves"], logits, from_logits=True)
            + ops.binary_crossentropy(speaks, gate, from_logits=True)
            - speaks * log_likelihood(backbone.decoder.logits(words, patches, offset), words)
        )

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        return masked_mean(y_pred, ops.reshape(x["mask"], (-1,)))

    def _batches(self, episodes: Any, batch_size: int) -> PaddedEpisodes:
        if isinstance(episodes, PaddedEpisodes):
            return episodes
        num_moves = self.backbone.config["num_moves"]
        return PaddedEpisodes(episodes, self.preprocessor, num_moves, batch_size)

    def _act(self, images: Tensor, tokens: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        backbone = self.backbone
        patches = backbone.see(backbone.trunk(images))
        core, state = backbone.step(backbone.encode(patches, tokens), state)
        return *backbone.policy(core), patches, core, state

    def _speak(self, patches: np.ndarray, core: np.ndarray, mode: int) -> list[str]:
        def write(patches: Tensor, core: Tensor) -> Tensor:
            patches, core = (ops.cast(x, self.compute_dtype) for x in (patches, core))
            offset = self.backbone.speech_offset(core, mode)
            length = self.preprocessor.sequence_length
            return self.backbone.decoder.write(core.shape[0], length, patches, offset)

        tokens = self._compiled(("speak", mode), write)(patches, core)
        return self.preprocessor.tokenizer.decode(tokens)
