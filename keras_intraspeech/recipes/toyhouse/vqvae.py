"""The VQ-VAE, which turns a Toyhouse frame into two codes for each of 432 patches.

    intraspeech train vqvae_toyhouse --out DIR

It takes 20 minutes on a fast core. The shipped run reconstructs test frames at 30.2 dB, and the
captioner's pair precision on those is 0.85, against 0.92 on the frames themselves.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data import jitter, mix
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import stack
from keras_intraspeech.experience.variety import varied_frames
from keras_intraspeech.models import VQVAE, Captioner
from keras_intraspeech.recipes.job import Job, as_stored, table
from keras_intraspeech.recipes.toyhouse.image_scoring import Reconstruction, score_vqvae
from keras_intraspeech.training import VQVAETrainer

_SUMMARY = "Turns a Toyhouse frame into a grid of codes, and back."


@dataclass(frozen=True)
class Settings:
    """It sees no caption.

    Attributes:
        frames: Random views, among strangers.
        deep_steps, deep_rate: Of a second stage, with twice the codes and a decoder of twice the
            depth. The steps of the first are quicker. The codes change in both.
        patch: The side of the square of pixels that a patch's codes stand for.
        codebook_size, outline_weight: The first stage's; see `VQVAEBackbone`.
        codes_per_patch: With 2, it has that class's `shapes`.
        scored_on, scored_frames: Where the final figures come from. Tune on "validation".
    """

    frames: int = setting(60_000, 1, 300_000)
    steps: int = setting(18_000)
    batch_size: int = setting(8, 1, 4096)
    learning_rate: float = setting(5e-3, 0, 1)
    deep_steps: int = setting(6000)
    deep_rate: float = setting(2.5e-3, 0, 1)
    patch: int = setting(4, 1, 24)
    codebook_size: int = setting(1024, 2, 65_536)
    outline_weight: float = setting(0.01, 0, 100)
    codes_per_patch: int = setting(2, 1, 2)
    scored_on: str = choice("test", "validation")
    scored_frames: int = setting(5000, 1, 100_000)


SETTINGS = {"vqvae_toyhouse": Settings()}
VERSION_1 = dict(frames=40_000, steps=16_000, deep_steps=0, outline_weight=0.1)
VERSION_1 |= dict(codebook_size=2048, codes_per_patch=1)


def build(job: Job) -> dict[str, Any]:
    """Trains the VQ-VAE, saves it, and returns its scores."""
    settings = job.settings
    vqvae = VQVAE.from_sizes(
        strides=(settings.patch,),
        codebook_size=settings.codebook_size,
        outline_weight=settings.outline_weight,
        outlines=True,
        shapes=settings.codes_per_patch == 2,
        dtype=job.speed.dtype,
    )
    job.begin(vqvae)
    job.tell("Drawing frames")
    frames = stack(varied_frames(world_seeds("train", "frames", job.seed)), settings.frames)
    batches = partial(mix, frames, None, settings.batch_size, augment=partial(jitter, zoom=0))
    schedule = settings.steps, settings.learning_rate, 0.01
    job.fit("codes", VQVAETrainer(vqvae), batches(seed=job.seed), *schedule)
    if settings.deep_steps:
        job.begin(vqvae := _grown(vqvae))
        schedule = settings.deep_steps, settings.deep_rate, 0.01
        job.fit("deep", VQVAETrainer(vqvae), batches(seed=job.seed + 1), *schedule)
    job.tell("Scoring")
    reader = Captioner.from_preset("captioner_toyhouse")
    scores = score_vqvae(as_stored(vqvae), reader, settings.scored_on, settings.scored_frames)
    job.save(vqvae, _SUMMARY, _sections(settings, scores))
    return {k: v if k == "psnr" else v.as_dict() for k, v in scores._asdict().items()}


def _grown(vqvae: VQVAE) -> VQVAE:
    """Returns a copy with twice the codes and twice the decoder's blocks, which draws the same.

    A new block adds 0. A new code repeats an old one, until one of the two is moved for disuse.
    """
    old = vqvae.backbone
    blocks = [2 * count for count in old.config["decoder_blocks"]]
    sizes = dict(decoder_blocks=blocks, codebook_size=2 * old.config["codebook_size"])
    deep = VQVAE.from_sizes(**old.config | sizes, dtype=old.dtype_policy)
    added = deep.backbone.decoder.convolutions[len(old.decoder.convolutions) :]
    new = {id(weight) for layer in added for weight in layer.weights}
    kept = (weight for weight in deep.backbone.weights if id(weight) not in new)
    for weight, value in zip(kept, as_stored(vqvae).backbone.get_weights(), strict=True):
        weight.assign(np.resize(value, weight.shape))
    return deep


def _sections(settings: Settings, scores: Reconstruction) -> dict[str, str]:
    kept = scores.reconstructed.value / (scores.original.value or math.nan)
    rows = [
        ("PSNR, from the squared error over all frames", f"{scores.psnr:.1f} dB"),
        ("Codes in use", f"{scores.codes_used.hits} of {scores.codes_used.total}"),
        ("`captioner_toyhouse`'s pair precision on the frames", scores.original),
        ("The same on their reconstructions", scores.reconstructed),
        ("The second, as a share of the first", f"{kept:.3f}"),
    ]
    return {
        "Scores": f"{table(['Figure', 'Value'], rows)}\n\n{settings.scored_frames:,} random "
        f"{settings.scored_on} frames, with 95% intervals.",
        "Training": f"{settings.frames:,} random frames, without captions.",
        "Limits": "Its codes hold Toyhouse's colours and patterns. Other pictures come back "
        "looking like those.",
    }
