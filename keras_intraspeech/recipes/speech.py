"""`captioner_toyhouse`, `listener_toyhouse` and `prior_toyhouse`, which are trained together.

Each recipe leaves the other two presets in its `run` folder.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.data import Tokenizer, jitter, mix
from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import (
    captioned_frames,
    frames_showing,
    stack,
    unlabeled_frames,
)
from keras_intraspeech.models import Captioner, LanguagePrior, Listener
from keras_intraspeech.recipes.cards import SYNTHETIC, hardware, table
from keras_intraspeech.recipes.held_out import held_out_setting, house_for
from keras_intraspeech.recipes.job import Job, decaying_optimizer
from keras_intraspeech.recipes.scoring import score_captioner
from keras_intraspeech.recipes.settings import choice, setting
from keras_intraspeech.training import ContrastiveSpeech, NamingTrainer
from keras_intraspeech.worlds.toyhouse import KINDS, ToyhouseEnv, vocabulary


@dataclass(frozen=True)
class Settings:
    """Training has three stages: naming, supervised and semi-supervised.

    Attributes:
        start_from: The folder of a finished `captioner_toyhouse` run, to train its models further.
        held_out: Kinds of toy, with commas between; or none.
        captions: Captioned frames of known toys. None shows a held-out toy.
        held_out_captions: Captioned frames of each held-out toy.
        held_out_repeats, late_repeats: How often each of those is shown in a pass over the
            captions, in the first two stages and in the last.
        unlabeled: Random frames without captions. With none, the last stage is supervised too.
        zoom, wear: See `kis.data.jitter`.
        late_zoom, late_shrink: The same in the last stage. By then 150 frames are known by heart.
        estimator, kl_weight, ..., modifier_reward: See `SpeechTrainer` and `ContrastiveSpeech`.
        scored_on, scored_frames: Where the final figures come from. Tune on "validation".
    """

    start_from: str = ""
    held_out: str = held_out_setting(least=0)
    captions: int = setting(28_000, 1, 200_000)
    held_out_captions: int = setting(150, 0, 10_000)
    held_out_repeats: int = setting(8, 1, 100)
    late_repeats: int = setting(28, 1, 100)
    unlabeled: int = setting(50_000, 0, 300_000)
    naming_steps: int = setting(14_000)
    prior_steps: int = setting(1000)
    supervised_steps: int = setting(3000)
    semi_supervised_steps: int = setting(1600)
    naming_rate: float = setting(1e-2, 0, 1)
    supervised_rate: float = setting(4e-3, 0, 1)
    semi_supervised_rate: float = setting(2e-3, 0, 1)
    weight_decay: float = setting(0.02, 0, 10)
    semi_supervised_decay: float = setting(0.02, 0, 10)
    batch_size: int = setting(32, 2, 4096)
    zoom: float = setting(0.12, 0, 0.9)
    late_zoom: float = setting(0.3, 0, 0.9)
    late_shrink: float = setting(0.35, 0, 0.9)
    wear: float = setting(0.6, 0, 1)
    estimator: str = choice("vmpo", "reinforce")
    kl_weight: float = setting(0.3, 0, 100)
    unlabeled_weight: float = setting(1.0, 0, 100)
    target_rate: float = setting(0.05, 0, 1)
    temperature_bound: float = setting(0.1, 0, 10)
    naming_reward: float = setting(0.0, 0, 100)
    modifier_reward: float = setting(0.0, 0, 100)
    scored_on: str = choice("test", "validation")
    scored_frames: int = setting(5000, 1, 1_000_000)


_SUMMARIES = {
    "captioner_toyhouse": "Describes Toyhouse frames, trained by contrastive semi-supervision.",
    "listener_toyhouse": "Scores how well a caption fits a Toyhouse frame.",
    "prior_toyhouse": "A language model of Toyhouse captions.",
}
SETTINGS = dict.fromkeys(_SUMMARIES, Settings())


def toyhouse_tokenizer() -> Tokenizer:
    """Returns a tokenizer with a piece for each word of the captions and of the first tasks."""
    return Tokenizer.from_words([*vocabulary(tasks=("go", "lift", "ask_color")), *KINDS])


def labeled_frames(env: ToyhouseEnv, settings: Settings, seed: int) -> tuple[np.ndarray, list[str]]:
    """Returns every captioned frame that the recipe sees, as often as one pass shows it."""
    known = captioned_frames(env, world_seeds("train", "captions", seed))
    parts = [stack(known, settings.captions)]
    for kind in env.setting.held_out if settings.held_out_captions else ():
        showing = frames_showing(env, kind, world_seeds("train", "held_out", seed))
        parts += [stack(showing, settings.held_out_captions)] * settings.held_out_repeats
    images = np.concatenate([images for images, _ in parts])
    return images, [caption for _, captions in parts for caption in captions]


def build(job: Job) -> dict[str, Any]:
    """Trains the three models, saves them, and returns the captioner's scores."""
    settings, seed, env = job.settings, job.seed, house_for(job.settings)
    captioner, listener, prior = _first_models(settings.start_from, job.dtype)
    listener.backbone.trunk = captioner.backbone.trunk
    models = dict(zip(_SUMMARIES, (captioner, listener, prior), strict=True))
    job.begin(models[job.name])

    job.tell("Drawing captioned frames")
    labeled = labeled_frames(env, settings, seed)
    size, decay = settings.batch_size, settings.weight_decay

    def batches(stage: int, size: int, unlabeled: np.ndarray | None = None) -> Any:
        zoom, shrink = (
            (settings.late_zoom, settings.late_shrink) if stage == 2 else (settings.zoom, 0)
        )
        augment = partial(jitter, zoom=zoom, shrink=shrink, wear=settings.wear)
        return mix(labeled, unlabeled, size, augment=augment, seed=3 * seed + stage)

    def speech(estimator: str = "vmpo") -> ContrastiveSpeech:
        return ContrastiveSpeech(
            captioner,
            estimator,
            listener,
            prior,
            kl_weight=settings.kl_weight,
            unlabeled_weight=settings.unlabeled_weight,
            target_rate=settings.target_rate,
            temperature_bound=settings.temperature_bound,
            naming_reward=settings.naming_reward,
            modifier_reward=settings.modifier_reward,
            seed=seed,
        )

    steps, rate = settings.naming_steps, settings.naming_rate
    job.fit("naming", NamingTrainer(captioner), batches(0, 2 * size), steps, rate, decay)
    if steps := settings.prior_steps:
        prior.compile(decaying_optimizer(steps, settings.supervised_rate, decay))
        prior.fit(labeled[1], batch_size=size, steps_per_epoch=steps, verbose=0)
    steps, rate = settings.supervised_steps, settings.supervised_rate
    job.fit("supervised", speech(), batches(1, size), steps, rate, decay)
    if steps := settings.semi_supervised_steps:
        job.tell("Drawing frames without captions")
        labeled = labeled_frames(
            env, replace(settings, held_out_repeats=settings.late_repeats), seed
        )
        frames = unlabeled_frames(env, world_seeds("train", "frames", seed))
        data = batches(2, size, stack(frames, settings.unlabeled)[0])
        rate, decay = settings.semi_supervised_rate, settings.semi_supervised_decay
        job.fit("semi_supervised", speech(settings.estimator), data, steps, rate, decay)

    job.tell("Scoring")
    saved = {name: job.save(model, _SUMMARIES[name], {}, name) for name, model in models.items()}
    stored = Captioner.from_preset(saved["captioner_toyhouse"])
    scores = score_captioner(stored, env, settings.scored_on, settings.scored_frames)
    for name, model in models.items():
        job.save(model, _SUMMARIES[name], _sections(name, settings, scores), name)
    return {name: share.as_dict() for name, share in scores.items()}


