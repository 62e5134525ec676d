"""The captioner, q(y|x)."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import keras_hub
import numpy as np
from keras import ops

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.data.towers import Tower, TowerPreprocessor
from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.resnet import PatchEmbedding, make_trunk
from keras_intraspeech.layers.text import TextDecoder, WordEmbedding
from keras_intraspeech.models.base import SpeechModel
from keras_intraspeech.models.compiled import across_cores, under_xla
from keras_intraspeech.models.export import export_captioner
from keras_intraspeech.objectives.likelihood import log_likelihood, token_log_probabilities
from keras_intraspeech.objectives.naming import named_features, naming_loss
from keras_intraspeech.presets import Backbone
from keras_intraspeech.tokens import END, PAD, START

SAMPLERS: dict[str, Callable[[], Any]] = {
    "greedy": keras_hub.samplers.GreedySampler,
    "beam": lambda: keras_hub.samplers.BeamSampler(num_beams=3),
    "random": lambda: keras_hub.samplers.RandomSampler(seed=0),
    "top_k": lambda: keras_hub.samplers.TopKSampler(seed=0),
    "top_p": lambda: keras_hub.samplers.TopPSampler(p=0.9, seed=0),
}
_UNNAMED = -8.0
"""The log-odds of naming a patch by a word of which nothing is known."""


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class CaptionerBackbone(Backbone):
    """A ResNet, and a causal transformer that attends to its patches.

    Args:
        vocabulary_size: Tokens that it can write.
        sequence_length: The longest caption, in tokens, counting the end token.
        image_size, channels, strides, blocks, outlines: See `ResNet`.
        num_layers, hidden_dim, num_heads, intermediate_dim: The transformer's sizes.
        features: The arguments of a `FeatureTrunk`, which then takes the ResNet's place.
    """

    def __init__(
        self,
        vocabulary_size: int,
        sequence_length: int = 14,
        image_size: Sequence[int] = (72, 96),
        channels: Sequence[int] = (24, 48, 64),
        strides: Sequence[int] = (2, 2, 2),
        blocks: Sequence[int] = (0, 0, 2),
        num_layers: int = 2,
        hidden_dim: int = 64,
        num_heads: int = 2,
        intermediate_dim: int = 128,
        features: Sequence[int] | None = None,
        outlines: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        vision = image_size, channels, strides, blocks, outlines
        text = dict(num_layers=num_layers, num_heads=num_heads, intermediate_dim=intermediate_dim)
        words = dict(
            vocabulary_size=vocabulary_size, sequence_length=sequence_length, hidden_dim=hidden_dim
        )
        policy = self.dtype_policy
        self.trunk = make_trunk(vision, features, policy)
        self.config = {**self.trunk.sizes, **text, **words}
        self.patches = PatchEmbedding(self.trunk, hidden_dim, dtype=policy)
        embedding = WordEmbedding(**words, dtype=policy)
        self.decoder = TextDecoder(embedding, **text, cross=True, dtype=policy)
        self.naming_head = Linear(
            self.trunk.output_dim,
            vocabulary_size,
            bias_initializer=keras.initializers.Constant(_UNNAMED),
            dtype=policy,
            name="naming_head",
        )
        self.modifier_head = Linear(
            self.trunk.output_dim, vocabulary_size, dtype=policy, name="modifier_head"
        )

    def logits(self, features: Tensor, tokens: Tensor) -> Tensor:
        """Maps the trunk's `[B, P, D]` and captions `[B * K, L]` to `[B * K, L, V]`."""
        return self.decoder.logits(tokens, self.patches(features))

    def word_logits(self, features: Tensor, words: Tensor) -> Tensor:
        """Maps `[B, P, D]` to the log-odds that each patch is named by each token, `[B, P, W]`."""
        head = self.naming_head
        kernel, bias = (
            ops.cast(ops.take(weight, words, axis=-1), features.dtype)
            for weight in (head.kernel, head.bias[None])
        )
        logits = ops.matmul(ops.reshape(features, (-1, head.input_dim)), kernel) + bias
        return ops.reshape(logits, (-1, features.shape[1], len(words)))

    def forget_names(self, words: Any) -> None:
        """Makes these tokens equally unlikely at every patch, before they are first taught.

        A word that no caption has used has learned to shun every object. Taught from there, its
        map can settle on the floor below its thing, which misleads an agent that reads the map.
        """
        kernel, bias = self.naming_head.get_weights()
        kernel[:, words], bias[words] = 0, _UNNAMED
        self.naming_head.set_weights([kernel, bias])

    def naming_loss(
        self, features: Tensor, tokens: Tensor, words: Any, modifier_weight: float = 0.5
    ) -> Tensor:
        """Returns the loss on which of `words` each caption holds, and on the word before each.

        That word, as "red" in "a red ball", is predicted from where the ball seems to be.
        """
        logits = self.word_logits(features, words)
        modifiers = self.modifier_loss(features, logits, tokens, words)
        return naming_loss(logits, words, tokens) + modifier_weight * modifiers

    def modifier_loss(self, features: Tensor, logits: Tensor, tokens: Tensor, words: Any) -> Tensor:
        """Returns the second part of `naming_loss`, given what `word_logits` returned."""
        seen, is_name = named_features(logits, words, tokens[:, 1:], features)
        before = ops.cast(self.modifier_head(seen), "float32")
        return -ops.sum(token_log_probabilities(before, tokens[:, :-1]) * is_name, axis=1)

    def sample(self, features: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        """Draws K captions for each image from uniform `noise` `[B * K, L]`; the same shape."""
        rows, length = ops.shape(noise)
        return self.decoder.write(rows, length, self.patches(features), None, noise, temperature)

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.logits(self.trunk(inputs["images"]), inputs["captions"])


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Captioner(SpeechModel):
    """Describes images.

    Example:
        >>> captioner = kis.Captioner.from_preset("captioner_toyhouse")
        >>> captions = captioner.generate(images)
        >>> captioner.score(images, captions)
    """

    backbone_cls = CaptionerBackbone

    def __init__(
        self,
        backbone: CaptionerBackbone,
        preprocessor: Any,
        default_sampler: str = "greedy",
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, preprocessor, **kwargs)
        self.default_sampler = default_sampler
        self._use_sampler(default_sampler)

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, tower: str | Tower | None = None, **sizes: Any) -> Any:
        """Builds an untrained captioner, on our ResNet or on a `tower` such as "hf://owner/repo"."""
        if tower is None:
            return super().from_tokenizer(tokenizer, **sizes)
        tower = (Tower(tower) if isinstance(tower, str) else tower).pinned()
        features = tower.grid, tower.dim, sizes.get("hidden_dim", 64)
        backbone = cls.backbone_cls(tokenizer.vocabulary_size, features=features, **sizes)
        length = backbone.config["sequence_length"]
        return cls(backbone, TowerPreprocessor(tokenizer, length, tower.get_config(), tower.dim))

    def get_config(self) -> dict[str, Any]:
        own = {} if self.default_sampler == "greedy" else {"default_sampler": self.default_sampler}
        return {**super().get_config(), **own}

    def compile(self, optimizer: Any = "auto", sampler: Any = None, **kwargs: Any) -> None:
        """Chooses how to train and how to decode.

        Args:
            optimizer: As in Keras.
            sampler: "greedy", "beam", "random", "top_k", "top_p", or a keras-hub sampler. By
                default it is `default_sampler`, which a preset stores.
            **kwargs: The other arguments of `keras.Model.compile`.
        """
        self._use_sampler(self.default_sampler if sampler is None else sampler)
        super().compile(optimizer, **kwargs)

    def _use_sampler(self, sampler: Any) -> None:
        if isinstance(sampler, str):
            if sampler not in SAMPLERS:
                raise unknown_name("sampler", sampler, SAMPLERS)
            sampler = SAMPLERS[sampler]()
        self.sampler = sampler

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        features, tokens = self.backbone.trunk(inputs["images"]), inputs["captions"]
        return self.caption_loss(features, tokens) + self.naming_loss(features, tokens)

    def caption_loss(self, features: Tensor, tokens: Tensor) -> Tensor:
        """Returns -log q(y|x) for the trunk's `[B, P, D]` and captions `[B, L]`."""
        return -log_likelihood(self.backbone.logits(features, tokens), tokens)

    def naming_loss(self, features: Tensor, tokens: Tensor, modifier_weight: float = 0.5) -> Tensor:
        """Returns the backbone's `naming_loss`, over every word that is not a stop word."""
        words = content_tokens(self.preprocessor.tokenizer)
        return self.backbone.naming_loss(features, tokens, words, modifier_weight)

    def generate(self, images: Any, max_length: int | None = None, seed: int = 0) -> list[str]:
        """Returns a caption for each image. The same call gives the same captions.

        Args:
            images: uint8 `[N, H, W, 3]` of any size, or a list of images or paths.
            max_length: The most tokens to write, up to the model's own limit.
            seed: Decides what a random sampler draws.
        """
        limit = self.preprocessor.sequence_length
        if max_length is not None and max_length < 1:
            raise ValueError(f"max_length must be at least 1. Got {max_length}.")
        length = min(max_length or limit, limit)
        for variable in self.sampler.variables:
            variable.assign(np.array([seed, 0], variable.dtype))
        rows = [self._writer(length, len(x) == 1)(x) for x in self._image_batches(images)]
        return self.preprocessor.tokenizer.decode(np.concatenate(rows))

    def sample(
        self, images: Any, rng: np.random.Generator, count: int = 1, temperature: float = 1.0
    ) -> list[str]:
        """Draws `count` captions from q(y|x) for each image in turn, whatever the sampler is."""
        backbone, length = self.backbone, self.preprocessor.sequence_length

        def written(x: Tensor, noise: Tensor) -> Tensor:
            flat = ops.reshape(noise, (-1, length))
            return ops.reshape(backbone.sample(backbone.trunk(x), flat, temperature), noise.shape)

        draw = self._compiled(("sample", count, temperature), written)
        rows = [
            draw(batch, rng.random((len(batch), count, length), np.float32))
            for batch in self._image_batches(images)
        ]
        return self.preprocessor.tokenizer.decode(np.concatenate(rows).reshape(-1, length))

    def score(self, images: Any, captions: Sequence[str]) -> np.ndarray:
        """Returns log q(caption | image) for each pair. A caption past the limit is cut."""
        run = self._compiled(
            "score", lambda x, y: log_likelihood(self.backbone({"images": x, "captions": y}), y)
        )
        return np.concatenate([run(*pair) for pair in self._pair_batches(images, captions)])

    def embed(self, images: Any) -> np.ndarray:
        """Returns a vector of length 1 for each image. Like images have a high dot product."""
        if isinstance(self.preprocessor, TowerPreprocessor):
            rows = [batch[:, 0].astype(np.float32) for batch in self._image_batches(images)]
        else:
            run = self._compiled("embed", lambda x: ops.mean(self.backbone.trunk(x), axis=1))
            rows = [run(batch) for batch in self._image_batches(images)]
        return keras.utils.normalize(np.concatenate(rows))

    def locate(self, images: Any, tokens: Sequence[int]) -> np.ndarray:
        """Returns the log-odds that each patch is named by each token, `[N, rows, columns, W]`."""
        backbone, words = self.backbone, np.array(tokens, np.int32)
        run = self._compiled(
            ("locate", *tokens), lambda x: backbone.word_logits(backbone.trunk(x), words)
        )
        logits = np.concatenate([run(batch) for batch in self._image_batches(images)])
        return logits.reshape(len(logits), *backbone.trunk.grid, len(words))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes a TensorFlow SavedModel that captions without this package."""
        export_captioner(self, path)

    def _writer(self, length: int, is_single: bool) -> Callable[[np.ndarray], np.ndarray]:
        if type(self.sampler) is not keras_hub.samplers.GreedySampler:
            decode = partial(self._decode, length=length)
            return self._compiled(("generate", length), decode, self.sampler.variables)
        backbone = self.backbone

        def write(features: Tensor) -> Tensor:
            return backbone.decoder.write(features.shape[0], length, backbone.patches(features))

        # On a CPU, XLA is faster at the decoder's small steps and slower at many convolutions.
        each = write if self._chosen_xla is False else under_xla(write)
        greedy = across_cores(lambda images: each(backbone.trunk(images)))

        return self._compiled(("greedy", length, is_single), greedy, xla=is_single or None)

    def _decode(self, images: Tensor, length: int) -> Tensor:
        backbone = self.backbone
        rows = images.shape[0]
        step, cache = backbone.decoder.begin(rows, length, backbone.patches(backbone.trunk(images)))
        vocabulary = ops.arange(backbone.config["vocabulary_size"])

        def next_logits(prompt: Tensor, cache: Any, index: Tensor) -> tuple[Tensor, None, Any]:
            previous = ops.take(prompt, index - 1, axis=1)
            logits, cache = step(previous, index - 1, cache)
            # A finished caption can only repeat its end, so beam search compares whole captions.
            only_end = ops.where(ops.equal(vocabulary, END), 0.0, -1e4)
            return ops.where(ops.equal(previous, END)[:, None], only_end, logits), None, cache

        prompt = np.full((rows, length + 1), PAD, np.int32)
        prompt[:, 0] = START
        tokens = self.sampler(
            next_logits,
            ops.convert_to_tensor(prompt),
            cache,
            index=1,
            stop_token_ids=[END],
            model=backbone,
        )
        return tokens[:, 1:]
