"""`train captioner`: a captioner for the user's images, from Python or the command line.

Importing this loads no Keras, so that bad input is refused at once.
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_intraspeech.data.caption_files.collection import Collection, Warn, collect
from keras_intraspeech.data.caption_files.reading import read_captions
from keras_intraspeech.presets import check_destination
from keras_intraspeech.recipes import Result
from keras_intraspeech.recipes.photo_settings import RESNET, PhotoSettings
from keras_intraspeech.recipes.settings import with_overrides

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed

NAME = "captioner"
_FIXED_BY_A_PRESET = ("tower_side", "tower_grid", "hidden_dim", "num_layers")

Place = str | os.PathLike[str]


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


def train_captioner(
    captions: Place,
    images: Place | None = None,
    out: Place | None = None,
    *,
    unlabeled: Place | None = None,
    tower: str | None = None,
    preset: Place | None = None,
    image_column: str | None = None,
    text_column: str | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    max_minutes: float | None = None,
    verbose: int = 1,
    warn: Warn = _to_stderr,
    speed: "Speed | None" = None,
) -> Result:
    """Trains supervised, then semi-supervised, and saves whichever validates better.

    Called again with the same arguments, it resumes.

    Args:
        captions: A file or folder that `kis.data.read_captions` reads.
        images: Their folder; by default the one that holds the captions. Its images that have no
            caption are the unlabeled ones.
        out: Becomes the preset.
        unlabeled: A folder of more images without captions.
        tower: "hf://owner/repo" of a frozen backbone, or "resnet" to train our own trunk.
        preset: A captioner to start from, with its trunk or tower. It learns the new words.
        image_column, text_column: See `read_captions`.
        seed, overrides, max_minutes, verbose, speed: As in `recipes.train`; see `PhotoSettings`.
        warn: Is told of each broken image, and of whatever else is left out.

    Returns:
        Its `scores` hold the validation metrics of `"nearest"`, `"supervised"` and
        `"semi_supervised"`, which of the last two was `"kept"`, and the counts of `"images"`.

    Example:
        >>> result = kis.train_captioner("captions.csv", "photos", "my_captioner")
        >>> kis.Captioner.from_preset(result.preset).generate(["new.jpg"])
    """
    if out is None:
        raise ValueError("Say where the preset goes, with out=.")
    settings = check_request(out, tower, preset, overrides)
    columns = image_column, text_column
    collection = read_collection(captions, images, unlabeled, *columns, seed, warn)
    return train_on(collection, out, settings, preset, seed, max_minutes, verbose, warn, speed)


def check_request(
    out: Place, tower: str | None, preset: Place | None, overrides: Mapping[str, Any] | None
) -> PhotoSettings:
    """Returns the settings that these arguments of `train_captioner` come to, or raises."""
    from keras_intraspeech.presets.hub import HUB, split_address

    check_destination(out)
    changes = {**(overrides or {}), **({} if tower is None else {"tower": tower})}
    if preset is not None and "tower" in changes:
        raise ValueError("A preset brings its own trunk or tower, so choose a preset or a tower.")
    if preset is not None and (fixed := [key for key in _FIXED_BY_A_PRESET if key in changes]):
        raise ValueError(f"A preset brings its own sizes, so leave out {' and '.join(fixed)}.")
    settings = with_overrides(PhotoSettings(), changes)
    if settings.tower.startswith(HUB):
        split_address(settings.tower)
    elif settings.tower != RESNET:
        raise ValueError(f"The tower is {HUB}owner/repo or {RESNET}, not {settings.tower!r}.")
    return settings


def read_collection(
    captions: Place,
    images: Place | None,
    unlabeled: Place | None,
    image_column: str | None,
    text_column: str | None,
    seed: int,
    warn: Warn,
) -> Collection:
    """Reads and divides the data that these arguments of `train_captioner` name."""
    source = Path(captions).expanduser()
    records = read_captions(source, image_column, text_column)
    if images is None:
        images = source if source.is_dir() else source.parent
    more = None if unlabeled is None else Path(unlabeled).expanduser()
    return collect(records, Path(images).expanduser(), more, seed, warn)


def train_on(
    collection: Collection,
    out: Place,
    settings: PhotoSettings,
    preset: Place | None,
    seed: int,
    max_minutes: float | None,
    verbose: int,
    warn: Warn,
    speed: "Speed | None" = None,
) -> Result:
    """Is the rest of `train_captioner`, which needs Keras."""
    from keras_intraspeech.models import Captioner
    from keras_intraspeech.presets import preset_metadata
    from keras_intraspeech.recipes.job import Job
    from keras_intraspeech.recipes.photo_training import fit_captioner, tower_of
    from keras_intraspeech.recipes.photos import save_captioner

    inputs = {"images and captions": collection.fingerprint(), "preset": "none"}
    if preset is not None:
        inputs["preset"] = preset_metadata(preset)["checksums"].get("model.weights.h5", "")[:16]
    elif tower := tower_of(settings):
        inputs["tower's commit"] = str(tower.pinned().revision)
    job = Job(NAME, Path(out).expanduser(), seed, settings, max_minutes, verbose, inputs, speed)
    start = None if preset is None else Captioner.from_preset(preset, dtype=job.speed.small_dtype)

    def build(job: Job) -> dict[str, Any]:
        trained = fit_captioner(job, collection, start, warn)
        summary = "Describes images like those that it was trained on."
        save_captioner(job, trained, job.out.resolve().name, summary)
        return trained.scores

    return job.run(build)
