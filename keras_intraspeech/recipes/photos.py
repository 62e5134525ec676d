"""`train captioner` on two public data sets, which you supply in `$INTRASPEECH_DATA`.

    intraspeech train captioner_flickr8k --out DIR
    intraspeech train captioner_aerial --out DIR

Training on 7,000 photos takes about 33 minutes on two cores. On the development images, the
shipped captioners have a CIDEr-D of 0.62 and 3.65.

The development images are only scored, once both stages have ended as they will.
"""

import os
import random
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from keras_intraspeech.checks import setting
from keras_intraspeech.data.caption_files.collection import (
    FEWEST_IMAGES,
    Collection,
    collect,
    held_out,
)
from keras_intraspeech.data.caption_files.reading import read_captions
from keras_intraspeech.data.caption_files.records import VALIDATION_SPLITS
from keras_intraspeech.data.text import STOP_WORDS
from keras_intraspeech.recipes.job import Job, table
from keras_intraspeech.recipes.photo_settings import PhotoSettings, score_table
from keras_intraspeech.recipes.photo_training import (
    Wording,
    fit_captioner,
    inputs_of,
    save_captioner,
)

_ALL = 10_000_000
_PLAIN_WORDS = """
    red orange yellow green cyan blue purple pink brown white gray grey black
    see sees look looks looking holding carrying picked room
"""
WORDING = Wording(STOP_WORDS | frozenset(_PLAIN_WORDS.split()), cuts=True)
_warn = partial(print, file=sys.stderr)


@dataclass(frozen=True)
class Settings(PhotoSettings):
    """Upper limits on the data, beside the settings of `train captioner`.

    Attributes:
        captioned_images: Those that keep their captions, with those held out for validation.
        captions_each: The captions that each of those keeps.
        unlabeled_images: Of the other training images.
        scored_images: Of the development images.
    """

    captioned_images: int = setting(_ALL, FEWEST_IMAGES)
    captions_each: int = setting(5, 1)
    unlabeled_images: int = setting(_ALL)
    scored_images: int = setting(_ALL, 2)


class _Source(NamedTuple):
    folder: str
    captions: str
    summary: str
    credit: str


_SOURCES = {
    "captioner_flickr8k": _Source(
        "flickr8k",
        "Flickr8k.token.txt",
        "Describes everyday photographs, mostly of people and dogs.",
        "Flickr8k (Hodosh, Young and Hockenmaier 2013), whose captions were written by crowd "
        "workers. Our copy states no licence, so use this model for research only.",
    ),
    "captioner_aerial": _Source(
        "ucm-captions",
        "dataset.json",
        "Describes aerial images of 21 kinds of land use.",
        "UC Merced Land Use (Yang and Newsam 2010), from public-domain USGS imagery, with the "
        "captions of Qu et al. 2016. For research use.",
    ),
}
SETTINGS = dict.fromkeys(_SOURCES, Settings())


def inputs(name: str, settings: Settings) -> dict[str, str]:
    """Returns what a run depends on, beside its settings."""
    return inputs_of(_published(_SOURCES[name]), settings)


def build(job: Job) -> dict[str, Any]:
    """Trains and saves the captioner, and returns each method's development scores."""
    source = _SOURCES[job.name]
    collection = divided(_published(source), job.settings, job.seed)
    trained = fit_captioner(job, collection, None, WORDING, _warn, collection.test)
    scores, kept = trained.test_scores, trained.scores["kept"]
    room = trained.captioner.preprocessor.sequence_length - 1
    sections = {
        "Scores": f"{table(*score_table(scores, kept))}\n\n"
        f"Beam search on {len(collection.test):,} development images, which were neither trained "
        f"nor selected on. {len(collection.validation):,} others chose between the two stages.",
        "Long captions": f"Training cut each caption to its first {room} tokens, since a step "
        "costs as much as the longest. Of more than 1,000 captions, that cuts the longest 1%.",
        "Data": source.credit,
    }
    save_captioner(job, trained, source.summary, sections, license_name="research-only")
    return {
        f"{method}_{metric}": figures[metric]
        for method, figures in {**scores, "kept": scores[kept]}.items()
        for metric in ("cider", "bleu_4")
    }


def divided(published: Collection, settings: Settings, seed: int) -> Collection:
    """Takes all but some captions from the training split, and makes the development one `test`."""
    shuffled = random.Random(seed).sample(published.train, len(published.train))
    captioned, others = shuffled[: settings.captioned_images], shuffled[settings.captioned_images :]
    captioned = [p._replace(captions=p.captions[: settings.captions_each]) for p in captioned]
    unlabeled = [p._replace(captions=()) for p in others[: settings.unlabeled_images]]
    test = published.validation[: settings.scored_images]
    return Collection(*held_out(captioned, seed), unlabeled, test)


def _published(source: _Source) -> Collection:
    folder = Path(os.environ.get("INTRASPEECH_DATA", "../shared/data")).expanduser() / source.folder
    if not (folder / source.captions).is_file():
        raise ValueError(
            f"There is no {folder / source.captions}. Set INTRASPEECH_DATA to the folder that "
            f"holds {source.folder}/{source.captions} and {source.folder}/images."
        )
    captions = read_captions(folder / source.captions)
    if not any(caption.split in VALIDATION_SPLITS for caption in captions):
        raise ValueError(f"{folder} does not say which of its images are the development split.")
    return collect(captions, folder / "images", warn=_warn)
