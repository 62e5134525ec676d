"""An agent that sees a frame, reads a text, moves and speaks."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_intraspeech.data.episodes import PaddedEpisodes
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.agent.grounded import GroundedBackbone
from keras_intraspeech.models.agent.networks import (
    ANSWERING,
    CAPTIONING,
    AgentBackbone,
    AgentNetworks,
    merged,
)
from keras_intraspeech.models.base import ZooModel
from keras_intraspeech.models.captioner import Captioner
from keras_intraspeech.models.compiled import retrace_if_reshaped
from keras_intraspeech.objectives.likelihood import action_loss, log_likelihood, masked_mean
from keras_intraspeech.tokens import END


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Agent(ZooModel):
    """Follows instructions and answers questions, from pixels and text alone.

    There are two designs. `Agent.from_tokenizer` builds the paper's, and `Agent.from_captioner`
    the grounded one, which can be taught new words. Its own `fit` clones demonstrations;
    `kis.AgentTrainer` adds the speech losses.

    Example:
        >>> agent = kis.Agent.from_preset("agent_toyhouse")
        >>> state = agent.initial_state(1)
        >>> (action,), state = agent.act([observation], state)
    """

    backbone_cls = AgentNetworks

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, **sizes: Any) -> Self:
        """Builds the paper's agent, untrained. `sizes` are `AgentBackbone`'s arguments."""
        backbone = AgentBackbone(tokenizer.vocabulary_size, **sizes)
        config = backbone.config
        return cls(
            backbone, Preprocessor(tokenizer, config["sequence_length"], config["image_size"])
        )

    @classmethod
    def from_captioner(cls, captioner: Captioner, **sizes: Any) -> Self:
        """Builds a grounded agent with an untrained policy, around a copy of a captioner.

        `sizes` are `GroundedBackbone`'s arguments. The captioner's tokenizer must have a piece
        for each name, and should have one for each word of the instructions.
        """
        tokenizer, speech = captioner.preprocessor.tokenizer, captioner.backbone.config
        backbone = GroundedBackbone(tokenizer.vocabulary_size, speech=speech, **sizes)
        backbone.speech.set_weights(captioner.backbone.get_weights())
        length = backbone.config["sequence_length"]
        return cls(backbone, Preprocessor(tokenizer, length, speech["image_size"], False))

    @property
    def is_grounded(self) -> bool:
        """Whether it has the grounded design."""
        return isinstance(self.backbone, GroundedBackbone)

    @property
    def names(self) -> list[str]:
        """The words that a grounded agent's speech has tied to things."""
        tokens = np.array(self.backbone.config.get("names", []), np.int32)
        return sorted(self.preprocessor.tokenizer.decode(tokens[:, None]))

    def as_captioner(self) -> Captioner:
        """Returns a grounded agent's speech as a model of its own, which shares its weights."""
        if not self.is_grounded:
            raise ValueError("Only a grounded agent, such as agent_toyhouse, holds a captioner.")
        speech, tokenizer = self.backbone.speech, self.preprocessor.tokenizer
        length, size = speech.config["sequence_length"], speech.config["image_size"]
        return Captioner(speech, Preprocessor(tokenizer, length, size, False))

    def initial_state(self, batch_size: int) -> np.ndarray:
        """Returns an empty memory for each of `batch_size` episodes, one a row."""
        return np.zeros((batch_size, *self.backbone.state_shape), np.float32)

    def act(
        self,
        observations: Sequence[Mapping[str, Any]],
        state: np.ndarray,
        details: bool = False,
        penalties: Any = 0.0,
    ) -> tuple[list[dict[str, Any]], np.ndarray]:
        """Takes the likeliest action in each of several episodes.

        Args:
            observations: A `{"image", "text"}` for each episode. Nothing else in it is read.
            state: From `initial_state`, or from the last call. It is not changed.
            details: Adds the moves' `"logits"`, and the `"inner_speech"` with which the agent
                describes the frame to itself. That is gibberish if it never learned to caption.
                `"match_map"` is `[slots, rows, columns]`, from 0 to 1: where it sees the first
                thing that the text names, and the second. The paper's design gives None.
            penalties: `[N, moves]`, taken from the logits before a move is chosen.

        Returns:
            A `{"move": int, "text": str}` for each episode, and the next state.
        """
        if isinstance(observations, Mapping):
            raise ValueError("act() takes a list of observations: pass [observation].")
        if not all(isinstance(o, Mapping) and {"image", "text"} <= set(o) for o in observations):
            raise ValueError('Each observation must be a dict with "image" and "text".')
        images = self.preprocessor.images([o["image"] for o in observations])
        return self.act_on(
            images, [o["text"] for o in observations], state, details, penalties=penalties
        )

    def act_on(
        self,
        frames: np.ndarray,
        texts: Sequence[str],
        state: np.ndarray,
        details: bool = False,
        speak: bool = True,
        penalties: Any = 0.0,
    ) -> tuple[list[dict[str, Any]], np.ndarray]:
        """Is `act` for pixels of the agent's own size, or for what `features` gave.

        Without `speak` it only moves, which is faster.
        """
        state = np.asarray(state, np.float32)
        if state.shape != (len(texts), *self.backbone.state_shape):
            raise ValueError(
                f"This state does not fit {len(texts)} observations. "
                f"Start from initial_state({len(texts)})."
            )
        tokens = self.preprocessor.text(texts)
        logits, gate, features, core, state = self._compiled("act", self._act)(
            frames, tokens, state
        )
        moves = (logits - penalties).argmax(axis=-1)
        actions = [{"move": int(move), "text": ""} for move in moves]
        if speak and len(speakers := np.flatnonzero(gate > 0)):
            answers = self._speak(features[speakers], core[speakers], ANSWERING)
            for index, text in zip(speakers, answers, strict=True):
                actions[index]["text"] = text
        if details:
            thoughts = self._speak(features, core, CAPTIONING)
            maps = [None] * len(actions)
            if self.is_grounded:
                maps = self._compiled("match_map", self._match_map)(features, tokens)
            for action, row, thought, found in zip(actions, logits, thoughts, maps, strict=True):
                action.update(logits=row, inner_speech=thought, match_map=found)
        return actions, self.backbone.after_moves(state, moves)

    def features(self, images: Any) -> np.ndarray:
        """Returns what the agent sees in images or paths, compactly, as `[N, P, D]`."""
        backbone = self.backbone
        run = self._compiled("features", lambda x: backbone.compress(backbone.perceive(x)))
        return np.concatenate([run(batch) for batch in self._image_batches(images)])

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
        retrace_if_reshaped(self, "test_function", kwargs.get("validation_data"))
        with warnings.catch_warnings():
            # Cloning has no use for the head that matches captions.
            warnings.filterwarnings("ignore", "Gradients do not exist")
            return super().fit(batches, **kwargs)

    def evaluate(self, x: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Returns the cloning loss on episodes. To score play, use `kis.evaluate`."""
        if not kwargs.get("_use_cached_eval_dataset"):
            x = self._batches(x, batch_size or 8)
            retrace_if_reshaped(self, "test_function", x)
        return super().evaluate(x, **kwargs)

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        """Returns the cloning loss of each step of a batch of `PaddedEpisodes`, `[B * T]`."""
        backbone, words = self.backbone, merged(inputs["words"])
        features = backbone.perceive(merged(inputs["images"]))
        core = merged(
            backbone.follow(features, {**inputs, "is_first": ops.zeros_like(inputs["mask"])})
        )
        logits, gate = backbone.policy(core)
        speaks = ops.cast(ops.not_equal(words[:, 0], END), "float32")
        saying = -log_likelihood(backbone.speech_logits(words, features, core, ANSWERING), words)
        return action_loss(logits, gate, merged(inputs["moves"]), speaks) + speaks * saying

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

    def _act(self, frames: Tensor, tokens: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        features = self.backbone.expand(frames)
        core, state = self.backbone.advance(features, tokens, state)
        return *self.backbone.policy(core), features, core, state

    def _match_map(self, features: Tensor, tokens: Tensor) -> Tensor:
        return self.backbone.match_map(ops.cast(features, self.compute_dtype), tokens)

    def _speak(self, features: np.ndarray, core: np.ndarray, mode: int) -> list[str]:
        def write(features: Tensor, core: Tensor) -> Tensor:
            features, core = (ops.cast(x, self.compute_dtype) for x in (features, core))
            decoder, memory, offset = self.backbone.language_policy(features, core, mode)
            return decoder.write(core.shape[0], decoder.embedding.length, memory, offset)

        tokens = self._compiled(("speak", mode), write)(features, core)
        return self.preprocessor.tokenizer.decode(tokens)
