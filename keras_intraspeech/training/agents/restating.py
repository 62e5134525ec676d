"""Teaching a stepwise agent to say an order again in steps."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.data.hearing import pieces_of
from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.restater import HEARD_LENGTH, SAID_LENGTH, Numbering, flags
from keras_intraspeech.models import Agent
from keras_intraspeech.models.agent.monologue import AFTER, EARLIER_STEPS, PARDON, THEN
from keras_intraspeech.objectives.likelihood import log_likelihood
from keras_intraspeech.training.trainer import Trainer

Example = tuple[Sequence[Any], str, Sequence[Any] | None, Collection[str]]
"""The steps before, an order, its steps or None to refuse it, and the names of its things."""
_STRANGE, _LOST = 0.02, 0.015
"""The chances that a word is made strange or left out, so that none is relied on alone."""
_COMMON, _STRANGE_IF_RARE = 400, 0.3
"""A word outside so many of the likeliest is more often strange, as a new one would be."""


class RestatingTrainer(Trainer):
    """Trains only a stepwise agent's restater, on what `encode` gives."""

    def __init__(self, agent: Agent, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(["exact"], seed, **kwargs)
        self.agent = agent

    def frozen_layers(self) -> list[keras.Layer]:
        backbone = self.agent.backbone
        return [layer for layer in backbone.layers if layer is not backbone.restater]

    def encode(self, examples: Iterable[Example]) -> dict[str, np.ndarray]:
        """Returns examples as arrays, without those that are too long."""
        config, rng = self.agent.backbone.config, np.random.default_rng(self.seed)
        numbering, known, rows = Numbering(config["words"]), set(self.agent.names), []
        common = set(config["words"][:_COMMON])
        for earlier, text, steps, names in examples:
            before = f" {THEN} ".join(map(str, earlier[-EARLIER_STEPS:])).split()
            said = [PARDON] if steps is None else f" {THEN} ".join(map(str, steps)).split()
            line, words = [*before, AFTER], pieces_of(text)
            for word, luck in zip(words, rng.random(len(words)), strict=True):
                word = config["synonyms"].get(word, word)
                strange = _STRANGE if word in common else _STRANGE_IF_RARE
                if luck > strange + _LOST or word in said or len(words) < 5:
                    line.append(word)
                elif luck > _LOST:
                    line.append(f"{word}?")
            if len(line) < HEARD_LENGTH and len(said) < SAID_LENGTH:
                blanks = numbering.blanks(line, rng)
                heard = numbering.encode(line, blanks, HEARD_LENGTH)
                told = numbering.encode(said, blanks, SAID_LENGTH)
                rows.append(np.array([*heard, *flags(line, {*known, *names}), *told], np.int16))
        parts = np.split(np.array(rows, np.int32), [HEARD_LENGTH, 2 * HEARD_LENGTH], axis=1)
        return dict(zip(("heard", "is_name", "said"), parts, strict=True))

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        said = batch["said"]
        logits = self.agent.backbone.restater.logits(batch["heard"], batch["is_name"], said)
        is_right = ops.logical_or(ops.equal(ops.argmax(logits, -1), said), ops.equal(said, 0))
        exact = ops.mean(ops.cast(ops.all(is_right, axis=1), "float32"))
        return {"loss": -ops.mean(log_likelihood(logits, said)), "exact": exact}
