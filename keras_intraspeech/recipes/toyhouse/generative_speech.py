"""A captioner from 2,000 captions, by the generative reward alone.

    intraspeech train captioner_toyhouse_generative --out DIR

It takes ten minutes on a fast core. On test frames the shipped run has a pair precision of 0.785,
against 0.689 for its supervised baseline.

Its `run` folder keeps the supervised captioner that it starts from, which is its baseline. With
`plans=none` it also keeps the image transformer. That has a coarse VQ-VAE of its own, with 108
codes an image: each step scores every sampled caption, and with 432 codes it takes twice as long.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data import jitter, mix
from keras_intraspeech.evaluation import Share
from keras_intraspeech.models import VQVAE, Captioner, ImageTransformer, LanguagePrior
from keras_intraspeech.recipes.job import Job, as_stored, table
from keras_intraspeech.recipes.scoring import score_captioner
from keras_intraspeech.recipes.settings import (
    a_preset,
    check_counted,
    check_unfamiliar,
    listed,
    shortened,
    with_overrides,
)
from keras_intraspeech.recipes.toyhouse.speech import new_captioner
from keras_intraspeech.recipes.toyhouse.speech_data import (
    DataSettings,
    Pairs,
    draw_labels,
    draw_unlabeled,
    score_wording,
)
from keras_intraspeech.training import GenerativeSpeech, ImageTrainer, PlanTrainer
from keras_intraspeech.training.speech.settings import PAPER, REWARDS, SpeechSettings
from keras_intraspeech.worlds import SYNTHETIC

_SUMMARY = "Describes Toyhouse frames, trained on few captions by generative semi-supervision."
_BASELINE = dict(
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
"""Supervised settings for 2,000 captions, chosen by pair precision on validation frames."""
_BASELINE_STEPS = dict(
    naming_steps=1200, prior_steps=1000, supervised_steps=1500, semi_supervised_steps=1400
)
_PAINTER: dict[str, Any] = dict(tile=3, num_layers=2, hidden_dim=144, intermediate_dim=288)
_SCORERS = {
    "none": "first learned from the supervised captioner's words for those frames. Its VQ-VAE saw "
    "no caption.",
    "baseline": "scored only the plans that the supervised captioner's naming heads read.",
}
_LABELS = ["captions", "floors", "held_out", "held_out_share"]
_LABELS += ["held_out_captions", "held_out_repeats"]


@dataclass(frozen=True)
class Settings(SpeechSettings, DataSettings):
    """A supervised captioner, an image transformer, and then the first rewarded by the second.

    No part of it sees another label than those that `DataSettings` counts.

    Attributes:
        start_from: The folder of a finished `captioner_toyhouse` run with the same labels. By
            default one is trained.
        baseline_length: Multiplies the steps of that training.
        plans: With "baseline", the image transformer writes plans that the supervised captioner
            reads. A caption then changes the likelihood of the plan alone, so no VQ-VAE is used.
            With "none", the reward is the likelihood of the frame's codes, as in the paper.
        vqvae: A VQ-VAE's preset. By default one is trained, and sees no caption.
        codebook_size, vqvae_steps, vqvae_frames: Of that training.
        late_batch_size, late_zoom: As in the recipe `captioner_toyhouse`. 0 is `batch_size`.
    """

    start_from: str = a_preset()
    baseline_length: float = setting(1.0, 0, 100)
    plans: str = choice("baseline", "none")
    vqvae: str = a_preset()
    codebook_size: int = setting(512, 2, 65_536)
    vqvae_steps: int = setting(4000)
    vqvae_frames: int = setting(16_000, 1, 300_000)
    unlabeled: int = setting(45_000, 1, 300_000)
    drawing_steps: int = setting(1000)
    rival_weight: float = setting(1.0, 0, 100)
    steps: int = setting(900)
    batch_size: int = setting(32, 2, 4096)
    late_batch_size: int = setting(16, 0, 4096)
    late_zoom: float = setting(0.1, 0, 0.9)
    learning_rate: float = setting(3e-3, 0, 1)
    weight_decay: float = setting(0.25, 0, 10)


_OWN = dict(PAPER, estimator="resampling", num_samples=8, kl_weight=0.5, target_rate=0.03)
_OWN |= dict(captions=2000, held_out_captions=0, scored_frames=10_000)
SETTINGS = {"captioner_toyhouse_generative": with_overrides(Settings(), _OWN)}
VERSION_1 = dict(REWARDS, estimator="vmpo", num_samples=4, kl_weight=0.2, target_rate=0.5)
VERSION_1 |= dict(unlabeled_weight=2, naming_reward=1, modifier_reward=0.5)
VERSION_1 |= dict(plans="none", drawing_steps=3000, steps=1400, late_batch_size=0, late_zoom=0.25)
VERSION_1 |= dict(learning_rate=2.5e-3, weight_decay=0.4)


def build(job: Job) -> dict[str, Any]:
    """Trains the captioner, saves it, and returns its scores and its baseline's."""
    settings, seed, env = job.settings, job.seed, job.settings.house()
    check_unfamiliar(settings, "start_from")
    check_counted(settings, "start_from")
    job.begin(new_captioner())
    folder = Path(settings.start_from or _train_baseline(job))
    baseline = Captioner.from_preset(folder)
    captioner = Captioner.from_preset(folder, dtype=job.speed.dtype)
    prior = LanguagePrior.from_preset(folder / "run" / "prior_toyhouse", dtype=job.speed.dtype)
    job.begin(captioner)

    job.tell("Drawing frames")
    labeled = draw_labels(env, settings, seed).repeating(settings.held_out_repeats)
    frames = draw_unlabeled(env, settings, seed)
    if settings.plans == "none":
        painter = _painter_of_codes(job, baseline, labeled, frames)
    else:
        painter = _painter_of_plans(job, baseline, labeled)

    options = settings.trainer_options()
    speech = GenerativeSpeech(captioner, painter, prior=prior, **options, mirror=True, seed=seed)
    augment, size = partial(jitter, zoom=settings.late_zoom), settings.batch_size
    mixing: Any = dict(unlabeled_batch_size=size, augment=augment, seed=seed)
    data = mix(labeled, frames, settings.late_batch_size or size, **mixing)
    schedule = settings.steps, settings.learning_rate, settings.weight_decay
    job.fit("semi_supervised", speech, data, *schedule)

    job.tell("Scoring")
    models = {"baseline": baseline, "captioner": as_stored(captioner)}
    frames_scored = settings.scored_on, settings.scored_frames
    words = env.setting.held_out if settings.held_out_captions else ()
    scores = {
        name: score_captioner(model, env, *frames_scored, words) for name, model in models.items()
    }
    wording = score_wording(models["captioner"], env, *frames_scored)
    if settings.plans == "none":
        summary = "The image transformer that was trained with `captioner_toyhouse_generative`."
        job.save(painter, summary, {}, "image_transformer")
    job.save(captioner, _SUMMARY, _sections(settings, scores))
    return {
        **{name: share.as_dict() for name, share in scores["captioner"].items()},
        **wording,
        **{f"baseline_{name}": share.as_dict() for name, share in scores["baseline"].items()},
    }


