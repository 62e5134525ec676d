"""Training an agent: cloning, the caption loss and caption matching."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import keras
from keras import ops

from keras_intraspeech.data.text import content_tokens, named_tokens
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.models.agent.networks import ANSWERING, CAPTIONING, merged
from keras_intraspeech.objectives.likelihood import action_loss, log_likelihood, masked_mean
from keras_intraspeech.objectives.replicas import gathered
from keras_intraspeech.training.episode_batches import EpisodeBatches, Rewording
from keras_intraspeech.training.episodes import NarratedEpisodes, narrate
from keras_intraspeech.training.trainer import Trainer

_FORESIGHT_FRAMES = 96

ExtraLoss = Callable[[dict[str, Tensor], dict[str, Tensor]], Tensor]
"""Maps a batch and the agent's `"core"` and `"move_logits"`, each `[B, T, ...]`, to a scalar."""


class AgentTrainer(Trainer):
    """Clones demonstrations, while a frozen captioner narrates them.

    The loss is `cloning + caption_weight * caption + matching_weight * matching`. If
    `agent.backbone.trunk.trainable` is False, its features are computed once and cached. A grounded
    agent's instructions are changed by `Rewording`, and what the narration names joins its `names`.

    Args:
        agent: Trained in place.
        captioner: The narrator. None trains a silent agent, by cloning alone.
        cloning_weight: Of the demonstrated moves' and words' negative log-likelihood.
        caption_weight: Of the language policy's loss on the narration; 0 switches it off.
        matching_weight: Of telling a frame's narration from another's; 0 switches it off.
        foresight_weight: Of predicting, at earlier steps, what the demonstrator will say. One
            answer at the end of a long search is otherwise a faint signal.
        reference_weight: Of a grounded agent's attending to the words that captions used as names.
            Cloning alone can learn to attend to none in a task that they help only late in.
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
        foresight_weight: float = 0.0,
        reference_weight: float = 0.0,
        extra_losses: Mapping[str, ExtraLoss] | None = None,
        unroll_length: int = 32,
        caption_frames: int = 16,
        matching_frames: int = 64,
        word_dropout: float = 0.25,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        weights = dict(
            cloning=cloning_weight,
            caption=caption_weight,
            matching=matching_weight,
            foresight=foresight_weight,
            reference=reference_weight,
        )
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
        self.foresight_frames = _FORESIGHT_FRAMES if foresight_weight else 0

    def frozen_layers(self) -> list[keras.Layer]:
        return [] if self.captioner is None else [self.captioner]

    def settings(self) -> dict[str, Any]:
        weights = {f"{name}_weight": weight for name, weight in self.term_weights.items()}
        return super().settings() | weights

    def narrate(self, episodes: Iterable[Any]) -> NarratedEpisodes:
        """Encodes and narrates episodes. `fit` does this itself; call it to reuse the result."""
        speaks = self.caption_frames or self.matching_frames
        return narrate(episodes, self.agent, self.captioner if speaks else None, self.seed)

    def fit(self, x: Any, batch_size: int = 8, **kwargs: Any) -> keras.callbacks.History:
        """Trains on episodes with RLDS's field names, such as `kis.record_episodes` returns.

        Args:
            x: A list, a generator, or a `tf.data` or TFDS data set; or `narrate`'s result. It is
                read once, and frames past 256 MB are kept on disk.
            batch_size: Rows of `unroll_length` steps in a batch.
            **kwargs: Keras's arguments, and those of `Trainer.fit_batches`.
        """
        if kwargs.get("validation_data") is not None:
            kwargs["validation_data"] = self._batches(kwargs["validation_data"], batch_size)
        return self.fit_batches(self._batches(x, batch_size), **kwargs)

    def evaluate(self, x: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Returns the losses on episodes. To score play, use `kis.evaluate`."""
        if not kwargs.get("_use_cached_eval_dataset"):
            x = self._batches(x, batch_size or 8)
        return super().evaluate(x, **kwargs)

    def _batches(self, episodes: Any, batch_size: int) -> EpisodeBatches:
        if isinstance(episodes, EpisodeBatches):
            return episodes
        narrated = episodes if isinstance(episodes, NarratedEpisodes) else self.narrate(episodes)
        return EpisodeBatches(
            narrated,
            batch_size,
            self.unroll_length,
            self.caption_frames,
            self.matching_frames,
            self.word_dropout,
            self.seed,
            self.foresight_frames,
            self._rewording(narrated) if self.agent.is_grounded else None,
        )

    def _rewording(self, episodes: NarratedEpisodes) -> Rewording:
        config, tokenizer = self.agent.backbone.config, self.agent.preprocessor.tokenizer
        if episodes.captions is not None:
            config["names"] = sorted(
                {*config["names"], *named_tokens(tokenizer, episodes.captions)}
            )
        if not config["names"]:
            warnings.warn(
                "This grounded agent has no names, so it will learn no word from speech. Give "
                "AgentTrainer a captioner, or Agent.from_captioner the tokens as `names`.",
                stacklevel=4,
            )
        return Rewording(episodes.instructions, config["names"], tokenizer.vocabulary_size)

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        backbone, mask = self.agent.backbone, batch["mask"]
        features = backbone.expand(merged(batch["frames"]))
        core = backbone.follow(features, batch)
        logits, gate = backbone.policy(core)

        # The steps that speech is learned at are counted through the whole batch.
        everywhere = gathered(features), merged(gathered(core))

        def speech_loss(steps: Tensor, tokens: Tensor, mode: int, wanted: Tensor) -> Tensor:
            seen, thought = (ops.take(x, steps, axis=0) for x in everywhere)
            loss = -log_likelihood(backbone.speech_logits(tokens, seen, thought, mode), tokens)
            return masked_mean(loss, ops.take(merged(gathered(wanted)), steps))

        speaks = ops.cast(batch["speaks"], "float32")
        acting = action_loss(logits, gate, batch["moves"], speaks)
        saying = speech_loss(batch["spoken_steps"], batch["spoken_words"], ANSWERING, speaks)
        terms = {"cloning": masked_mean(acting + speaks * saying, mask)}
        if "coming_words" in batch:
            steps, words = batch["coming_steps"], batch["coming_words"]
            terms["foresight"] = speech_loss(steps, words, ANSWERING, batch["will_speak"])
        if self.term_weights["reference"] and "is_name" in batch:
            terms["reference"] = backbone.reference_loss(batch["heard_texts"], batch["is_name"])
        if "captions" in batch:
            steps, captions = batch["caption_steps"], batch["captions"]
            terms["caption"] = speech_loss(steps, captions, CAPTIONING, mask)
        if "matching_captions" in batch:
            seen = backbone.expand(batch["matching_frames"])
            words = content_tokens(self.agent.preprocessor.tokenizer)
            matching = backbone.matching_loss(seen, batch["matching_captions"], words)
            terms["matching"] = ops.mean(matching)
        outputs = {"core": core, "move_logits": logits}
        extra = {name: loss(batch, outputs) for name, loss in self.extra_losses.items()}
        weighted = [self.term_weights[name] * value for name, value in terms.items()]
        return {
            "loss": sum([*weighted, *extra.values()]),
            "move_accuracy": masked_mean(ops.equal(ops.argmax(logits, -1), batch["moves"]), mask),
            **{f"{name}_loss": value for name, value in terms.items()},
            **extra,
        }
