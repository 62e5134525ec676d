"""Training a captioner on real images: supervised, then semi-supervised, and keeping the better."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.data.collection import Collection, Picture, Warn
from keras_intraspeech.data.features import image_cache
from keras_intraspeech.evaluation import caption_metrics
from keras_intraspeech.models import Captioner
from keras_intraspeech.models.compiled import chunks
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.photo_models import grown_captioner, new_captioner
from keras_intraspeech.recipes.photo_stages import Part, Stages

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
) -> Trained:
    """Runs or resumes both stages. `test` images are scored for a report, and decide nothing."""
    texts = [text for picture in collection.train for text in picture.captions]
    later = _second_stage(collection.train, collection.unlabeled)
    settings = job.settings.sized(len(texts), len(later))
    if start is None:
        captioner = new_captioner(texts, settings, job.speed.small_dtype)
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
