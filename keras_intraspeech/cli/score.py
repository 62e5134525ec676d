"""`intraspeech score`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.options import ImageColumn, Json, Split, TextColumn, path
from keras_intraspeech.cli.output import print_json, print_table, printable, tell

_SHOWN = 3


def score(
    references: Annotated[
        Path, typer.Option(parser=path, metavar="FILE", help="The right captions of each image.")
    ],
    candidates: Annotated[
        Path, typer.Option(parser=path, metavar="FILE", help="One caption of each image, to score.")
    ],
    split: Split = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    candidate_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The candidates' column of captions.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score captions against references: CIDEr-D, BLEU-1 to 4 and ROUGE-L.

    The images that are in both files are scored, and the others are counted and left out. Two
    different candidates for one image are an error.
    """
    from keras_intraspeech.evaluation.pairing import pair_files

    pairs = pair_files(references, candidates, split, image_column, text_column, candidate_column)
    for names, lack in ((pairs.missing, "candidate"), (pairs.extra, "reference")):
        if names:
            some = ", ".join(names[:_SHOWN]) + ", ..." * (len(names) > _SHOWN)
            tell(printable(f"Leaving out {_images(len(names))} with no {lack}: {some}"))
    left_out = {"missing": len(pairs.missing), "extra": len(pairs.extra)}
    report_metrics(pairs.candidates, pairs.references, left_out, as_json)


def report_metrics(
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    details: Mapping[str, Any],
    as_json: bool,
) -> None:
    """Prints the caption metrics. `details` are further keys of the JSON."""
    from keras_intraspeech.evaluation.metrics import METRIC_NAMES, caption_metrics

    figures = caption_metrics(candidates, references, interval=True)
    if len(candidates) == 1:
        tell("CIDEr-D weighs words by how few images have them, so for one image it is always 0.")
    if as_json:
        print_json({**figures, "images": len(candidates), **details})
        return
    cells = {name: f"{figures[name]:.3f}" for name in METRIC_NAMES}
    cells["cider"] += f" (95% interval {figures['cider_low']:.3f} to {figures['cider_high']:.3f})"
    print_table(
        ["Metric", f"On {_images(len(candidates))}"],
        ([label, cells[name]] for name, label in METRIC_NAMES.items()),
    )


def _images(count: int) -> str:
    return f"{count:,} image{'s' * (count != 1)}"
