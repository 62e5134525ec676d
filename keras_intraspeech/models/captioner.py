"""The captioner, q(y|x)."""

import copy
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.data.towers import Tower, TowerPreprocessor
from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.resnet import PatchEmbedding, make_trunk
from keras_intraspeech.layers.text import TextDecoder, WordEmbedding
from keras_intraspeech.models.base import IMAGES, PAIRS, SpeechModel
from keras_intraspeech.models.compiled import across_cores, under_xla
from keras_intraspeech.models.export import export_captioner
from keras_intraspeech.objectives.likelihood import log_likelihood, token_log_probabilities
from keras_intraspeech.objectives.naming import named_features, naming_loss
from keras_intraspeech.presets import Backbone
from keras_intraspeech.tokens import END, PAD, START

SAMPLERS: dict[str, tuple[str, dict[str, Any]]] = {
    "greedy": ("GreedySampler", {}),
    "beam": ("BeamSampler", dict(num_beams=3)),
    "random": ("RandomSampler", dict(seed=0)),
    "top_k": ("TopKSampler", dict(seed=0)),
    "top_p": ("TopPSampler", dict(p=0.9, seed=0)),
}
"""Each name's class in `keras_hub.samplers`, and its arguments."""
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
        names: The tokens that its training captions have used as names. `fit` adds to them.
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
        names: Sequence[int] = (),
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
        self.config |= {"names": list(names)} if names else {}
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
        earlier = tokens[:, :-1] * ops.cast(is_name, tokens.dtype)
        return -ops.sum(token_log_probabilities(before, earlier) * is_name, axis=1)

    def sample(self, features: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        """Draws K captions for each image from uniform `noise` `[B * K, L]`; the same shape."""
        rows, length = ops.shape(noise)
        return self.decoder.write(rows, length, self.patches(features), None, noise, temperature)

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.logits(self.trunk(inputs["images"]), inputs["captions"])


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class Captioner(SpeechModel):
    """Describes images.

    Called on images, it returns the token ids of their greedy captions, `[N, L]`. Called on a dict
    of "images" and "captions", it returns the logits of each token, `[N, L, V]`.

    `fit(images, captions)` is supervised. With `unlabeled=` more images, or on `kis.data.mix`, it
    also learns from those by the paper's objective, through a `kis.training.WordSpeech`.

    Args:
        backbone: Its networks.
        preprocessor: Turns images and text into the backbone's arrays.
        default_sampler: The name of the sampler to use where `compile` is given none.

    Example:
        >>> captioner = kis.Captioner.from_preset("captioner_toyhouse")
        >>> captions = captioner.generate(images)
        >>> captioner.score(images, captions).shape
        (8,)
    """

    backbone_cls = CaptionerBackbone
    _sampler: Any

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

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and config | {"sampler": keras.saving.serialize_keras_object(self._sampler)}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        if isinstance(config.get("sampler"), dict):
            import keras_hub  # noqa: F401 (it registers its samplers)
        super().compile_from_config(config)

    @property
    def sampler(self) -> Any:
        """The keras-hub sampler that `generate` uses. Greedy decoding needs none."""
        if isinstance(self._sampler, str):
            import keras_hub

            name, options = SAMPLERS[self._sampler]
            self._sampler = getattr(keras_hub.samplers, name)(**options)
        return self._sampler

    def _use_sampler(self, sampler: Any) -> None:
        kind = type(sampler).__name__
        if isinstance(sampler, str):
            if sampler not in SAMPLERS:
                raise unknown_name("sampler", sampler, SAMPLERS)
        elif isinstance(sampler, type) or not hasattr(sampler, "get_next_token"):
            raise ValueError(f"sampler must be a name or a keras-hub sampler, not {sampler!r}.")
        elif kind in ("ContrastiveSampler", "SpeculativeSampler"):
            raise ValueError(
                f"A captioner cannot use a {kind}. Choose from: {', '.join(SAMPLERS)}."
            )
        elif getattr(sampler, "return_all_beams", False):
            raise ValueError(
                "generate() gives one caption an image, so leave out return_all_beams."
            )
        elif (getattr(sampler, "k", None) or 0) > (size := self.backbone.config["vocabulary_size"]):
            raise ValueError(f"The sampler's k={sampler.k} is more than the {size} tokens.")
        self._sampler = sampler

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        if "captions" in inputs:
            return self.backbone(inputs)
        return self._write(self.backbone.trunk(inputs["images"]), self.preprocessor.sequence_length)

    def caption_loss(self, features: Tensor, tokens: Tensor) -> Tensor:
        """Returns -log q(y|x) for the trunk's `[B, P, D]` and captions `[B, L]`."""
        return -log_likelihood(self.backbone.logits(features, tokens), tokens)

    def naming_loss(self, features: Tensor, tokens: Tensor, modifier_weight: float = 0.5) -> Tensor:
        """Returns the backbone's `naming_loss`, over every word that is not a stop word."""
        words = content_tokens(self.preprocessor.tokenizer)
        return self.backbone.naming_loss(features, tokens, words, modifier_weight)

    def generate(self, images: Any, max_length: int | None = None, seed: int | None = None) -> Any:
        """Returns a list with a caption for each image. The same call gives the same captions.

        Args:
            images: uint8 `[N, H, W, 3]` of any size, a list of images or paths, or a data set.
                One image alone gets one string.
            max_length: The most tokens to write, up to the model's own limit.
            seed: Decides what a random sampler draws. By default it is the sampler's own, or 0.
        """
        limit = self.preprocessor.sequence_length
        if max_length is not None and max_length < 1:
            raise ValueError(f"max_length must be at least 1. Got {max_length}.")
        length = min(max_length or limit, limit)
        if not self._is_greedy:
            self.seed_sampler(seed)
        decode = self.preprocessor.tokenizer.decode
        return self._over(
            lambda x: self._writer(length, len(x) == 1)(x), IMAGES, images, then=decode
        )

    def seed_sampler(self, seed: int | None = None) -> None:
        """Starts a random sampler's draws again, from `seed` or else from its own."""
        seed = (getattr(self.sampler, "seed", None) or 0) if seed is None else seed
        for variable in self.sampler.variables:
            variable.assign(np.array([seed, 0], variable.dtype))

    def sample(
        self, images: Any, rng: np.random.Generator, count: int = 1, temperature: float = 1.0
    ) -> list[str]:
        """Draws `count` captions from q(y|x) for each image in turn, whatever the sampler is."""
        backbone, length = self.backbone, self.preprocessor.sequence_length

        def written(x: Tensor, noise: Tensor) -> Tensor:
            flat = ops.reshape(noise, (-1, length))
            return ops.reshape(backbone.sample(backbone.trunk(x), flat, temperature), noise.shape)

        draw = self._compiled(("sample", count, temperature), written)
        rows = self._over(
            lambda x: draw(x, rng.random((len(x), count, length), np.float32)), IMAGES, images
        )
        return self.preprocessor.tokenizer.decode(rows.reshape(-1, length))

    def score(self, images: Any, captions: Any = None, truncate: bool = False) -> np.ndarray:
        """Returns log q(caption | image) for each pair.

        A caption past the limit is refused, or with `truncate` it is cut.
        """
        run = self._compiled(
            "score", lambda x, y: log_likelihood(self.backbone({"images": x, "captions": y}), y)
        )
        # It may have written a caption that fills every place, and so has no end token.
        roomy = copy.copy(self.preprocessor)
        roomy.sequence_length += 1
        prepare = partial(roomy, truncate=truncate)
        return self._over(lambda x, y: run(x, y[:, :-1]), PAIRS, images, captions, prepare=prepare)

    def embed(self, images: Any) -> np.ndarray:
        """Returns a vector of length 1 for each image. Like images have a high dot product."""
        run = self._compiled("embed", lambda x: ops.mean(self.backbone.trunk(x), axis=1))
        if isinstance(self.preprocessor, TowerPreprocessor):
            run = lambda features: features[:, 0].astype(np.float32)  # noqa: E731
        return self._over(run, IMAGES, images, then=keras.utils.normalize)

    def locate(self, images: Any, tokens: Sequence[int]) -> np.ndarray:
        """Returns the log-odds that each patch is named by each token, `[N, rows, columns, W]`."""
        backbone, words = self.backbone, np.array(tokens, np.int32)
        run = self._compiled(
            ("locate", *tokens), lambda x: backbone.word_logits(backbone.trunk(x), words)
        )
        shape = *backbone.trunk.grid, len(words)
        return self._over(run, IMAGES, images, then=lambda x: x.reshape(len(x), *shape))

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes a TensorFlow SavedModel that captions without this package.

        Unless `overwrite` is set, it replaces only an earlier export.
        """
        export_captioner(self, path, overwrite)

    @property
    def _is_greedy(self) -> bool:
        return self._sampler == "greedy" or type(self._sampler).__name__ == "GreedySampler"

    def _write(self, features: Tensor, length: int) -> Tensor:
        backbone = self.backbone
        return backbone.decoder.write(ops.shape(features)[0], length, backbone.patches(features))

    def _writer(self, length: int, is_single: bool) -> Callable[[np.ndarray], np.ndarray]:
        if not self._is_greedy:
            decode = partial(self._decode, length=length)
            return self._compiled(("generate", length), decode, self.sampler.variables)

        def write(features: Tensor) -> Tensor:
            return self._write(features, length)

        # On a CPU, XLA is faster at the decoder's small steps and slower at many convolutions.
        each = write if self._chosen_xla is False else under_xla(write)
        greedy = across_cores(lambda images: each(self.backbone.trunk(images)))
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
