"""Training a captioner on real images: supervised, then semi-supervised, and keeping the better."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.data import jitter, mix
from keras_intraspeech.data.caption_files.collection import Collection, Picture, Warn
from keras_intraspeech.data.text import STOP_WORDS, words_of
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.data.towers import Tower, TowerPreprocessor, image_cache
from keras_intraspeech.evaluation import caption_metrics, metric_words
from keras_intraspeech.models import Captioner
from keras_intraspeech.models.base import with_words
from keras_intraspeech.models.compiled import chunks
from keras_intraspeech.presets.hub import HUB, split_address
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.photo_settings import RESNET, PhotoSettings
from keras_intraspeech.training import ContrastiveSpeech, DropoutTrainer, NamingTrainer, Trainer
from keras_intraspeech.training.picking import Picker

MOST_TOKENS = 64
_MANY_CAPTIONS = 1000
_LONGEST_WORD = 30


def tower_of(settings: PhotoSettings) -> Tower | None:
    """Returns the tower that the settings name, if they name one."""
    if settings.tower == RESNET:
        return None
    repository, revision = split_address(settings.tower)
    return Tower(HUB + repository, revision, settings.tower_side, settings.tower_grid)


def new_captioner(
    captions: Sequence[str], settings: PhotoSettings, dtype: str, stop_words: Iterable[str]
) -> Captioner:
    """Returns an untrained captioner whose tokens and length suit the captions."""
    tokenizer = Tokenizer.train(captions, settings.vocabulary_size, stop_words)
    sizes: dict[str, Any] = dict(
        sequence_length=_length(tokenizer, captions),
        num_layers=settings.num_layers,
        hidden_dim=settings.hidden_dim,
        num_heads=4,
        intermediate_dim=2 * settings.hidden_dim,
        outlines=settings.tower == RESNET,
    )
    captioner = Captioner.from_tokenizer(tokenizer, tower_of(settings), **sizes, dtype=dtype)
    captioner.default_sampler = "beam"
    return captioner


def grown_captioner(start: Captioner, captions: Sequence[str], most: int) -> Captioner:
    """Returns a copy of `start` with tokens for up to `most` words and letters that it lacks."""
    tokenizer = start.preprocessor.tokenizer
    said = [words_of(caption) for caption in captions]
    words = Counter(word for caption in said for word in caption if len(word) <= _LONGEST_WORD)
    # Scripts without spaces have few repeated "words", and each letter would take three bytes.
    letters = Counter(c for caption in said for word in caption for c in word if not c.isascii())
    new = [word for word, count in words.most_common() if count > 1 and tokenizer.count(word) > 1]
    new, spelling = new[:most], [letter for letter, _ in letters.most_common(most)]
    length = _length(tokenizer.with_words(new, spelling), captions)
    grown = with_words(start, new, spelling, max(length, start.preprocessor.sequence_length))
    grown.backbone.forget_names(
        np.arange(tokenizer.vocabulary_size, grown.preprocessor.tokenizer.vocabulary_size)
    )
    grown.default_sampler = start.default_sampler
    return grown


def _length(tokenizer: Tokenizer, captions: Sequence[str]) -> int:
    """Each step costs as much as the longest caption, so a large set's longest 1% are cut."""
    share = 0.99 if len(captions) > _MANY_CAPTIONS else 1
    longest = np.quantile([tokenizer.count(text) for text in captions], share, method="higher")
    return min(int(longest) + 1, MOST_TOKENS)


_PICKS_A_FILE = 4096
_MOST_SAMPLES = 48


class Part(NamedTuple):
    """Cached images, and the captions of each."""

    images: list[Any]
    captions: list[tuple[str, ...]]

    def pairs(self) -> tuple[list[Any], list[str]]:
        """Returns an image for each caption, and the captions."""
        images = [x for x, texts in zip(self.images, self.captions, strict=True) for _ in texts]
        return images, [text for texts in self.captions for text in texts]