def _first_models(start_from: str, dtype: str) -> tuple[Captioner, Listener, LanguagePrior]:
    if start_from:
        folder = Path(start_from)
        return (
            Captioner.from_preset(folder, dtype=dtype),
            Listener.from_preset(folder / "run" / "listener_toyhouse", dtype=dtype),
            LanguagePrior.from_preset(folder / "run" / "prior_toyhouse", dtype=dtype),
        )
    tokenizer = toyhouse_tokenizer()
    return (
        Captioner.from_tokenizer(tokenizer, dtype=dtype),
        Listener.from_tokenizer(tokenizer, dtype=dtype),
        LanguagePrior.from_tokenizer(tokenizer, dtype=dtype),
    )


def _sections(name: str, settings: Settings, scores: dict[str, Share]) -> dict[str, str]:
    training = (
        f"{settings.captions:,} captioned frames of known toys, {settings.held_out_captions} of "
        f"each held-out toy (shown {settings.held_out_repeats} times as often, and "
        f"{settings.late_repeats} times in the last stage), and "
        f"{settings.unlabeled:,} frames without captions. {hardware()}"
    )
    limits = "It knows only Toyhouse's words and pictures: on photographs it means nothing."
    if name != "captioner_toyhouse":
        training += " It was trained with `captioner_toyhouse`, whose card has the scores."
        return {"Training": training, "Limits": f"{limits} {SYNTHETIC}"}
    rows = [(figure, share, f"{share.total:,}") for figure, share in scores.items()]
    method = (
        f"Greedy captions of {settings.scored_frames:,} random {settings.scored_on} frames, with "
        "95% intervals. Precision counts toys that show more than one pixel. `recall` and "
        "`pair_coverage` count frames of which a toy fills 1%, and `recall_any` those in which it "
        "shows at all."
    )
    return {
        "Scores": f"{table(['Figure', 'Value', 'Out of'], rows)}\n\n{method} {SYNTHETIC}",
        "Training": training,
        "Limits": f"{limits} Like its labels, it names only one or two of the things in view.",
    }
