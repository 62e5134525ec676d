"""Training a captioner on real images: supervised, then semi-supervised, and keeping the best."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.data import jitter, mix
from keras_intraspeech.data.caption_files.collection import Collection, Picture, Warn
from keras_intraspeech.data.text import STOP_WORDS, words_of
from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.data.towers import Tower, TowerPreprocessor, image_cache
from keras_intraspeech.distribution.spread import in_any_process
from keras_intraspeech.evaluation import caption_metrics, metric_words
from keras_intraspeech.models import Captioner
from keras_intraspeech.models.compiled import chunks
from keras_intraspeech.presets.hub import HUB, split_address
from keras_intraspeech.recipes.job import Job, table
from keras_intraspeech.recipes.photo_settings import (
    FEWEST_TO_JUDGE,
    METHODS,
    RESNET,
    PhotoSettings,
    check_length,
    score_table,
)
from keras_intraspeech.recipes.settings import read_record, shortened
from keras_intraspeech.training import ContrastiveSpeech, DropoutTrainer, NamingTrainer, Trainer
from keras_intraspeech.training.speech.picking import Picker
from keras_intraspeech.training.speech.settings import PAPER

_LONGEST_WORD = 30
_PICKS_A_FILE = 4096
_MOST_SAMPLES = 48
_REPORTED_EVERY = 256
_MOST_SCORED = 2000


class Wording(NamedTuple):
    """How captions become tokens.

    Attributes:
        stop_words: Those of a new tokenizer.
        cuts: Each step costs as much as the longest caption. This cuts captions at 64 tokens, and
            the longest 1% of more than 1,000 to the length of the rest.
    """

    stop_words: frozenset[str] = STOP_WORDS
    cuts: bool = False

    def length(self, tokenizer: Tokenizer, pictures: Sequence[Picture], warn: Warn) -> int:
        """Returns the `sequence_length` that the pictures' captions need."""
        counts = [tokenizer.count(text) for picture in pictures for text in picture.captions]
        if self.cuts:
            share = 0.99 if len(counts) > 1000 else 1
            return min(int(np.quantile(counts, share, method="higher")) + 1, 64)
        longest, path = check_length(pictures, tokenizer.count)
        usual = int(np.quantile(counts, 0.9, method="lower"))
        if longest > max(3 * usual, 64):
            warn(
                f"A caption of {path} has {longest} tokens, and most have {usual} or fewer. Every "
                "step costs as much as the longest caption, so shortening it would save much time."
            )
        return longest + 1


def tower_of(settings: PhotoSettings) -> Tower | None:
    """Returns the tower that the settings name, if they name one."""
    if settings.tower == RESNET:
        return None
    repository, revision = split_address(settings.tower)
    return Tower(HUB + repository, revision, settings.tower_side, settings.tower_grid)


def inputs_of(collection: Collection, settings: PhotoSettings) -> dict[str, str]:
    """Returns what a new captioner's run depends on, beside its settings."""
    tower = tower_of(settings)
    commit = {"tower's commit": str(tower.pinned().revision)} if tower else {}
    return {"images and captions": collection.fingerprint(), **commit}


def new_captioner(
    tokenizer: Tokenizer, length: int, settings: PhotoSettings, dtype: str
) -> Captioner:
    """Returns an untrained captioner of the sizes that the settings give."""
    captioner = Captioner.from_tokenizer(
        tokenizer,
        tower_of(settings),
        sequence_length=length,
        num_layers=settings.num_layers,
        hidden_dim=settings.hidden_dim,
        num_heads=4,
        intermediate_dim=2 * settings.hidden_dim,
        outlines=settings.tower == RESNET,
        dtype=dtype,
    )
    captioner.default_sampler = "beam"
    return captioner


