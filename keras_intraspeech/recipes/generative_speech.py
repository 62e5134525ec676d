"""`captioner_toyhouse_generative`: 2,000 captions, and then `GenerativeSpeech`.

The reward is the paper's plus the naming head's, which is ours.

Its `run` folder keeps the supervised captioner that it starts from, which is its baseline, and the
image transformer that rewarded it. That has a coarse VQ-VAE of its own, with 108 codes an image:
each step scores every sampled caption, and with 432 codes it takes twice as long.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from keras_intraspeech.data import jitter, mix
from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import captioned_frames, stack, unlabeled_frames
from keras_intraspeech.models import VQVAE, Captioner, ImageTransformer, LanguagePrior
from keras_intraspeech.recipes.cards import SYNTHETIC, hardware, table
from keras_intraspeech.recipes.held_out import held_out_setting, house_for
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.scoring import score_captioner
from keras_intraspeech.recipes.settings import choice, listed, setting
from keras_intraspeech.recipes.speech import toyhouse_tokenizer
from keras_intraspeech.training import GenerativeSpeech, ImageTrainer

_SUMMARY = "Describes Toyhouse frames, trained on few captions by generative semi-supervision."
_BASELINE = dict(
    held_out_captions=0,
    unlabeled=0,
    zoom=0.25,
    late_zoom=0.25,
    late_shrink=0,
    wear=0,
    supervised_rate=5e-3,
    weight_decay=0.5,
    semi_supervised_rate=5e-3,
    semi_supervised_decay=1.2,
    scored_frames=1,
)
"""The best supervised settings that were found for 2,000 captions; see `docs/results.md`."""
_BASELINE_STEPS = dict(
    naming_steps=1200, prior_steps=1000, supervised_steps=1500, semi_supervised_steps=1400
)
_PAINTER: dict[str, Any] = dict(tile=3, num_layers=2, hidden_dim=144, intermediate_dim=288)
_OPTIONS = (
    "kl_weight",
    "unlabeled_weight",
    "image_weight",
    "naming_reward",
    "modifier_reward",
    "target_rate",
    "temperature_bound",
)


@dataclass(frozen=True)
class Settings:
    """A VQ-VAE, a supervised captioner, an image transformer on its words, then those two together.

    Attributes:
        codebook_size, vqvae_steps, vqvae_frames: Of the VQ-VAE, which sees no caption.
        held_out: Kinds of toy, with commas between.
        captions: All the labels that any part of it sees. None shows a held-out toy.
        unlabeled: Random frames without captions.
        baseline_length: Multiplies the steps of the supervised stages.
        estimator, kl_weight, ..., temperature_bound: See `GenerativeSpeech` and `SpeechTrainer`.
        scored_on, scored_frames: Where the final figures come from. Tune on "validation".
    """

    codebook_size: int = setting(512, 2, 65_536)
    vqvae_steps: int = setting(4000)
    vqvae_frames: int = setting(16_000, 1, 300_000)
    held_out: str = held_out_setting()
    captions: int = setting(2000, 1, 200_000)
    unlabeled: int = setting(45_000, 1, 300_000)
    baseline_length: float = setting(1.0, 0, 100)
    drawing_steps: int = setting(3000)
    rival_weight: float = setting(1.0, 0, 100)
    steps: int = setting(1400)
    batch_size: int = setting(32, 2, 4096)
    learning_rate: float = setting(2.5e-3, 0, 1)
    weight_decay: float = setting(0.4, 0, 10)
    estimator: str = choice("vmpo", "reinforce")
    kl_weight: float = setting(0.2, 0, 100)
    unlabeled_weight: float = setting(2.0, 0, 100)
    image_weight: float = setting(1.0, 0, 100)
    naming_reward: float = setting(1.0, 0, 100)
    modifier_reward: float = setting(0.5, 0, 100)
    target_rate: float = setting(0.5, 0, 1)
    temperature_bound: float = setting(0.4, 0, 10)
    scored_on: str = choice("test", "validation")
    scored_frames: int = setting(10_000, 1, 1_000_000)


SETTINGS = {"captioner_toyhouse_generative": Settings()}


def build(job: Job) -> dict[str, Any]:
    """Trains the captioner, saves it, and returns its scores and its baseline's."""
    settings, seed, env = job.settings, job.seed, house_for(job.settings)
    job.begin(Captioner.from_tokenizer(toyhouse_tokenizer()))
    steps = {key: round(count * settings.baseline_length) for key, count in _BASELINE_STEPS.items()}
    labels = dict(captions=settings.captions, held_out=settings.held_out)
    folder = job.depend("captioner_toyhouse", **_BASELINE, **steps, **labels)
    baseline = Captioner.from_preset(folder)
    captioner = Captioner.from_preset(folder, dtype=job.dtype)
    prior = LanguagePrior.from_preset(folder / "run" / "prior_toyhouse", dtype=job.dtype)
    codes = dict(steps=settings.vqvae_steps, frames=settings.vqvae_frames, scored_frames=1)
    coder = job.depend("vqvae_toyhouse", patch=8, codebook_size=settings.codebook_size, **codes)
    vqvae, tokenizer = VQVAE.from_preset(coder), captioner.preprocessor.tokenizer
    painter = ImageTransformer.from_tokenizer(tokenizer, vqvae, **_PAINTER, dtype=job.dtype)
    job.begin(captioner)

    job.tell("Drawing frames")
    houses, others = (world_seeds("train", name, seed) for name in ("captions", "frames"))
    labeled = stack(captioned_frames(env, houses), settings.captions)
    frames, _ = stack(unlabeled_frames(env, others), settings.unlabeled)
    # The baseline's samples are wrong twice as often as its greedy captions.
    pairs = np.concatenate([labeled[0], frames]), [*labeled[1], *baseline.generate(frames)]
    augment = partial(jitter, zoom=_BASELINE["zoom"])
    data = mix(pairs, None, settings.batch_size, augment=augment, seed=seed)
    trainer = ImageTrainer(painter, settings.rival_weight, seed=seed)
    job.fit("drawing", trainer, data, settings.drawing_steps, 4e-3, 0.02)

    options = {name: getattr(settings, name) for name in _OPTIONS}
    speech = GenerativeSpeech(captioner, painter, settings.estimator, prior, **options, seed=seed)
    data = mix(labeled, frames, settings.batch_size, augment=augment, seed=seed)
    schedule = settings.steps, settings.learning_rate, settings.weight_decay
    job.fit("semi_supervised", speech, data, *schedule)

    job.tell("Scoring")
    summary = "The image transformer that was trained with `captioner_toyhouse_generative`."
    job.save(painter, summary, {}, "image_transformer")
    models = {
        "baseline": baseline,
        "captioner": Captioner.from_preset(job.save(captioner, _SUMMARY, {})),
    }
    scores = {
        name: score_captioner(model, env, settings.scored_on, settings.scored_frames, ())
        for name, model in models.items()
    }
    job.save(captioner, _SUMMARY, _sections(settings, scores))
    return {k: {name: share.as_dict() for name, share in v.items()} for k, v in scores.items()}


