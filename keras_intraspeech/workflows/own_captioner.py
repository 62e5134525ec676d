"""`train captioner`: a captioner for the user's images, from Python or the command line.

Importing this loads no Keras, so that bad input is refused at once.
"""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_intraspeech.data.caption_files.collection import Warn, collect, kept_from_training
from keras_intraspeech.data.caption_files.reading import read_captions
from keras_intraspeech.presets import check_destination, preset_metadata
from keras_intraspeech.presets.hub import HUB, split_address
from keras_intraspeech.recipes import Result
from keras_intraspeech.recipes.photo_settings import (
    FINE_TUNING,
    RESNET,
    PhotoSettings,
    check_length,
)
from keras_intraspeech.recipes.settings import read_settings, with_overrides

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed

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
    speed: "Speed | Callable[[], Speed] | None" = None,
    overwrite: bool = False,
) -> Result:
    """Trains supervised, then semi-supervised, and saves whichever validates better.

    Called again with the same arguments, it resumes, or returns the result of a finished run. Every
    caption is learned whole, and one of more than 512 tokens is refused.

    Args:
        captions: A file or folder that `kis.data.read_captions` reads.
        images: Their folder; by default the one that holds the captions. Its images that have no
            caption are the unlabeled ones.
        out: Becomes the preset.
        unlabeled: A folder of more images without captions.
        tower: "hf://owner/repo" of a frozen backbone, or "resnet" to train our own trunk.
        preset: A captioner to start from, with its trunk or tower. It learns the new words,
            at a lower rate. If neither stage validates as well as it does, it is saved unchanged.
        image_column, text_column: See `read_captions`.
        seed: Decides which images are held out, the first weights and all noise.
        overrides: Settings to change, as values or as text; see `PhotoSettings`.
        max_minutes: Pause at the first checkpoint after this long.
        verbose: 0 prints nothing, 1 a progress bar, and 2 a line for each epoch.
        warn: Is told of each broken image, and of whatever else is left out.
        speed: From `kis.training.choose_speed`, to overrule the precision or XLA. A function that
            returns it is called once the input has been checked, and before Keras is loaded.
        overwrite: Replace a model that this run did not save, which stays until the run has
            finished, and discard a run with other settings or data.

    Returns:
        Its `scores` hold the validation metrics of `"nearest"`, `"supervised"`,
        `"semi_supervised"` and, with a preset, `"start"`. `"kept"` names the one that was saved,
        and `"images"` has the counts. With 20 validation images or more, CIDEr-D has an interval.

    Example:
        ```python
        result = kis.train_captioner("captions.csv", "photos", "my_captioner")
        kis.Captioner.from_preset(result.preset).generate(["new.jpg"])
        ```
    """
    if out is None:
        raise ValueError("Say where the preset goes, with out=.")
    check_destination(out)
    settings = _settings(tower, preset, overrides)
    source = Path(captions).expanduser()
    records = read_captions(source, image_column, text_column)
    records += kept_from_training(source, image_column, text_column, warn)
    if images is None:
        images = source if source.is_dir() else source.parent
    more = None if unlabeled is None else Path(unlabeled).expanduser()
    collection = collect(records, Path(images).expanduser(), more, seed, warn)
    # No word is less than a token, and counting words needs no Keras.
    check_length(collection.train, lambda text: len(text.split()))
    speed = speed() if callable(speed) else speed

    from keras_intraspeech.models import Captioner
    from keras_intraspeech.recipes import photo_training
    from keras_intraspeech.recipes.job import Job
    from keras_intraspeech.recipes.photos import WORDING

    if preset is None:
        inputs = {**photo_training.inputs_of(collection, settings), "preset": "none"}
    else:
        weights = preset_metadata(preset)["checksums"].get("model.weights.h5", "")[:16]
        inputs = {"images and captions": collection.fingerprint(), "preset": weights}
        settings = settings if overwrite else _with_first_rates(settings, read_settings(out))

    def build(job: Job) -> dict[str, Any]:
        dtype = job.speed.small_dtype
        start = None if preset is None else Captioner.from_preset(preset, dtype=dtype)
        if job.version == 1:
            warn("An earlier release began this run, so it goes on cutting the longest captions.")
        wording = WORDING if job.version == 1 else photo_training.Wording()
        trained = photo_training.fit_captioner(job, collection, start, wording, warn)
        summary = "Describes images like those that it was trained on."
        photo_training.save_captioner(job, trained, summary, {})
        return trained.scores

    folder = Path(out).expanduser()
    job = Job("captioner", folder, seed, settings, max_minutes, verbose, inputs, speed, overwrite)
    return job.run(build)


def _settings(
    tower: str | None, preset: Place | None, overrides: Mapping[str, Any] | None
) -> PhotoSettings:
    changes = {**(overrides or {}), **({} if tower is None else {"tower": tower})}
    if preset is not None and "tower" in changes:
        raise ValueError("A preset brings its own trunk or tower, so choose a preset or a tower.")
    if preset is not None and (fixed := [key for key in _FIXED_BY_A_PRESET if key in changes]):
        raise ValueError(f"A preset brings its own sizes, so leave out {' and '.join(fixed)}.")
    settings = with_overrides(PhotoSettings() if preset is None else FINE_TUNING, changes)
    if settings.tower.startswith(HUB):
        split_address(settings.tower)
    elif settings.tower != RESNET:
        raise ValueError(f"The tower is {HUB}owner/repo or {RESNET}, not {settings.tower!r}.")
    return settings


def _with_first_rates(settings: PhotoSettings, earlier: Mapping[str, Any]) -> PhotoSettings:
    """A run of version 1 fine-tuned at the rates of a new model, and must resume at them."""
    rates = ("learning_rate", "contrastive_rate") if earlier.get("format_version") == 1 else ()
    unchosen = [key for key in rates if getattr(settings, key) == getattr(FINE_TUNING, key)]
    return replace(settings, **{key: earlier[key] for key in unchosen if key in earlier})