def grown_captioner(
    start: Captioner, captions: Sequence[str], most: int, length_for: Callable[[Tokenizer], int]
) -> Captioner:
    """Returns a copy of `start` with tokens for up to `most` words and letters that it lacks."""
    tokenizer = start.preprocessor.tokenizer
    said = [words_of(caption) for caption in captions]
    words = Counter(word for caption in said for word in caption if len(word) <= _LONGEST_WORD)
    # Scripts without spaces have few repeated "words", and each letter would take three bytes.
    letters = Counter(c for caption in said for word in caption for c in word if not c.isascii())
    new = [word for word, count in words.most_common() if count > 1 and tokenizer.count(word) > 1]
    new, spelling = new[:most], [letter for letter, _ in letters.most_common(most)]
    length = length_for(tokenizer.with_words(new, spelling))
    grown = start.with_words(new, spelling, max(length, start.preprocessor.sequence_length))
    grown.backbone.forget_names(
        np.arange(tokenizer.vocabulary_size, grown.preprocessor.tokenizer.vocabulary_size)
    )
    grown.default_sampler = start.default_sampler
    return grown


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
    cuts: bool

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
            own = PAPER if self._has_tower else {}
            trainer = ContrastiveSpeech(self.captioner, seed=job.seed, **own)
            batches, rate = self._batches(2, images), s.contrastive_rate
        job.fit("semi_supervised", trainer, batches, s.semi_supervised_steps, rate, s.weight_decay)

    @property
    def _has_tower(self) -> bool:
        return isinstance(self.captioner.preprocessor, TowerPreprocessor)

    def _fitting(self, images: list[Any], texts: list[str]) -> tuple[list[Any], list[str]]:
        """Unless captions are cut, only a picked one can be too long, and it is left out."""
        short = shortened(texts, self.captioner.preprocessor)
        kept = [i for i, text in enumerate(texts) if self.cuts or text == short[i]]
        return [images[i] for i in kept], [short[i] for i in kept]

    def _batches(self, stage: int, unlabeled: list[Any] | None = None) -> Any:
        size = self.settings.batch_size
        return mix(
            self._fitting(*self.train.pairs()),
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
            path = job.folder / f"picked-{part.start}.json"
            picks = _read_picks(path, len(images[part]))
            if in_any_process(not picks):
                job.tell(f"Picking captions: {part.start:,} of {len(images):,}")
                job.write(path.name, picker().pick(images[part], self.settings.picks))
                job.pause_if_late()
            picked += picks or _read_picks(path, len(images[part]))
        seen, said = Part(images, picked).pairs()
        captioned, captions = self.train.pairs()
        some = np.random.default_rng(job.seed).permutation(len(captions))[: len(said) // 6]
        pairs = seen + [captioned[i] for i in some], said + [captions[i] for i in some]
        return mix(self._fitting(*pairs), None, self.settings.batch_size, seed=job.seed)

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


def _read_picks(path: Path, count: int) -> list[Any]:
    """Returns nothing if the file is absent or damaged, and the captions are then picked again."""

    def is_sound(rows: Any) -> bool:
        are_texts = (isinstance(row, list) and all(isinstance(t, str) for t in row) for row in rows)
        return len(rows) == count and all(are_texts)

    with suppress(ValueError):
        return read_record(path, [], is_sound)
    return []


class Trained(NamedTuple):
    """The captioner that was kept, and each method's metrics on validation and on test images."""

    captioner: Captioner
    scores: dict[str, Any]
    test_scores: dict[str, dict[str, float]]


def fit_captioner(
    job: Job,
    collection: Collection,
    start: Captioner | None,
    wording: Wording,
    warn: Warn,
    test: Sequence[Picture] = (),
) -> Trained:
    """Runs or resumes both stages. `test` images are scored for a report, and decide nothing."""
    texts = [text for picture in collection.train for text in picture.captions]
    later = _second_stage(collection.train, collection.unlabeled)
    settings = job.settings.sized(len(texts), len(later))
    length_for = partial(wording.length, pictures=collection.train, warn=warn)
    if start is None:
        tokenizer = Tokenizer.train(texts, settings.vocabulary_size, wording.stop_words)
        captioner = new_captioner(tokenizer, length_for(tokenizer), settings, job.speed.small_dtype)
    else:
        captioner = grown_captioner(start, texts, settings.vocabulary_size, length_for)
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
    if _reuses_captioned(len(train.images), len(unlabeled)):
        job.tell("Few images are unlabeled, so the second stage uses the captioned ones too")
    if len(validation.images) < FEWEST_TO_JUDGE:
        warn(f"With only {len(validation.images)} to validate on, the scores say little.")

    scores: dict[str, Any] = {}
    test_scores: dict[str, dict[str, float]] = {}

    def measure(name: str, describe: Callable[[list[Any]], list[str]]) -> None:
        job.tell(f"Scoring: {name}")
        for part, into in ((validation, scores), (tested, test_scores)):
            if part.images:
                interval = len(part.images) >= FEWEST_TO_JUDGE
                into[name] = caption_metrics(describe(part.images), part.captions, interval)

    stages = Stages(job, settings, captioner, train, wording.cuts)
    stages.supervised()
    measure("nearest", partial(nearest_captions, captioner, train))
    measure("supervised", captioner.generate)
    supervised = captioner.backbone.get_weights()
    stages.semi_supervised(_second_stage(train.images, unlabeled))
    measure("semi_supervised", captioner.generate)
    if start is not None:
        measure("start", start.generate)
    # CIDEr-D is 0 where all the references are alike, or there is one image.
    merits = {name: (figures["cider"], figures["rouge_l"]) for name, figures in scores.items()}
    kept = max((name for name in merits if name != "nearest"), key=merits.__getitem__)
    if kept == "supervised":
        captioner.backbone.set_weights(supervised)
    if start is not None and kept == "start":
        captioner = start
        warn("Both stages score lower than the starting preset, so that is saved unchanged.")
    if merits["nearest"] > merits[kept]:
        warn("Copying the nearest image's caption scores higher. Add captions, or train longer.")
    return Trained(captioner, {**scores, "kept": kept, "images": counts}, test_scores)


def save_captioner(
    job: Job, trained: Trained, summary: str, sections: Mapping[str, str], **card: Any
) -> None:
    """Saves the preset. `sections` add to or replace the card's; `card` is for `model_card`."""
    captioner, scores, counts = trained.captioner, trained.scores, trained.scores["images"]
    kept, trunk = scores["kept"], "Its trunk is our ResNet."
    if isinstance(captioner.preprocessor, TowerPreprocessor):
        card["base_model"] = tower = captioner.preprocessor.tower.address
        trunk = f"It sees through the frozen `{tower}`, which is downloaded on first use."
    second = f"Unlabeled images: {counts['unlabeled']:,}."
    if _reuses_captioned(counts["train"], counts["unlabeled"]):
        second += " The second stage therefore used the captioned ones."
    whose = "the starting preset's" if kept == "start" else f"the {METHODS[kept].lower()} ones"
    own = {
        "Scores": f"{table(*score_table(scores, kept))}\n\n{counts['validation']:,} validation "
        f"images, decoded with `{captioner.default_sampler}`. They also chose the weights that "
        "were kept, so use `intraspeech evaluate` on a test set.",
        "Training": f"{counts['captions']:,} captions of {counts['train']:,} images. "
        f"{second} These weights are {whose}. {trunk}",
        "Limits": "It writes in lower case, and says something plausible of any image, true or "
        "not. It can repeat its training captions word for word, so sharing it may share those.",
    }
    # Rounding could leave it worse than the preset that it started from.
    dtype = "float32" if "start" in scores else "float16"
    parent = captioner.origin.card if captioner.origin else None
    job.save(captioner, summary, {**own, **sections}, dtype=dtype, parent=parent, **card)


def nearest_captions(captioner: Captioner, known: Part, images: list[Any]) -> list[str]:
    """Copies the first caption of the most similar captioned image: the baseline."""
    vectors = captioner.embed(images)
    best, places = np.full(len(images), -np.inf), np.zeros(len(images), int)
    for part in chunks(known.images):
        likeness = vectors @ captioner.embed(known.images[part]).T
        places = np.where(likeness.max(1) > best, part.start + likeness.argmax(1), places)
        best = np.maximum(best, likeness.max(1))
    return [known.captions[place][0] for place in places]


def _reuses_captioned(captioned: int, unlabeled: int) -> bool:
    """A second stage on a few stray images alone would make the captioner forget the rest."""
    return unlabeled < captioned


def _second_stage(captioned: Sequence[Any], unlabeled: Sequence[Any]) -> list[Any]:
    return [*unlabeled, *(captioned if _reuses_captioned(len(captioned), len(unlabeled)) else ())]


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