def _painter_of_codes(
    job: Job, baseline: Captioner, labeled: Pairs, frames: np.ndarray
) -> ImageTransformer:
    settings, tokenizer = job.settings, baseline.preprocessor.tokenizer
    vqvae = VQVAE.from_preset(settings.vqvae or _train_vqvae(job))
    painter = ImageTransformer.from_tokenizer(tokenizer, vqvae, **_PAINTER, dtype=job.speed.dtype)
    # The baseline's samples are wrong twice as often as its greedy captions.
    said = shortened(baseline.generate(frames), painter.preprocessor)
    pairs = np.concatenate([labeled[0], frames]), [*labeled[1], *said]
    augment = partial(jitter, zoom=_BASELINE["zoom"])
    data = mix(pairs, None, settings.batch_size, augment=augment, seed=job.seed)
    trainer = ImageTrainer(painter, settings.rival_weight, seed=job.seed)
    job.fit("drawing", trainer, data, settings.drawing_steps, 4e-3, 0.02)
    return painter


def _painter_of_plans(job: Job, baseline: Captioner, labeled: Pairs) -> ImageTransformer:
    settings, tokenizer = job.settings, baseline.preprocessor.tokenizer
    painter = ImageTransformer.from_tokenizer(
        tokenizer, VQVAE.from_sizes(), baseline, num_layers=1, hidden_dim=16, dtype=job.speed.dtype
    )
    augment = partial(jitter, zoom=0.3, shrink=0.35)
    data = mix(labeled, None, settings.batch_size, augment=augment, seed=job.seed)
    job.fit("plans", PlanTrainer(painter, seed=job.seed), data, settings.drawing_steps, 5e-3, 0.3)
    # It would learn the few captions by heart.
    painter.trainable = False
    return painter


def _train_baseline(job: Job) -> Path:
    length = job.settings.baseline_length
    steps = {key: round(count * length) for key, count in _BASELINE_STEPS.items()}
    labels = {key: getattr(job.settings, key) for key in _LABELS}
    return job.depend("captioner_toyhouse", **_BASELINE, **steps, **labels)


def _train_vqvae(job: Job) -> Path:
    settings = job.settings
    codes = dict(steps=settings.vqvae_steps, frames=settings.vqvae_frames, scored_frames=1)
    sizes = dict(deep_steps=0, patch=8, codebook_size=settings.codebook_size, codes_per_patch=1)
    return job.depend("vqvae_toyhouse", **sizes, outline_weight=0.1, **codes)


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
    unnamed = "" if settings.held_out_captions else " or the ".join(listed(settings.held_out))
    wordless = unnamed and f" It has no word for the {unnamed}, and calls them other toys."
    is_helped = settings.naming_reward or settings.modifier_reward
    helped = " The reward also had our naming rewards, which the paper's lacks." * bool(is_helped)
    return {
        "Scores": f"{table(['Figure', 'This captioner', 'Supervised'], rows)}\n\nGreedy captions "
        f"of {settings.scored_frames:,} random {settings.scored_on} frames, with 95% intervals. "
        "The supervised "
        f"captioner had the same labels, and this one started from it. {SYNTHETIC}",
        "Training": f"{settings.captions:,} captioned frames and {settings.unlabeled:,} without "
        f"captions. Its image transformer saw no other label, and {_SCORERS[settings.plans]}"
        f"{helped}",
        "Limits": "It shows what few captions can do: `captioner_toyhouse` has had many more, and "
        f"is more often right.{wordless} It knows only Toyhouse's exact renderings.",
    }
