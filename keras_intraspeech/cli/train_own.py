"""`intraspeech train captioner`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from keras_intraspeech.cli.loading import find_preset
from keras_intraspeech.cli.output import Stages, print_table, printable, say, tell


def train_own(
    out: Path,
    started: AbstractContextManager[Any],
    captions: Path | None,
    images: Path | None,
    unlabeled: Path | None,
    tower: str | None,
    preset: str | None,
    image_column: str | None,
    text_column: str | None,
    seed: int,
    overrides: dict[str, str],
    max_minutes: float | None,
    verbose: int,
) -> Any:
    """Is `kis.train_captioner`, with Keras started quietly once the input has been checked."""
    from keras_intraspeech.recipes.own_captioner import check_request, read_collection, train_on

    if captions is None:
        raise ValueError("Say where the captions are, with --captions FILE.")
    settings = check_request(out, tower, preset, overrides)
    start = None if preset is None else find_preset(preset, "Captioner")[0]
    columns = image_column, text_column
    with Stages() as stages:
        stages.start("Reading the captions and the images")
        collection = read_collection(captions, images, unlabeled, *columns, seed, _warn)
    with started as speed:
        return train_on(collection, out, settings, start, seed, max_minutes, verbose, _warn, speed)


def print_comparison(scores: dict[str, Any]) -> None:
    """Prints the two stages' validation scores beside the baseline's."""
    from keras_intraspeech.recipes.photo_scores import SCORE_HEADINGS, score_rows

    print_table(SCORE_HEADINGS, score_rows(scores, scores["kept"]))
    say()
    say(
        "Training images: {train:,}, with {captions:,} captions. Unlabeled: {unlabeled:,}. "
        "Scored for validation: {validation:,}.".format(**scores["images"])
    )


def _warn(message: str) -> None:
    tell(f"Warning: {printable(message)}")
