"""Training an agent: cloning, the caption loss and caption matching."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import keras
from keras import ops

from keras_intraspeech.checks import check_counts
from keras_intraspeech.data.batching import Batches
from keras_intraspeech.data.text import content_tokens, named_tokens
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.models.agent.networks import ANSWERING, CAPTIONING, merged
from keras_intraspeech.objectives.likelihood import action_loss, log_likelihood, masked_mean
from keras_intraspeech.objectives.replicas import gathered
from keras_intraspeech.training.agents.episode_batches import EpisodeBatches, Rewording
from keras_intraspeech.training.agents.episodes import NarratedEpisodes, narrate
from keras_intraspeech.training.trainer import Trainer

_FORESIGHT_FRAMES = 96

ExtraLoss = Callable[[dict[str, Tensor], dict[str, Tensor]], Tensor]
"""Maps a batch and the agent's `"core"` and `"move_logits"`, each `[B, T, ...]`, to a scalar."""


class AgentTrainer(Trainer):
    """Clones demonstrations, while a frozen captioner narrates them.

    The loss is `cloning + caption_weight * caption + matching_weight * matching`. If
    `agent.backbone.trunk.trainable` is False, its features are computed once and cached. A grounded
    agent's instructions are changed by `Rewording`, and what the narration names joins its `names`.

    `fit` takes episodes with RLDS's field names, such as `kis.record_episodes` returns: a list, a
    generator, or a `tf.data` or TFDS data set. They are read once, and frames past 256 MB are kept
    on disk. A batch has 8 rows by default, and `sample_weight` has one number for each episode.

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
        unroll_length: Steps in a row of a batch. Episodes are packed end to end, and a longer one
            is cut. None makes a row as long as the longest episode.
        caption_frames, matching_frames: Frames in a batch for each speech loss.
        word_dropout: The share of a caption's tokens that matching hides, so that no one word,
            such as a colour, can stand in for the others.
        seed: Decides the narration and the order of the data.

    Example:
        >>> captioner = kis.Captioner.from_preset("captioner_toyhouse")
        >>> agent = kis.Agent.from_tokenizer(captioner.preprocessor.tokenizer, num_moves=9)
        >>> episodes = kis.record_episodes(gymnasium.make("intraspeech/Toyhouse-v0"), episodes=2)
        >>> history = kis.AgentTrainer(agent, captioner).fit(episodes, verbose=0)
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
        unroll_length: int | None = 32,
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
        backbone = self.agent.backbone
        own = [backbone.restater, backbone.speech] if self.agent.is_stepwise else []
        return own if self.captioner is None else [*own, self.captioner]

    def settings(self) -> dict[str, Any]:
        weights = {f"{name}_weight": weight for name, weight in self.term_weights.items()}
        return super().settings() | weights

    def narrate(self, episodes: Iterable[Any]) -> NarratedEpisodes:
        """Encodes and narrates episodes. `fit` does this itself; call it to reuse the result."""
        speaks = self.caption_frames or self.matching_frames
        return narrate(episodes, self.agent, self.captioner if speaks else None, self.seed)

    def idle_layers(self) -> list[keras.Layer]:
        if not self.agent.is_grounded:
            return []
        speech, is_narrated = self.agent.backbone.speech, self.captioner is not None
        idle = [] if is_narrated and self.caption_frames else [speech.patches, speech.decoder]
        heads = [speech.naming_head, speech.modifier_head]
        return idle if is_narrated and self.matching_frames else idle + heads

    def prepare(self, x: Any, y: Any, batch_size: int | None, weights: Any = None) -> Batches:
        if y is not None:
            raise ValueError("Episodes hold their own actions: fit(episodes, batch_size=...).")
        if isinstance(x, EpisodeBatches):
            return super().prepare(x, y, batch_size, weights)
        check_counts(1, batch_size=8 if batch_size is None else batch_size)
        episodes = x if isinstance(x, NarratedEpisodes) else self.narrate(x)
        return EpisodeBatches(
            episodes,
            batch_size or 8,
            self.unroll_length or int(episodes.lengths.max()),
            self.caption_frames,
            self.matching_frames,
            self.word_dropout,
            self.seed,
            self.foresight_frames,
            self._rewording(episodes)
            if self.agent.is_grounded and not self.agent.is_stepwise
            else None,
            weights,
        )

    def get_config(self) -> dict[str, Any]:
        speech = getattr(self.agent.backbone, "speech", None)
        is_own = self.captioner is not None and self.captioner.backbone is speech
        return super().get_config() | ({"captioner": "own"} if is_own else {})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = keras.saving.deserialize_keras_object(config)
        if arguments.get("captioner") == "own":
            arguments["captioner"] = arguments["agent"].as_captioner()
        return cls(**arguments)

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
                stacklevel=2,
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
            loss *= ops.take(merged(gathered(batch["weights"])), steps)
            return masked_mean(loss, ops.take(merged(gathered(wanted)), steps))

        speaks = ops.cast(batch["speaks"], "float32")
        acting = action_loss(logits, gate, batch["moves"], speaks)
        saying = speech_loss(batch["spoken_steps"], batch["spoken_words"], ANSWERING, speaks)
        terms = {"cloning": masked_mean(acting * batch["weights"] + speaks * saying, mask)}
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
            terms["matching"] = ops.mean(matching * batch["matching_weights"])
        outputs = {"core": core, "move_logits": logits}
        extra = {name: loss(batch, outputs) for name, loss in self.extra_losses.items()}
        weighted = [self.term_weights[name] * value for name, value in terms.items()]
        return {
            "loss": sum([*weighted, *extra.values()]),
            "move_accuracy": masked_mean(ops.equal(ops.argmax(logits, -1), batch["moves"]), mask),
            **{f"{name}_loss": value for name, value in terms.items()},
            **extra,
        }
