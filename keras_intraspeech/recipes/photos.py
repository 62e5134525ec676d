"""`captioner_flickr8k` and `captioner_aerial`: `train captioner` on two public data sets.

Their development images are only scored, once both stages have ended as they will.
"""

import os
import random
import sys
from collections.abc import Mapping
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
from keras_intraspeech.data.towers import TowerPreprocessor
from keras_intraspeech.distribution.spread import in_first_process
from keras_intraspeech.presets import model_card
from keras_intraspeech.recipes.job import Job, table
from keras_intraspeech.recipes.photo_settings import (
    METHODS,
    SCORE_HEADINGS,
    PhotoSettings,
    score_rows,
)
from keras_intraspeech.recipes.photo_training import Trained, fit_captioner, reuses_captioned


def save_captioner(
    job: Job,
    trained: Trained,
    name: str,
    summary: str,
    sections: Mapping[str, str] | None = None,
    **card: Any,
) -> None:
    """Saves the preset. `sections` add to or replace the card's; `card` is for `model_card`."""
    captioner, scores, counts = trained.captioner, trained.scores, trained.scores["images"]
    tower, trunk = None, "Its trunk is our ResNet."
    if isinstance(captioner.preprocessor, TowerPreprocessor):
        tower = captioner.preprocessor.tower.address
        trunk = f"It sees through the frozen `{tower}`, which is downloaded on first use."
    method = (
        f"{counts['validation']:,} validation images, decoded with `{captioner.default_sampler}`. "
        "They also chose between the two stages, so use `intraspeech evaluate` on a test set."
    )
    second = f"Unlabeled images: {counts['unlabeled']:,}."
    if reuses_captioned(counts["train"], counts["unlabeled"]):
        second += " The second stage therefore used the captioned ones."
    own = {
        "Scores": f"{table(SCORE_HEADINGS, score_rows(scores, scores['kept']))}\n\n{method}",
        "Training": f"{counts['captions']:,} captions of {counts['train']:,} images. "
        f"{second} These weights are the "
        f"{METHODS[scores['kept']].lower()} ones. {trunk} "
        f"{job.hardware}",
        "Limits": "It writes in lower case, and says something plausible of any image, true or "
        "not. It can repeat its training captions word for word, so sharing it may share those.",
    }
    text = model_card(
        name,
        "Captioner",
        f"{summary} It has {captioner.backbone.count_params():,} parameters of its own.",
        {**own, **(sections or {})},
        base_model=tower,
        parent=captioner.origin.card if captioner.origin else None,
        **card,
    )
    in_first_process(
        lambda: captioner.save_to_preset(job.out, "float16", text, description=summary)
    )


_ALL = 10_000_000
_STOP_WORDS = STOP_WORDS | frozenset(
    """
    red orange yellow green cyan blue purple pink brown white gray grey black
    see sees look looks looking holding carrying picked room
    """.split()
)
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
    trained = fit_captioner(job, collection, None, _warn, collection.test, _STOP_WORDS)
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
