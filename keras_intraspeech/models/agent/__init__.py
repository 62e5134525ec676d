"""An agent that sees a frame, reads a text, moves and speaks."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.agent.grounded import LEVELS, GroundedBackbone
from keras_intraspeech.models.agent.monologue import Monologue
from keras_intraspeech.models.agent.networks import (
    ANSWERING,
    CAPTIONING,
    AgentBackbone,
    AgentNetworks,
)
from keras_intraspeech.models.agent.stepwise import StepwiseBackbone
from keras_intraspeech.models.base import IMAGES, PAIRS, SpeechModel
from keras_intraspeech.models.captioner import Captioner
from keras_intraspeech.models.compiled import BATCH_SIZES


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Agent(SpeechModel):
    """Follows instructions and answers questions, from pixels and text alone.

    There are two designs. `Agent.from_tokenizer` builds the paper's, and `Agent.from_captioner`
    the grounded one, which can be taught new words. Its own `fit` clones demonstrations;
    `kis.AgentTrainer` adds the speech losses. Called on observations, it returns the logits of the
    moves that it would make first.

    Example:
        >>> agent = kis.Agent.from_preset("agent_toyhouse")
        >>> observation = {"image": images[0], "text": "lift the drum"}
        >>> (action,), state = agent.act([observation], agent.initial_state(1))
    """

    backbone_cls = AgentNetworks
    needs = PAIRS
    remembers = True
    """False cuts what a stepwise agent says of places, which shows what that speech is worth."""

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
        sizes.setdefault("names", speech.get("names", ()))
        design = StepwiseBackbone if "words" in sizes else GroundedBackbone
        backbone = design(tokenizer.vocabulary_size, speech=speech, **sizes)
        backbone.speech.set_weights(captioner.backbone.get_weights())
        length = backbone.config["sequence_length"]
        return cls(backbone, Preprocessor(tokenizer, length, speech["image_size"], False))

    @property
    def is_grounded(self) -> bool:
        """Whether it has the grounded design."""
        return isinstance(self.backbone, GroundedBackbone)

    @property
    def is_stepwise(self) -> bool:
        """Whether it is a grounded agent that restates orders in steps, and remembers places."""
        return isinstance(self.backbone, StepwiseBackbone)

    @property
    def names(self) -> list[str]:
        """The words that a grounded agent's speech has tied to things. Others have none."""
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
    ) -> tuple[list[dict[str, Any]], np.ndarray]:
        """Takes the likeliest action in each of several episodes.

        A stepwise agent draws among its steps and turns, by noise that depends on its state alone.

        Args:
            observations: A `{"image", "text"}` for each episode. Nothing else in it is read. A
                text that is too long to be heard whole is refused.
            state: From `initial_state`, or from the last call. It is not changed.
            details: Adds the moves' `"logits"`, and the `"inner_speech"` with which the agent
                describes the frame to itself. That is gibberish if it never learned to caption.
                `"match_map"` is `[slots, rows, columns]`, from 0 to 1: where it sees the first
                thing that the text names, and the second. The paper's design gives None. A stepwise
                agent adds its present `"step"`, and its maps are of that thing and of the way out.

        Returns:
            A `{"move": int, "text": str}` for each episode, and the next state.
        """
        if isinstance(observations, Mapping):
            raise ValueError("act() takes a list of observations: pass [observation].")
        if not all(isinstance(o, Mapping) and {"image", "text"} <= set(o) for o in observations):
            raise ValueError('Each observation must be a dict with "image" and "text".')
        images = self.preprocessor.images([o["image"] for o in observations])
        return self.act_on(images, [o["text"] for o in observations], state, details)

    def act_on(
        self,
        frames: np.ndarray,
        texts: Sequence[str],
        state: np.ndarray,
        details: bool = False,
        speak: bool = True,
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
        if self.is_stepwise:
            actions, tried, state = Monologue(self, self.remembers).act(frames, texts, state)
            features, logits, core = tried.frames / np.float32(LEVELS), tried.logits, tried.core
            texts = [action["step"].partition(" is ")[0] for action in actions]
            actions = actions if details else [{k: a[k] for k in ("move", "text")} for a in actions]
        else:
            run = self._compiled("act", self._act)
            logits, gate, features, core, state = run(frames, self.preprocessor.text(texts), state)
            moves = logits.argmax(axis=-1)
            actions = [{"move": int(move), "text": ""} for move in moves]
            state = self.backbone.after_moves(state, moves)
            if speak and len(speakers := np.flatnonzero(gate > 0)):
                answers = self._speak(features[speakers], core[speakers], ANSWERING)
                for index, text in zip(speakers, answers, strict=True):
                    actions[index]["text"] = text
        if details:
            tokens = self.preprocessor.text(texts)
            thoughts = self._speak(features, core, CAPTIONING)
            maps = [None] * len(actions)
            if self.is_grounded:
                maps = self._compiled("match_map", self._match_map)(features, tokens)
            for action, row, thought, found in zip(actions, logits, thoughts, maps, strict=True):
                action.update(logits=row, inner_speech=thought, match_map=found)
        return actions, state

    def features(self, images: Any) -> np.ndarray:
        """Returns what the agent sees in images or paths, compactly, as `[N, P, D]`."""
        backbone = self.backbone
        run = self._compiled("features", lambda x: backbone.compress(backbone.perceive(x)))
        return self._over(run, IMAGES, images)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        if not self.is_stepwise:
            return super().predict(x, *args, **kwargs)
        logits = []
        for batch in self._batches(x, None, PAIRS, BATCH_SIZES[2]):
            images, texts = self.preprocessor.images(batch["images"]), list(batch["captions"])
            logits.append(
                Monologue(self).act(images, texts, self.initial_state(len(texts)))[1].logits
            )
        return np.concatenate(logits)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Tensor:
        # A stepwise agent reads words, and no graph holds those.
        if self.is_stepwise:
            return ops.convert_to_tensor(self.predict(inputs))
        return super().__call__(inputs, *args, **kwargs)

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        state = ops.zeros((ops.shape(inputs["images"])[0], *self.backbone.state_shape))
        return self._act(inputs["images"], inputs["captions"], state)[0]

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
