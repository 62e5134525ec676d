"""Training an agent: cloning, the caption loss and caption matching."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import keras
from keras import ops

from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.models.agent_backbone import ANSWERING, CAPTIONING
from keras_intraspeech.objectives.likelihood import log_likelihood, masked_mean
from keras_intraspeech.objectives.matching import matching_loss
from keras_intraspeech.training.experience import EpisodeBatches, NarratedEpisodes, narrate
from keras_intraspeech.training.trainer import Trainer

ExtraLoss = Callable[[dict[str, Tensor], dict[str, Tensor]], Tensor]
"""Maps a batch and the agent's `"core"` and `"move_logits"`, each `[B, T, ...]`, to a scalar."""


class AgentTrainer(Trainer):
    """Clones demonstrations, while a frozen captioner narrates them.

    The loss is `cloning + caption_weight * caption + matching_weight * matching`. If
    `agent.backbone.trunk.trainable` is False, its features are computed once and cached.

    Args:
        agent: Trained in place.
        captioner: The narrator. None trains a silent agent, by cloning alone.
        cloning_weight: Of the demonstrated moves' and words' negative log-likelihood.
        caption_weight: Of the language policy's loss on the narration; 0 switches it off.
        matching_weight: Of telling a frame's narration from another's; 0 switches it off.
        extra_losses: More terms by name, each an `ExtraLoss`.
        unroll_length: Steps in a row of a batch. Episodes are packed end to end.
        caption_frames, matching_frames: Frames in a batch for each speech loss.
        word_dropout: The share of a caption's tokens that matching hides, so that no one word,
            such as a colour, can stand in for the others.
        seed: Decides the narration and the order of the data.

    Example:
        >>> trainer = kis.AgentTrainer(agent, captioner)
        >>> trainer.compile()
        >>> trainer.fit(kis.record_episodes(env, episodes=1000), epochs=5)
    """

    def __init__(
        self,
        agent: Agent,
        captioner: Captioner | None = None,
        *,
        cloning_weight: float = 1.0,
        caption_weight: float = 0.1,
        matching_weight: float = 1.0,
        extra_losses: Mapping[str, ExtraLoss] | None = None,
        unroll_length: int = 32,
        caption_frames: int = 16,
        matching_frames: int = 64,
        word_dropout: float = 0.25,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        weights = dict(cloning=cloning_weight, caption=caption_weight, matching=matching_weight)
        if min(weights.values()) < 0:
            raise ValueError(f"Loss weights cannot be negative. Got {weights}.")
        extra = dict(extra_losses or {})
        names = ["loss", *(f"{name}_loss" for name in weights), "move_accuracy"]
        if taken := sorted(set(extra) & set(names)):
            raise ValueError(f"An extra loss needs a name of its own; {taken[0]!r} is taken.")
        super().__init__([*names[1:], *extra], seed, **kwargs)
        self.agent, self.captioner = agent, captioner
        self.term_weights, self.extra_losses = weights, extra
        self.unroll_length, self.word_dropout = unroll_length, word_dropout
        self.caption_frames = caption_frames if caption_weight else 0
        self.matching_frames = matching_frames if matching_weight else 0

    def frozen_layers(self) -> list[keras.Layer]:
        return [] if self.captioner is None else [self.captioner]

    def narrate(self, episodes: Iterable[Any]) -> NarratedEpisodes:
        """Encodes and narrates episodes. `fit` does this itself; call it to reuse the result."""
        speaks = self.caption_frames or self.matching_frames
        return narrate(episodes, self.agent, self.captioner if speaks else None, self.seed)

    def fit(self, x: Any, batch_size: int = 8, **kwargs: Any) -> keras.callbacks.History:
        """Trains on episodes with RLDS's field names, such as `kis.record_episodes` returns.

        Args:
            x: The episodes, which are read once and kept in memory; or `narrate`'s result.
            batch_size: Rows of `unroll_length` steps in a batch.
            **kwargs: Keras's arguments, and those of `Trainer.fit_batches`.
        """
        if kwargs.get("validation_data") is not None:
            kwargs["validation_data"] = self._batches(kwargs["validation_data"], batch_size)
        return self.fit_batches(self._batches(x, batch_size), **kwargs)

    def evaluate(self, x: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Returns the losses on episodes. To score play, use `kis.evaluate`."""
        return super().evaluate(self._batches(x, batch_size or 8), **kwargs)

    def _batches(self, episodes: Any, batch_size: int) -> EpisodeBatches:
        if isinstance(episodes, EpisodeBatches):
            return episodes
        return EpisodeBatches(
            episodes if isinstance(episodes, NarratedEpisodes) else self.narrate(episodes),
            batch_size,
            self.unroll_length,
            self.caption_frames,
            self.matching_frames,
            self.word_dropout,
            self.seed,
        )

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        backbone, mask = self.agent.backbone, batch["mask"]
        frames = _merged(batch["frames"])
        summaries = backbone.encode(self._see(frames), _merged(batch["instructions"]))
        summaries = ops.reshape(summaries, (-1, self.unroll_length, summaries.shape[-1]))
        core = backbone.unroll(summaries, batch["is_first"])
        logits, gate = backbone.policy(core)

        def speech_loss(steps: Tensor, tokens: Tensor, mode: int, wanted: Tensor) -> Tensor:
            patches = self._see(ops.take(frames, steps, axis=0))
            offset = backbone.speech_offset(ops.take(_merged(core), steps, axis=0), mode)
            loss = -log_likelihood(backbone.decoder.logits(tokens, patches, offset), tokens)
            return masked_mean(loss, ops.take(_merged(wanted), steps))

        speaks = ops.cast(batch["speaks"], "float32")
        moving = ops.sparse_categorical_crossentropy(batch["moves"], logits, from_logits=True)
        gating = ops.binary_crossentropy(speaks, gate, from_logits=True)
        saying = speech_loss(batch["spoken_steps"], batch["spoken_words"], ANSWERING, speaks)
        terms = {"cloning": masked_mean(moving + gating + speaks * saying, mask)}
        if "captions" in batch:
            steps, captions = batch["caption_steps"], batch["captions"]
            terms["caption"] = speech_loss(steps, captions, CAPTIONING, mask)
        if "matching_captions" in batch:
            patches = self._see(batch["matching_frames"])
            read = backbone.encode(patches, _merged(batch["matching_captions"]))
            terms["matching"] = ops.mean(matching_loss(ops.reshape(backbone.match(read), (-1, 2))))
        outputs = {"core": core, "move_logits": logits}
        extra = {name: loss(batch, outputs) for name, loss in self.extra_losses.items()}
        weighted = [self.term_weights[name] * value for name, value in terms.items()]
        return {
            "loss": sum([*weighted, *extra.values()]),
            "move_accuracy": masked_mean(ops.equal(ops.argmax(logits, -1), batch["moves"]), mask),
            **{f"{name}_loss": value for name, value in terms.items()},
            **extra,
        }

    def _see(self, frames: Tensor) -> Tensor:
        backbone = self.agent.backbone
        are_pixels = len(frames.shape) == 4
        return backbone.see(backbone.trunk(frames) if are_pixels else frames)


def _merged(x: Tensor) -> Tensor:
    """Joins the first two axes."""
    return ops.reshape(x, (-1, *x.shape[2:]))
