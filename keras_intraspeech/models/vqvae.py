"""The VQ-VAE, which turns an image into a grid of codes and back."""

import math
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import check_counts, check_range
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.quantiser import CodeStatistics, Quantiser, digits, from_digits
from keras_intraspeech.layers.resnet import PixelDecoder, ResNet, with_outlines
from keras_intraspeech.models.base import IMAGES, SpeechModel
from keras_intraspeech.presets import Backbone

_MOST_PAIRED = 2**15
"""The largest codebook of which two codes fit in one int32."""


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class VQVAEBackbone(Backbone):
    """An encoder, a quantiser and a decoder.

    Args:
        image_size, channels, strides, blocks, outlines: The encoder's; see `ResNet`. Each side of
            the image must be a multiple of the strides' product, the side of one code's patch.
        decoder_blocks: Residual blocks in each stage of the decoder.
        codebook_size, code_dim: How many codes there are, and the size of their vectors.
        commitment_weight: Of the pull of the encoder's vectors towards their codes.
        outline_weight: Of the error in contrast and saturation. Those lie on toys and not on
            walls, and the error in colour alone is content with a blur.
        shapes: Whether each patch also gets a shape code, from an encoder that sees no hue. A
            transformer then learns a shape once for all colours. The patch's number is its shape
            code times `codebook_size`, plus its other code.
    """

    def __init__(
        self,
        image_size: Sequence[int] = (72, 96),
        channels: Sequence[int] = (48,),
        strides: Sequence[int] = (4,),
        blocks: Sequence[int] = (1,),
        decoder_blocks: Sequence[int] = (3,),
        codebook_size: int = 512,
        code_dim: int = 12,
        commitment_weight: float = 0.05,
        outline_weight: float = 0.1,
        outlines: bool = False,
        shapes: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.encoder = ResNet(image_size, channels, strides, blocks, outlines, dtype=policy)
        check_counts(1, codebook_size=codebook_size, code_dim=code_dim)
        if np.shape(decoder_blocks) != np.shape(blocks):
            raise ValueError(f"decoder_blocks needs a count for each of {len(blocks)} stages.")
        if any(side % math.prod(strides) for side in image_size):
            raise ValueError(
                f"Each side of {tuple(image_size)} must be a multiple of {math.prod(strides)}, "
                "the product of the strides."
            )
        self.config = dict(
            **self.encoder.sizes,
            decoder_blocks=decoder_blocks,
            codebook_size=codebook_size,
            code_dim=code_dim,
            commitment_weight=commitment_weight,
            outline_weight=outline_weight,
        )
        self.code_head = Linear(self.encoder.output_dim, code_dim, dtype=policy, name="code_head")
        self.quantiser = Quantiser(codebook_size, code_dim, dtype=policy)
        depth = 2 if shapes else 1
        self.decoder = PixelDecoder(
            depth * code_dim, channels, strides, decoder_blocks, dtype=policy
        )
        if shapes:
            check_range(1, _MOST_PAIRED, codebook_size=codebook_size)
            self.config["shapes"] = True
            self.shape_encoder = ResNet(**self.encoder.sizes, dtype=policy)
            self.shape_head = Linear(channels[-1], code_dim, dtype=policy, name="shape_head")
            self.shape_quantiser = Quantiser(codebook_size, code_dim, dtype=policy)

    @property
    def quantisers(self) -> list[Quantiser]:
        """One for each of a patch's codes, in the order of its number's digits."""
        return (
            [self.shape_quantiser, self.quantiser] if "shapes" in self.config else [self.quantiser]
        )

    def encode(self, images: Tensor) -> Tensor:
        """Maps uint8 `[B, H, W, 3]` to codes `[B, rows, columns]`."""
        codes = list(map(Quantiser.nearest, self.quantisers, self._vectors(images)))
        numbers = from_digits(codes, self.config["codebook_size"])
        return ops.reshape(numbers, (-1, *self.encoder.grid))

    def decode(self, codes: Tensor) -> Tensor:
        """Maps codes to uint8 images."""
        parts = digits(codes, self.config["codebook_size"], len(self.quantisers))
        vectors = [q.lookup(parts[..., place]) for place, q in enumerate(self.quantisers)]
        return ops.cast(ops.clip(ops.round(64 * self._drawn(vectors) + 128), 0, 255), "uint8")

    def losses_on(self, images: Tensor) -> tuple[Tensor, Sequence[CodeStatistics]]:
        """Returns each image's loss, and what each quantiser learns from."""
        pairs = zip(self.quantisers, self._vectors(images), strict=True)
        vectors, commitments, statistics = zip(*(q.quantise(x) for q, x in pairs), strict=True)
        drawn, true = self._drawn(vectors), ops.cast(images, "float32") * (1 / 64) - 2
        outlines = with_outlines(ops.clip(drawn, -2, 2)) - with_outlines(true)
        loss = (
            ops.mean(ops.square(drawn - true), axis=(1, 2, 3))
            + self.config["outline_weight"] * ops.mean(ops.square(outlines), axis=(1, 2, 3))
            + self.config["commitment_weight"] * sum(commitments)
        )
        return loss, statistics

    def call(self, images: Tensor) -> Tensor:
        return self.decode(self.encode(images))

    def _vectors(self, images: Tensor) -> list[Tensor]:
        vectors = [self.code_head(self.encoder(images))]
        if "shapes" in self.config:
            red, green, blue = ops.split(ops.cast(images, "float32"), 3, axis=-1)
            high = ops.maximum(ops.maximum(red, green), blue)
            low = ops.minimum(ops.minimum(red, green), blue)
            hueless = ops.concatenate([high, low, low], axis=-1)
            vectors.insert(0, self.shape_head(self.shape_encoder(hueless)))
        return [ops.normalize(ops.cast(x, "float32")) for x in vectors]

    def _drawn(self, vectors: Sequence[Tensor]) -> Tensor:
        joined = ops.concatenate(list(vectors), axis=-1) * self.config["code_dim"] ** 0.5
        grid = ops.reshape(joined, (-1, *self.encoder.grid, joined.shape[-1]))
        return ops.cast(self.decoder(ops.cast(grid, self.compute_dtype)), "float32") * 0.5


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class VQVAE(SpeechModel):
    """Compresses images to codes, which an `ImageTransformer` can then model as it would words.

    Called on images, it returns their reconstructions. `fit` takes images, and ignores captions.

    Example:
        >>> vqvae = kis.VQVAE.from_preset("vqvae_toyhouse")
        >>> reconstructions = vqvae.decode(vqvae.encode(images))
    """

    backbone_cls = VQVAEBackbone
    takes = IMAGES

    @classmethod
    def from_sizes(cls, **sizes: Any) -> Self:
        """Builds an untrained model. `sizes` are `VQVAEBackbone`'s arguments."""
        backbone = VQVAEBackbone(**sizes)
        return cls(backbone, Preprocessor(Tokenizer.bytes_only(), 1, backbone.config["image_size"]))

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, **sizes: Any) -> Self:
        """Is refused, since it reads no text."""
        raise ValueError("A VQ-VAE has no tokenizer. Build one with VQVAE.from_sizes().")

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.backbone(inputs["images"])

    def encode(self, images: Any) -> np.ndarray:
        """Returns int32 codes `[N, rows, columns]` for uint8 images of any size, or paths."""
        return self._over(self._compiled("encode", self.backbone.encode), IMAGES, images)

    def decode(self, codes: Any) -> np.ndarray:
        """Returns uint8 images for what `encode` gave."""
        codes, grid = np.asarray(codes), self.backbone.encoder.grid
        if codes.shape == grid:
            return self.decode(codes[None])[0]
        if codes.shape == (0,):
            codes = np.zeros((0, *grid), np.int32)
        if codes.shape[1:] != grid or codes.dtype.kind not in "iu":
            raise ValueError(
                f"Codes must be integers of the shape [N, {grid[0]}, {grid[1]}], "
                f"not {codes.dtype} {list(codes.shape)}."
            )
        size = self.backbone.config["codebook_size"] ** len(self.backbone.quantisers)
        if ((codes < 0) | (codes >= size)).any():
            raise ValueError(f"Codes must lie between 0 and {size - 1}.")
        return self._compiled("decode", self.backbone.decode)(codes.astype(np.int32))
