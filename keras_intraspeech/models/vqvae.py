"""The VQ-VAE, which turns an image into a grid of codes and back."""

import math
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_intraspeech.checks import check_counts
from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.codes import CodeStatistics, Quantiser
from keras_intraspeech.layers.resnet import PixelDecoder, ResNet, with_outlines
from keras_intraspeech.models.base import IMAGES, SpeechModel
from keras_intraspeech.presets import Backbone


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
        self.decoder = PixelDecoder(code_dim, channels, strides, decoder_blocks, dtype=policy)

    def encode(self, images: Tensor) -> Tensor:
        """Maps uint8 `[B, H, W, 3]` to codes `[B, rows, columns]`."""
        return ops.reshape(self.quantiser.nearest(self._vectors(images)), (-1, *self.encoder.grid))

    def decode(self, codes: Tensor) -> Tensor:
        """Maps codes to uint8 images."""
        pixels = 64 * self._drawn(self.quantiser.lookup(codes)) + 128
        return ops.cast(ops.clip(ops.round(pixels), 0, 255), "uint8")

    def losses_on(self, images: Tensor) -> tuple[Tensor, CodeStatistics]:
        """Returns each image's loss, and what the quantiser learns from."""
        vectors, commitment, statistics = self.quantiser.quantise(self._vectors(images))
        drawn, true = self._drawn(vectors), ops.cast(images, "float32") * (1 / 64) - 2
        outlines = with_outlines(ops.clip(drawn, -2, 2)) - with_outlines(true)
        loss = (
            ops.mean(ops.square(drawn - true), axis=(1, 2, 3))
            + self.config["outline_weight"] * ops.mean(ops.square(outlines), axis=(1, 2, 3))
            + self.config["commitment_weight"] * commitment
        )
        return loss, statistics

    def call(self, images: Tensor) -> Tensor:
        return self.decode(self.encode(images))

    def _vectors(self, images: Tensor) -> Tensor:
        return ops.normalize(ops.cast(self.code_head(self.encoder(images)), "float32"))

    def _drawn(self, vectors: Tensor) -> Tensor:
        size = self.config["code_dim"]
        grid = ops.reshape(vectors * size**0.5, (-1, *self.encoder.grid, size))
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
        if ((codes < 0) | (codes >= (size := self.backbone.config["codebook_size"]))).any():
            raise ValueError(f"Codes must lie between 0 and {size - 1}.")
        return self._compiled("decode", self.backbone.decode)(codes.astype(np.int32))