def _precisely(share: Share) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(share.value, *share.interval)


def _sections(settings: Settings, scores: dict[str, dict[str, Share]]) -> dict[str, str]:
    names = "captioner", "baseline"
    rows = [
        (figure, *(_precisely(scores[name][figure]) for name in names))
        for figure in scores["baseline"]
    ]
    right = (scores[name]["pair_precision"].hits / settings.scored_frames for name in names)
    rows.append(("right pairs in a caption", *(f"{count:.3f}" for count in right)))
    return {
        "Scores": f"{table(['Figure', 'This captioner', 'Supervised'], rows)}\n\nGreedy captions "
        f"of {settings.scored_frames:,} random {settings.scored_on} frames, with 95% intervals. "
        "The supervised "
        f"captioner had the same labels, and this one started from it. {SYNTHETIC}",
        "Training": f"{settings.captions:,} captioned frames and {settings.unlabeled:,} without "
        "captions. Its image transformer saw no other label, and first learned from the supervised "
        "captioner's words for those frames. Its VQ-VAE saw no caption. "
        f"`naming_reward` is {settings.naming_reward:g} and `modifier_reward` is "
        f"{settings.modifier_reward:g}: above 0, the reward includes the naming head's judgement, "
        "which the paper's does not. The project's `docs/results.md` shows that the gain comes "
        f"from that, and not from redrawing. {hardware()}",
        "Limits": "It shows what few captions can do: `captioner_toyhouse` has had many more, and "
        "is more often right. It has no word for the "
        f"{' or the '.join(listed(settings.held_out))}, "
        "and calls them other toys. It knows only Toyhouse's exact renderings.",
    }
