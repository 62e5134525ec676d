"""The image model, p(x|y)."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import check_counts, check_range
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.codes import CodeDecoder
from keras_intraspeech.layers.text import WordEmbedding
from keras_intraspeech.layers.transformer import Transformer
from keras_intraspeech.models.base import CAPTIONS, IMAGES, PAIRS, SpeechModel
from keras_intraspeech.models.captioner import Captioner
from keras_intraspeech.models.compiled import chunks
from keras_intraspeech.models.planner import Planner, gist
from keras_intraspeech.models.vqvae import VQVAE, VQVAEBackbone
from keras_intraspeech.objectives.likelihood import written_mask
from keras_intraspeech.objectives.replicas import own_rows, whole_count
from keras_intraspeech.presets import Backbone
from keras_intraspeech.tokens import END, PAD

TEMPERATURE, GUIDANCE = 0.6, 3.0
_MOST_REACH = 8
_IMAGES_AT_ONCE = 64
"""Each needs a random number for every code at every place: 7 MB in the preset."""
_COMPARED_AT_ONCE = 8
_ROWS_PER_BLANK = 8
"""Guidance needs p(x), so in training one caption in this many is left out."""
_FOCUS, _PLAN_WEIGHT = 4.0, 20.0
"""The further weight of a code that lies on a thing, and that of the plan, in training."""


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class ImageTransformerBackbone(Backbone):
    """A frozen VQ-VAE, a text encoder, and a causal transformer over the codes that attends to it.

    With a `Planner`, only the plan depends on the text, and the codes depend on the plan.

    Args:
        vocabulary_size: Tokens that it can read.
        sequence_length: The longest caption, in tokens, counting the end token.
        vqvae: The arguments of `VQVAEBackbone`.
        tile, reach: See `CodeDecoder`.
        num_layers, hidden_dim, num_heads, intermediate_dim: The transformer's sizes.
        text_layers, text_dim, text_heads: The text encoder's.
        planner: The `reader` and the `names` of a `Planner`, or None to have none.
    """

    def __init__(
        self,
        vocabulary_size: int,
        sequence_length: int = 14,
        vqvae: dict[str, Any] | None = None,
        tile: int = 2,
        num_layers: int = 3,
        hidden_dim: int = 128,
        num_heads: int = 2,
        intermediate_dim: int = 256,
        text_layers: int = 1,
        text_dim: int = 64,
        text_heads: int = 2,
        reach: int = 1,
        planner: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.vqvae = VQVAEBackbone(**(vqvae or {}), dtype=policy)
        self.vqvae.trainable = False
        sizes = dict(hidden_dim=hidden_dim, num_heads=num_heads, intermediate_dim=intermediate_dim)
        self.config = dict(
            vocabulary_size=vocabulary_size,
            sequence_length=sequence_length,
            vqvae=self.vqvae.config,
            tile=tile,
            num_layers=num_layers,
            text_layers=text_layers,
            text_dim=text_dim,
            text_heads=text_heads,
            **sizes,
        )
        check_range(1, _MOST_REACH, reach=reach)
        # Without these, the config and so the fingerprint are those of the first format.
        self.config |= dict(reach=reach, planner=planner) if planner or reach > 1 else {}
        self.embedding = WordEmbedding(vocabulary_size, sequence_length, text_dim, dtype=policy)
        self.encoder = Transformer(text_layers, text_dim, text_heads, 4 * text_dim, dtype=policy)
        if planner is None:
            self.widen = Linear(text_dim, hidden_dim, dtype=policy)
        book = self.vqvae.quantiser
        codes = book.codebook_size, book.code_dim, len(self.vqvae.quantisers)
        stack: Any = dict(sizes, num_layers=num_layers, reach=reach, cross=planner is None)
        self.decoder = CodeDecoder(self.vqvae.encoder.grid, tile, *codes, **stack, dtype=policy)
        shape: Any = dict(tiles=self.decoder.tiles, hint_dim=hidden_dim, hidden_dim=text_dim)
        self.planner = Planner(**planner, **shape, dtype=policy) if planner else None

    def coded(self, images: Tensor) -> dict[str, Tensor]:
        """Returns all that it reads of images: their "codes", and with a planner their "plans"."""
        plans = {} if self.planner is None else {"plans": self.planner.read(images)}
        return {"codes": self.vqvae.encode(images), **plans}

    def log_likelihood(self, coded: dict[str, Tensor], captions: Tensor) -> Tensor:
        """Maps `coded` images and captions `[B, K, L]` to log p(x|y), `[B, K]`."""
        codes, plans = coded["codes"], coded.get("plans")
        if self.planner is None:
            memory = self._read(ops.reshape(captions, (-1, captions.shape[2])))
            surprise = self.decoder.surprise(codes, self._codebooks, gist(memory), memory)
            return ops.reshape(-ops.sum(surprise, axis=1), (-1, captions.shape[1]))
        surprise = self.decoder.surprise(codes, self._codebooks, self.planner.hints(plans), None)
        return self.plan_likelihood(plans, captions) - ops.sum(surprise, axis=1, keepdims=True)

    def plan_likelihood(self, plans: Tensor, captions: Tensor) -> Tensor:
        """Returns log p(plan|y), `[B, K]`, which is all of log p(x|y) that the captions change."""
        assert self.planner is not None
        _, count, length = captions.shape
        memory = self._read(ops.reshape(captions, (-1, length)))
        plans = ops.repeat(plans, count, axis=0)
        return ops.reshape(self.planner.log_likelihood(plans, memory), (-1, count))

    def losses_on(
        self,
        coded: dict[str, Tensor],
        captions: Tensor,
        training: bool,
        decoys: Tensor | None = None,
        choose: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """Returns -log p(x|y) for each patch, as a mean for each image that `coded` has read.

        In `training` it is a stand-in with the same optimum, which gives more weight to the plan
        and to the tiles near its things. `choose` maps that nearness to the only tiles that are
        predicted, and the plan's own loss is then left out. For `decoys`, see `CodeDecoder`.
        """
        codes, captions = coded["codes"], with_blanks(captions) if training else captions
        patches = math.prod(codes.shape[1:])
        surprise = partial(self.decoder.surprise, codes, self._codebooks, decoys=decoys)
        if self.planner is None:
            memory = self._read(captions)
            return ops.sum(surprise(gist(memory), memory), axis=1) / patches
        plans, places, weights = coded["plans"], None, 1
        planned = 0 if training and choose else self.plan_likelihood(plans, captions[:, None])[:, 0]
        if training:
            plans, planned = with_blanks(plans), _PLAN_WEIGHT * planned
            places = choose(self.planner.nearness(plans)) if choose else None
            weights = 1 + _FOCUS * self.planner.nearness(plans, places)
        drawn = weights * surprise(self.planner.hints(plans, places), None, places=places)
        return (ops.sum(drawn, axis=1) - planned) / patches

    def sample(
        self,
        captions: Tensor,
        noise: Tensor,
        options: Tensor,
        guided: bool,
        cache: bool,
        top_k: int | None = None,
        plan_noise: Tensor | None = None,
    ) -> Tensor:
        """Draws codes for captions `[B, L]`.

        `noise` `[B, codes, codebook]` is Gumbel's: the largest noisy logit is a fair draw, and
        rounding seldom changes which that is. `options` `[B, 2]` holds temperature and guidance.
        Without uniform `plan_noise`, a plan takes the likeliest token at each place.
        """
        temperature, guidance = ops.split(options, 2, axis=1)
        copies = 2 if guided else 1

        def choose(logits: Tensor, place: Tensor) -> Tensor:
            if guided:
                told, untold = ops.split(logits, 2, axis=0)
                logits = untold + guidance * (told - untold)
            if top_k is not None:
                logits = ops.where(logits < ops.top_k(logits, top_k)[0][:, -1:], -np.inf, logits)
            noisy = logits + temperature * ops.take(noise, place, axis=1)
            return ops.tile(ops.cast(ops.argmax(noisy, axis=1), "int32"), [copies])

        def with_untold(tokens: Tensor) -> Tensor:
            return ops.concatenate([tokens, _blank(tokens)][:copies], axis=0)

        if self.planner is None:
            memory = self._read(with_untold(captions))
            hints = gist(memory)
        else:
            plans = self.planner.write(self._read(captions), plan_noise, temperature**2)
            hints, memory = self.planner.hints(with_untold(plans)), None
        codes = self.decoder.write(self._codebooks, hints, memory, choose, cache)
        return codes[: captions.shape[0]]

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.log_likelihood(self.coded(inputs["images"]), inputs["captions"][:, None])[:, 0]

    @property
    def _codebooks(self) -> list[Tensor]:
        return [quantiser.codebook for quantiser in self.vqvae.quantisers]

    def _read(self, tokens: Tensor) -> Tensor:
        written = written_mask(tokens)
        x = self.embedding.embed(tokens * ops.cast(written, tokens.dtype))
        x = self.encoder.transform(x, written[:, None, None], None)
        return self.widen(x) if self.planner is None else x


def with_blanks(captions: Tensor) -> Tensor:
    """Empties a few of a training batch's captions or plans `[B, L]`."""
    rows = own_rows(ops.arange(whole_count(ops.shape(captions)[0]))) % _ROWS_PER_BLANK
    return ops.where(ops.equal(rows, 1)[:, None], _blank(captions), captions)


