"""Toyhouse's captioner, listener and prior, which are trained together.

    intraspeech train captioner_toyhouse --out DIR

It takes 19,600 steps and 3.3 GB of memory; the shipped run was not timed. On test frames that run
has a pair precision of 0.92, and names the drum in 0.86 of those that show it clearly.

Each of the three recipes leaves the other two presets in its `run` folder.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data import jitter, mix
from keras_intraspeech.evaluation import Share
from keras_intraspeech.models import Captioner, LanguagePrior, Listener
from keras_intraspeech.recipes.job import Job, as_stored, decaying_optimizer, table
from keras_intraspeech.recipes.scoring import score_captioner
from keras_intraspeech.recipes.settings import (
    a_preset,
    check_counted,
    check_unfamiliar,
    first_named,
    shortened,
    with_overrides,
)
from keras_intraspeech.recipes.toyhouse.speech_data import (
    DataSettings,
    Pairs,
    draw_labels,
    draw_unlabeled,
    score_wording,
    toyhouse_tokenizer,
)
from keras_intraspeech.training import (
    ContrastiveSpeech,
    NamingTrainer,
    SentenceTrainer,
    Trainer,
    WordSpeech,
)
from keras_intraspeech.training.speech.settings import PAPER, SpeechSettings
from keras_intraspeech.worlds import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import vocabulary
from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS


@dataclass(frozen=True)
class Settings(SpeechSettings, DataSettings):
    """Training has three stages: naming, supervised and semi-supervised.

    With no unlabeled frames, the last is supervised too.

    Attributes:
        start_from: The folder of a finished `captioner_toyhouse` run, to train its models further.
        unlabeled_from: "captioned" is a control. The captioned frames stand in for the unlabeled
            ones, which shows what the objective does with no new picture.
        late_trainer: The last stage's. "words" is `WordSpeech`, which reads `num_samples`,
            `target_rate`, `sharpness` and `exact_weight`, and "words_control" is its self-training.
        rehearsal_steps, rehearsal_frames: If not 0, the decoder alone then learns the true captions
            and what `WordSpeech.describe` says of so many views of the unlabeled frames.
        listener_trunk: Whether the listener sees through the captioner's trunk.
        patience: If not 0, the last stage validates on a tenth of the captions after each
            checkpoint. It stops once so many have brought no gain, and keeps the best.
        late_repeats: Is `held_out_repeats` in the last stage.
        zoom, wear: See `kis.data.jitter`.
        late_zoom, late_shrink: The same in the last stage. By then 150 frames are known by heart.
        late_batch_size: Captioned frames in a batch of the last stage. `batch_size` unlabeled
            ones go with them.
    """

    start_from: str = a_preset()
    unlabeled_from: str = choice("random", "captioned")
    late_trainer: str = choice("contrastive", "words", "words_control")
    listener_trunk: str = choice("shared", "own")
    patience: int = setting(0, 0, 1000)
    sharpness: float = setting(10.0, 0, 1000)
    exact_weight: float = setting(0.7, 0, 1000)
    late_repeats: int = setting(28, 1, 100)
    naming_steps: int = setting(14_000)
    prior_steps: int = setting(1000)
    supervised_steps: int = setting(3000)
    semi_supervised_steps: int = setting(1600)
    rehearsal_steps: int = setting(0)
    rehearsal_frames: int = setting(32_000, 1, 300_000)
    naming_rate: float = setting(1e-2, 0, 1)
    supervised_rate: float = setting(4e-3, 0, 1)
    semi_supervised_rate: float = setting(2e-3, 0, 1)
    weight_decay: float = setting(0.02, 0, 10)
    semi_supervised_decay: float = setting(0.02, 0, 10)
    batch_size: int = setting(32, 2, 4096)
    late_batch_size: int = setting(32, 2, 4096)
    zoom: float = setting(0.12, 0, 0.9)
    late_zoom: float = setting(0.3, 0, 0.9)
    late_shrink: float = setting(0.35, 0, 0.9)
    wear: float = setting(0.6, 0, 1)


_SUMMARIES = {
    "captioner_toyhouse": "Describes Toyhouse frames, trained by contrastive semi-supervision.",
    "listener_toyhouse": "Scores how well a caption fits a Toyhouse frame.",
    "prior_toyhouse": "A language model of Toyhouse captions.",
}
_VALIDATION_SHARE = 0.1
_OBJECTIVE = dict(PAPER, target_rate=0.05, temperature_bound=0.1)
SETTINGS = dict.fromkeys(_SUMMARIES, with_overrides(Settings(), _OBJECTIVE))


def new_captioner(dtype: str = "float32") -> Captioner:
    """Returns an untrained captioner with a token for each word of the captions and first tasks."""
    tokenizer = toyhouse_tokenizer(vocabulary(tasks=DEFAULT_TASKS))
    return Captioner.from_tokenizer(tokenizer, outlines=True, dtype=dtype)


def build(job: Job) -> dict[str, Any]:
    """Trains the three models, saves them, and returns the captioner's scores."""
    settings, seed, env = job.settings, job.seed, job.settings.house()
    check_unfamiliar(settings, "start_from")
    check_counted(settings, "start_from")
    if settings.rehearsal_steps and not (
        settings.late_trainer == "words" and settings.semi_supervised_steps and settings.unlabeled
    ):
        raise ValueError("rehearsal_steps needs a last stage of late_trainer=words, with frames.")
    captioner, listener, prior = _first_models(settings.start_from, job.speed.dtype)
    if settings.listener_trunk == "shared":
        listener.backbone.trunk = captioner.backbone.trunk
    if kinds := first_named(settings, "start_from"):
        captioner.backbone.forget_names(captioner.preprocessor.text(kinds)[:, 0])
    models = dict(zip(_SUMMARIES, (captioner, listener, prior), strict=True))
    if settings.late_trainer != "contrastive":
        # This listener would fall behind the trunk that it shares.
        del models["listener_toyhouse"]
    if job.name not in models:
        raise ValueError(f"{job.name} needs late_trainer=contrastive.")
    job.begin(models[job.name])

    job.tell("Drawing captioned frames")
    labels = draw_labels(env, settings, seed)
    stopping: dict[str, Any] = {}
    if settings.patience:
        labels, kept_back = labels.split(_VALIDATION_SHARE)
        stopping = dict(validation_data=kept_back, patience=settings.patience)
    labeled = labels.repeating(settings.held_out_repeats)
    size, decay = settings.batch_size, settings.weight_decay

    def batches(stage: int, count: int, unlabeled: np.ndarray | None = None) -> Any:
        zoom, shrink = (
            (settings.late_zoom, settings.late_shrink) if stage == 2 else (settings.zoom, 0)
        )
        augment = partial(jitter, zoom=zoom, shrink=shrink, wear=settings.wear)
        options: Any = dict(unlabeled_batch_size=size, augment=augment, seed=3 * seed + stage)
        return mix(labeled, unlabeled, count, **options)

    def speech() -> ContrastiveSpeech:
        options = settings.trainer_options()
        return ContrastiveSpeech(captioner, listener=listener, prior=prior, **options, seed=seed)

    def late() -> Trainer:
        if settings.late_trainer == "contrastive":
            return speech()
        names = "num_samples", "target_rate", "sharpness", "exact_weight"
        options = {name: getattr(settings, name) for name in names}
        is_control = settings.late_trainer == "words_control"
        return WordSpeech(
            captioner, prior, **options, self_training=is_control, mirror=True, seed=seed
        )

    steps, rate = settings.naming_steps, settings.naming_rate
    job.fit("naming", NamingTrainer(captioner), batches(0, 2 * size), steps, rate, decay)
    if steps := settings.prior_steps:
        job.tell("Fitting the prior")
        prior.compile(decaying_optimizer(steps, settings.supervised_rate, decay))
        prior.fit(labeled[1], batch_size=size, steps_per_epoch=steps, verbose=0)
    steps, rate = settings.supervised_steps, settings.supervised_rate
    job.fit("supervised", speech(), batches(1, size), steps, rate, decay)
    if steps := settings.semi_supervised_steps:
        job.tell("Drawing frames without captions")
        labeled = labels.repeating(settings.late_repeats)
        is_control = settings.unlabeled_from == "captioned"
        frames = labeled[0] if is_control else draw_unlabeled(env, settings, seed)
        data = batches(2, settings.late_batch_size, frames)
        rate, decay = settings.semi_supervised_rate, settings.semi_supervised_decay
        job.fit("semi_supervised", trainer := late(), data, steps, rate, decay, **stopping)
        if settings.rehearsal_steps:
            _rehearse(job, trainer, labeled, frames)

    job.tell("Scoring")
    stored = as_stored(captioner)
    scores = score_captioner(stored, env, settings.scored_on, settings.scored_frames)
    wording = score_wording(stored, env, settings.scored_on, settings.scored_frames)
    for name, model in models.items():
        job.save(model, _SUMMARIES[name], _sections(name, settings, scores), name)
    return {name: share.as_dict() for name, share in scores.items()} | wording