@dataclass(frozen=True)
class Stages:
    """Trains `captioner` in place. Each stage resumes, or restores its weights if it has ended."""

    job: Job
    settings: PhotoSettings
    captioner: Captioner
    train: Part

    def supervised(self) -> None:
        s = self.settings
        schedule = s.steps, s.learning_rate, s.weight_decay
        if self._has_tower:
            weights = s.feature_dropout, s.word_dropout, s.naming_weight
        else:
            # As in Toyhouse, a trunk first learns to find the things that captions name.
            self.job.fit("naming", NamingTrainer(self.captioner), self._batches(0), *schedule)
            weights = 0, s.word_dropout, 1
        trainer = DropoutTrainer(self.captioner, *weights, seed=self.job.seed)
        self.job.fit("supervised", trainer, self._batches(1), *schedule)

    def semi_supervised(self, images: list[Any]) -> None:
        """Picks captions to learn from, which needs a tower, or runs `ContrastiveSpeech`."""
        job, s = self.job, self.settings
        trainer: Trainer
        if self._has_tower and s.objective == "picking":
            weights = s.semi_supervised_dropout, 0, 0
            trainer = DropoutTrainer(self.captioner, *weights, seed=job.seed)
            batches, rate = self._picked_batches(images), s.learning_rate
        else:
            # With our additions, which were tuned in Toyhouse, a photo captioner collapses.
            own: dict[str, Any] = dict(ContrastiveSpeech.PAPER) if self._has_tower else {}
            trainer = ContrastiveSpeech(self.captioner, seed=job.seed, **own)
            batches, rate = self._batches(2, images), s.contrastive_rate
        job.fit("semi_supervised", trainer, batches, s.semi_supervised_steps, rate, s.weight_decay)

    @property
    def _has_tower(self) -> bool:
        return isinstance(self.captioner.preprocessor, TowerPreprocessor)

    def _batches(self, stage: int, unlabeled: list[Any] | None = None) -> Any:
        size = self.settings.batch_size
        return mix(
            self.train.pairs(),
            unlabeled,
            size,
            unlabeled_batch_size=max(size // 2, 1),
            # Captions may say "left" and "right".
            augment=None if self._has_tower else partial(jitter, mirror=False),
            seed=3 * self.job.seed + stage,
        )

    def _picked_batches(self, images: list[Any]) -> Any:
        job, picked = self.job, []
        picker = cache(partial(self._picker, images))
        for part in chunks(images, _PICKS_A_FILE):
            if not (path := job.folder / f"picked-{part.start}.json").exists():
                job.tell(f"Picking captions: {part.start:,} of {len(images):,}")
                job.write(path.name, picker().pick(images[part], self.settings.picks))
                job.pause_if_late()
            picked += json.loads(path.read_bytes())
        seen, said = Part(images, picked).pairs()
        captioned, captions = self.train.pairs()
        some = np.random.default_rng(job.seed).permutation(len(captions))[: len(said) // 6]
        pairs = seen + [captioned[i] for i in some], said + [captions[i] for i in some]
        return mix(pairs, None, self.settings.batch_size, seed=job.seed)

    def _picker(self, images: list[Any]) -> Picker:
        s, rng = self.settings, np.random.default_rng(self.job.seed)
        count = min(math.ceil(s.pool / len(images)), _MOST_SAMPLES)
        described = [images[i] for i in rng.permutation(len(images))[: s.pool // count]]
        samples = self.captioner.sample(described, rng, count, s.temperature)
        # The listener overrates the captions that it was made from, so they are a last resort.
        pool = list(filter(metric_words, samples)) or self.train.pairs()[1][: s.pool]
        picker = Picker(self.captioner, *self.train, pool, s.shortlist, s.likelihood_weight)
        for _ in range(s.splicings):
            picker.splice(described, s.pool, rng)
        return picker


_REPORTED_EVERY = 256
_FEW_TO_JUDGE = 20
_MOST_SCORED = 2000


class Trained(NamedTuple):
    """The captioner that was kept, and each method's metrics on validation and on test images."""

    captioner: Captioner
    scores: dict[str, Any]
    test_scores: dict[str, dict[str, float]]


def fit_captioner(
    job: Job,
    collection: Collection,
    start: Captioner | None,
    warn: Warn,
    test: Sequence[Picture] = (),
    stop_words: Iterable[str] = STOP_WORDS,
) -> Trained:
    """Runs or resumes both stages. `test` images are scored for a report, and decide nothing."""
    texts = [text for picture in collection.train for text in picture.captions]
    later = _second_stage(collection.train, collection.unlabeled)
    settings = job.settings.sized(len(texts), len(later))
    if start is None:
        captioner = new_captioner(texts, settings, job.speed.small_dtype, stop_words)
    else:
        captioner = grown_captioner(start, texts, settings.vocabulary_size)
    captioner.compile()
    job.begin(captioner)

    store = partial(_stored, job, captioner, warn)
    train = store("captioned", collection.train)
    validation = store("validation", collection.validation[:_MOST_SCORED])
    if not (train.images and validation.images):
        raise ValueError("Too few of the captioned images can be read to train and to validate.")
    unlabeled, tested = store("unlabeled", collection.unlabeled).images, store("test", test)
    counts = dict(
        train=len(train.images),
        validation=len(validation.images),
        unlabeled=len(unlabeled),
        captions=sum(map(len, train.captions)),
    )
    if reuses_captioned(len(train.images), len(unlabeled)):
        job.tell(
            "Few images or none are unlabeled, so the second stage uses the captioned ones too"
        )
    if len(validation.images) < _FEW_TO_JUDGE:
        warn(f"With only {len(validation.images)} to validate on, the scores say little.")

    scores: dict[str, Any] = {}
    test_scores: dict[str, dict[str, float]] = {}

    def measure(name: str, describe: Callable[[list[Any]], list[str]]) -> None:
        job.tell(f"Scoring: {name}")
        for part, into in ((validation, scores), (tested, test_scores)):
            if part.images:
                into[name] = caption_metrics(describe(part.images), part.captions, interval=True)

    stages = Stages(job, settings, captioner, train)
    stages.supervised()
    measure("nearest", partial(nearest_captions, captioner, train))
    measure("supervised", captioner.generate)
    supervised = captioner.backbone.get_weights()
    stages.semi_supervised(_second_stage(train.images, unlabeled))
    measure("semi_supervised", captioner.generate)
    # CIDEr-D is 0 where all the references are alike, or there is one image.
    merits = {name: (figures["cider"], figures["rouge_l"]) for name, figures in scores.items()}
    kept = max(("supervised", "semi_supervised"), key=merits.__getitem__)
    if merits["nearest"] > merits[kept]:
        warn("Copying the nearest image's caption scores higher. Add captions, or train longer.")
    if kept == "supervised":
        captioner.backbone.set_weights(supervised)
    return Trained(captioner, {**scores, "kept": kept, "images": counts}, test_scores)


def nearest_captions(captioner: Captioner, known: Part, images: list[Any]) -> list[str]:
    """Copies the first caption of the most similar captioned image: the baseline."""
    vectors = captioner.embed(images)
    best, places = np.full(len(images), -np.inf), np.zeros(len(images), int)
    for part in chunks(known.images):
        likeness = vectors @ captioner.embed(known.images[part]).T
        places = np.where(likeness.max(1) > best, part.start + likeness.argmax(1), places)
        best = np.maximum(best, likeness.max(1))
    return [known.captions[place][0] for place in places]


def reuses_captioned(captioned: int, unlabeled: int) -> bool:
    """A second stage on a few stray images alone would make the captioner forget the rest."""
    return unlabeled < captioned


def _second_stage(captioned: Sequence[Any], unlabeled: Sequence[Any]) -> list[Any]:
    return [*unlabeled, *(captioned if reuses_captioned(len(captioned), len(unlabeled)) else ())]


def _stored(
    job: Job, captioner: Captioner, warn: Warn, name: str, pictures: Sequence[Picture]
) -> Part:
    cache, part = image_cache(captioner.preprocessor), Part([], [])
    for start in range(0, len(pictures), _REPORTED_EVERY):
        job.tell(f"Reading {name} images: {start:,} of {len(pictures):,}")
        some, made = pictures[start : start + _REPORTED_EVERY], cache.made
        stored = cache.store((picture.path for picture in some), lambda error: warn(str(error)))
        for picture, image in zip(some, stored, strict=True):
            if image is not None:
                part.images.append(image)
                part.captions.append(picture.captions)
            if cache.made > made:
                job.pause_if_late()
    return part