def _blank(captions: Tensor) -> Tensor:
    empty = ops.where(ops.equal(ops.arange(captions.shape[1]), 0), END, PAD)
    return ops.zeros_like(captions) + ops.cast(empty, captions.dtype)


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class ImageTransformer(SpeechModel):
    """Draws images from text, and says how likely an image is under a caption.

    Called on a dict of "images" and "captions", it returns log p(x|y). Called on captions alone, it
    returns the image that takes the likeliest code at each place.

    Example:
        >>> painter = kis.ImageTransformer.from_preset("image_transformer_toyhouse")
        >>> images = painter.generate(["a red ball"], seed=0)
        >>> painter.score(images, ["a red ball"]).shape
        (1,)
    """

    backbone_cls = ImageTransformerBackbone
    takes, needs = PAIRS[::-1], CAPTIONS

    @classmethod
    def from_tokenizer(
        cls,
        tokenizer: Tokenizer,
        vqvae: VQVAE | None = None,
        reader: Captioner | None = None,
        **sizes: Any,
    ) -> Self:
        """Builds an untrained model around a copy of a trained VQ-VAE.

        Args:
            tokenizer: For its captions.
            vqvae: Gives an image's codes.
            reader: A trained captioner of the same images, of which it also keeps a copy. It then
                plans what stands where before it draws, and so learns shapes far sooner.
            **sizes: `ImageTransformerBackbone`'s arguments. `sequence_length` is the reader's by
                default.
        """
        if not isinstance(vqvae, VQVAE):
            raise ValueError(
                "An image transformer needs a kis.VQVAE: from_tokenizer(tokenizer, vqvae)."
            )
        config = vqvae.backbone.config
        if reader is not None:
            spec = vqvae.preprocessor.image_spec
            if not isinstance(reader, Captioner) or reader.preprocessor.image_spec != spec:
                raise ValueError("reader must be a kis.Captioner with the VQ-VAE's image size.")
            own, words = reader.backbone.config, content_tokens(reader.preprocessor.tokenizer)
            sizes.setdefault("sequence_length", reader.preprocessor.sequence_length)
            sizes["planner"] = dict(reader=dict(own), names=own.get("names") or words.tolist())
        backbone = ImageTransformerBackbone(tokenizer.vocabulary_size, vqvae=config, **sizes)
        backbone.vqvae.set_weights(vqvae.backbone.get_weights())
        if reader is not None and backbone.planner is not None:
            backbone.planner.reader.set_weights(reader.backbone.get_weights())
        length = backbone.config["sequence_length"]
        return cls(backbone, Preprocessor(tokenizer, length, config["image_size"]))

    def as_vqvae(self) -> VQVAE:
        """Returns a copy of its VQ-VAE."""
        vqvae = VQVAE.from_sizes(**self.backbone.vqvae.config, dtype=self.backbone.dtype_policy)
        vqvae.backbone.set_weights(self.backbone.vqvae.get_weights())
        return vqvae

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        backbone, captions = self.backbone, inputs["captions"]
        if "images" in inputs:
            return backbone(inputs)
        noise = ops.zeros((1, backbone.decoder.steps * backbone.decoder.area, 1))
        options = ops.convert_to_tensor([[0.0, GUIDANCE]])
        return backbone.vqvae.decode(backbone.sample(captions, noise, options, True, True))

    def encode(self, images: Any) -> dict[str, np.ndarray]:
        """Returns the images' "codes", and any "plans", which `ImageTrainer` can learn from."""
        backbone, reads = self.backbone, {"codes": self.backbone.vqvae.encode}
        reads |= {} if backbone.planner is None else {"plans": backbone.planner.read}
        return {k: self._over(self._compiled(k, f), IMAGES, images) for k, f in reads.items()}

    def check_encoded(self, coded: Mapping[str, Any]) -> None:
        """Raises unless `coded` could have come from this model's `encode`."""
        planner, decoder = self.backbone.planner, self.backbone.decoder
        limits = {"codes": (self.backbone.vqvae.encoder.grid, decoder.codebook_size**decoder.depth)}
        if planner is not None:
            limits["plans"] = (planner.length,), planner.decoder.embedding.words.shape[0]
        for name, (shape, limit) in limits.items():
            rows = np.asarray(coded.get(name, ()))
            is_laid_out = rows.shape[1:] == tuple(shape) and rows.dtype.kind in "iu"
            if not is_laid_out or rows.min(initial=0) < 0 or rows.max(initial=0) >= limit:
                raise ValueError(
                    f'This image transformer needs "{name}" of the shape {["N", *shape]}, in whole '
                    f"numbers below {limit:,}. Encode the images with its own encode()."
                )

    def score(self, images: Any, captions: Any = None) -> np.ndarray:
        """Returns log p(an image's codes and any plan | caption). `""` is no caption."""
        run = self._compiled("score", lambda x, y: self.backbone({"images": x, "captions": y}))
        return self._over(run, PAIRS, images, captions)

    def compare(self, images: Any, captions: Sequence[Sequence[str]]) -> np.ndarray:
        """Is `score` for K captions of each of N images, as `[N, K]`. It reads an image once."""
        if len(images) != len(captions) or len(set(map(len, captions))) != 1:
            raise ValueError("compare() needs equally many captions for each image.")
        backbone, tokens = self.backbone, np.stack(list(map(self.preprocessor.text, captions)))
        run = self._compiled("compare", lambda x, y: backbone.log_likelihood(backbone.coded(x), y))
        read, parts = self.preprocessor.images, chunks(images, _COMPARED_AT_ONCE)
        return np.concatenate([run(read(images[part]), tokens[part]) for part in parts])

    def generate(
        self,
        captions: Any,
        seed: int = 0,
        *,
        temperature: float = TEMPERATURE,
        top_k: int | None = None,
        guidance: float = GUIDANCE,
        cache: bool = True,
    ) -> np.ndarray:
        """Returns a uint8 image for each caption. The same call gives the same images.

        Args:
            captions: Repeat one to get several images of it.
            seed: With a caption's place in the list, decides what is drawn.
            temperature: Below 1, likely codes are favoured; 0 takes the likeliest. A plan is drawn
                at its square, since an unlikely plan crowds the toy or cuts it off.
            top_k: Draw each code from only this many of the likeliest.
            guidance: Multiplies the difference that the caption makes to the logits. 1 samples
                the model as it is, and 0 ignores the caption.
            cache: False recomputes the past at each step, which is slower and gives the same.
        """
        backbone, size = self.backbone, self.backbone.decoder.codebook_size
        check_range(0, 1000, temperature=temperature, guidance=guidance)
        check_counts(0, seed=seed)
        check_counts(1, top_k=size if top_k is None else top_k)
        guided = guidance != 1
        top_k = int(top_k) if top_k is not None and top_k < size else None
        shape = backbone.decoder.steps * backbone.decoder.area, size
        rng, plan_rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])

        def draw(tokens: Tensor, uniform: Tensor, plan_noise: Tensor, options: Tensor) -> Tensor:
            noise = -ops.log(-ops.log(ops.maximum(uniform, 1e-10)))
            codes = backbone.sample(tokens, noise, options, guided, cache, top_k, plan_noise)
            return backbone.vqvae.decode(codes)

        def run(tokens: np.ndarray) -> np.ndarray:
            options = np.full((len(tokens), 2), (temperature, guidance), np.float32)
            noise = rng.random((len(tokens), *shape), np.float32)
            plan_noise = plan_rng.random((len(tokens), Planner.length), np.float32)
            compiled = self._compiled(("generate", guided, cache, top_k), draw, xla=True)
            return compiled(tokens, noise, plan_noise, options)

        return self._over(run, CAPTIONS, captions, size=_IMAGES_AT_ONCE)