def _rehearse(job: Job, trainer: Any, labeled: Pairs, frames: np.ndarray) -> None:
    job.tell("Choosing captions")
    settings, rng = job.settings, np.random.default_rng(job.seed)
    views = frames[np.arange(settings.rehearsal_frames) % len(frames)]
    views = jitter(views, rng, settings.late_zoom, wear=settings.wear)
    said = shortened(trainer.describe(views, job.seed), trainer.preprocessor)
    pairs = np.concatenate([labeled[0], views]), [*labeled[1], *said]
    data = mix(pairs, None, settings.batch_size, seed=job.seed)
    schedule = settings.rehearsal_steps, settings.semi_supervised_rate, 0.05
    job.fit("rehearsal", SentenceTrainer(trainer.captioner), data, *schedule)


def _first_models(start_from: str, dtype: str) -> tuple[Captioner, Listener, LanguagePrior]:
    if start_from:
        folder = Path(start_from)
        return (
            Captioner.from_preset(folder, dtype=dtype),
            Listener.from_preset(folder / "run" / "listener_toyhouse", dtype=dtype),
            LanguagePrior.from_preset(folder / "run" / "prior_toyhouse", dtype=dtype),
        )
    captioner = new_captioner(dtype)
    tokenizer = captioner.preprocessor.tokenizer
    return (
        captioner,
        Listener.from_tokenizer(tokenizer, outlines=True, dtype=dtype),
        LanguagePrior.from_tokenizer(tokenizer, dtype=dtype),
    )


def _sections(name: str, settings: Settings, scores: dict[str, Share]) -> dict[str, str]:
    unlabeled = 0 if settings.unlabeled_from == "captioned" else settings.unlabeled
    training = (
        f"{settings.captions:,} captioned frames of known toys, {settings.held_out_captions} of "
        f"each held-out toy (shown {settings.held_out_repeats} times as often, and "
        f"{settings.late_repeats} times in the last stage), and "
        f"{unlabeled:,} frames without captions."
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
