"""`captioner_flickr8k` and `captioner_aerial`: `train captioner` on two public data sets.

Their development images are only scored, once both stages have ended as they will.
"""

import os
import random
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from keras_intraspeech.data.caption_records import VALIDATION_SPLITS
from keras_intraspeech.data.captions import read_captions
from keras_intraspeech.data.collection import FEWEST_IMAGES, Collection, collect, held_out
from keras_intraspeech.recipes.cards import table
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.photo_cards import save_captioner
from keras_intraspeech.recipes.photo_scores import SCORE_HEADINGS, score_rows
from keras_intraspeech.recipes.photo_settings import PhotoSettings
from keras_intraspeech.recipes.photo_training import fit_captioner
from keras_intraspeech.recipes.settings import setting

_ALL = 10_000_000
_warn = partial(print, file=sys.stderr)


@dataclass(frozen=True)
class Settings(PhotoSettings):
    """The counts are upper limits. `captioned_images` counts those held out for validation too."""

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


def build(job: Job) -> dict[str, Any]:
    """Trains and saves the captioner, and returns each method's development scores."""
    source = _SOURCES[job.name]
    collection = divided(_published(source), job.settings, job.seed)
    trained = fit_captioner(job, collection, None, _warn, collection.test)
    scores, kept = trained.test_scores, trained.scores["kept"]
    sections = {
        "Scores": f"{table(SCORE_HEADINGS, score_rows(scores, kept))}\n\n"
        f"Beam search on {len(collection.test):,} development images, which were neither trained "
        f"nor selected on. {len(collection.validation):,} others chose between the two stages.",
        "Data": source.credit,
        "Recipe": f"```\n{job.command}\n```",
    }
    save_captioner(job, trained, job.name, source.summary, sections, license_name="research-only")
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
