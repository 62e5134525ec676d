"""Teaching a captioner's trunk new names, while it goes on seeing all else as it did."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_intraspeech.data.batching import SteppedBatches
from keras_intraspeech.data.images import jitter
from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.resnet import ResNet
from keras_intraspeech.models import Captioner
from keras_intraspeech.tokens import PAD
from keras_intraspeech.training.trainer import Trainer

_HEAD_GAIN = 20.0
"""Lets the new names' weights grow from zero in a few hundred steps."""
_NOTICED = 2.5
"""Added to the old names' log-odds, so that faint sightings are kept as well as clear ones."""
_NAMED_WEIGHT = 0.3
"""Of a frame that is given the name. Such frames are far commoner in a lesson than in a house."""
_TOY_WEIGHT = 30.0
"""How much more drift counts on a known toy than on a wall."""
_MODIFIER_WEIGHT, _DRIFT_WEIGHT, _FORGETTING_WEIGHT = 0.3, 1.0, 0.15
_RECOLORED = 0.2


class Examples(NamedTuple):
    """Frames `[N, H, W, 3]`, and for each new name `[N, W]` what is said of it.

    Attributes:
        named: 1 where the thing is named, 0 where it is not, and -1 where that is not known.
        before: The token before the name, or `PAD`.
    """

    images: np.ndarray
    named: np.ndarray
    before: np.ndarray

    @classmethod
    def uncaptioned(cls, images: np.ndarray, named: np.ndarray) -> "Examples":
        """Returns examples without the words before the names."""
        return cls(images, named.astype(np.int32), np.full(named.shape, PAD, np.int32))


class LessonBatches(SteppedBatches):
    """Batches that take a fixed number of frames from each of several sets of `Examples`."""

    def __init__(self, sources: Sequence[tuple[Examples, int]], seed: int) -> None:
        super().__init__(1, seed)
        self.sources = [(examples, size) for examples, size in sources if len(examples.images)]

    def batch(self, step: int) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, step])
        parts, sizes = [], [size for _, size in self.sources]
        sizes[0] += self.spread.rounded_up(sum(sizes)) - sum(sizes)
        for (examples, _), size in zip(self.sources, sizes, strict=True):
            places = rng.integers(len(examples.images), size=size)
            parts.append([column[places] for column in examples])
        images, named, before = (np.concatenate(column) for column in zip(*parts, strict=True))
        images = jitter(images, rng, zoom=0.3, shrink=0.45)
        # A few frames show few colours, and a name must not come to mean those.
        for index in np.flatnonzero(rng.random(len(images)) < _RECOLORED):
            images[index], before[index] = images[index][..., rng.permutation(3)], PAD
        return {"images": images, "named": named, "before": before}


class LessonTrainer(Trainer):
    """Fits the trunk and one new row of the naming head for each new name.

    Away from the newly named things, the trunk is held to the features that it gave before. So
    whatever reads it, such as an agent's policy, goes on working without being trained.

    Args:
        captioner: Trained in place. Call `conclude` to write the new rows into it.
        new_names, old_names: Tokens.
    """

    def __init__(
        self,
        captioner: Captioner,
        new_names: Sequence[int],
        old_names: Sequence[int],
        **kwargs: Any,
    ) -> None:
        super().__init__(["naming_loss", "modifier_loss", "drift", "forgetting"], **kwargs)
        self.speech = captioner.backbone
        self.new_names, self.old_names = np.array(new_names), np.array(old_names, np.int32)
        trunk = self.speech.trunk
        self.earlier_trunk = ResNet(**trunk.sizes, dtype=trunk.dtype_policy)
        self.earlier_trunk.set_weights(trunk.get_weights())
        self.new_head = Linear(
            trunk.output_dim,
            len(new_names),
            kernel_initializer="zeros",
            bias_initializer=keras.initializers.Constant(-9.0),
            name="new_head",
        )

    def frozen_layers(self) -> list[keras.Layer]:
        speech = self.speech
        heads = [speech.naming_head, speech.modifier_head]
        return [self.earlier_trunk, speech.patches, speech.decoder, *heads]

    def conclude(self) -> None:
        """Writes the new names into the captioner's naming head."""
        kernel, bias = self.speech.naming_head.get_weights()
        new_kernel, new_bias = self.new_head.get_weights()
        kernel[:, self.new_names], bias[self.new_names] = _HEAD_GAIN * new_kernel, new_bias
        self.speech.naming_head.set_weights([kernel, bias])

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        speech, named = self.speech, batch["named"]
        features = ops.cast(speech.trunk(batch["images"]), "float32")
        earlier = ops.stop_gradient(ops.cast(self.earlier_trunk(batch["images"]), "float32"))
        logits = self.new_head(_HEAD_GAIN * features)
        yes, no = (ops.cast(ops.equal(named, value), "float32") for value in (1, 0))
        surprise = ops.binary_crossentropy(yes, ops.logsumexp(logits, axis=1), from_logits=True)
        naming = ops.mean(ops.sum(surprise * (_NAMED_WEIGHT * yes + no), axis=1))

        attention = ops.softmax(ops.stop_gradient(logits), axis=1)
        seen = ops.matmul(ops.swapaxes(attention, 1, 2), features)
        surprise = ops.sparse_categorical_crossentropy(
            batch["before"], ops.cast(speech.modifier_head(seen), "float32"), from_logits=True
        )
        is_said = ops.cast(ops.not_equal(batch["before"], PAD), "float32")
        modifier = ops.mean(ops.sum(surprise * is_said, axis=1))

        peaks = attention / ops.max(attention, axis=1, keepdims=True) * (1 - no[:, None])
        peaks = ops.reshape(ops.max(peaks, axis=-1), (-1, *speech.trunk.grid, 1))
        kept = 1 - ops.reshape(ops.max_pool(peaks, 3, 1, "same"), (-1, features.shape[1], 1))
        now, then = (speech.word_logits(x, self.old_names) + _NOTICED for x in (features, earlier))
        weights = kept * (1 + _TOY_WEIGHT * ops.sigmoid(ops.max(then, axis=-1, keepdims=True)))
        drift = ops.mean(weights * ops.square(features - earlier))
        change = (ops.sigmoid(now) - ops.sigmoid(then)) * (now - then)
        forgetting = ops.mean(ops.sum(kept * change, axis=(1, 2)))
        return {
            "loss": naming
            + _MODIFIER_WEIGHT * modifier
            + _DRIFT_WEIGHT * drift
            + _FORGETTING_WEIGHT * forgetting,
            "naming_loss": naming,
            "modifier_loss": modifier,
            "drift": drift,
            "forgetting": forgetting,
        }
