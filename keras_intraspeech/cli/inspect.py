"""`intraspeech inspect`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keras_intraspeech.cli.options import ImageColumn, Json, TextColumn, path
from keras_intraspeech.cli.output import Stages, print_json, print_table, say

if TYPE_CHECKING:
    from keras_intraspeech.data.inspection import Finding, Inspection

_SHOWN = 10


def inspect(
    file: Annotated[
        Path,
        typer.Argument(parser=path, metavar="FILE", help="A caption file, or a captioned folder."),
    ],
    images: Annotated[
        Path | None,
        typer.Option(parser=path, metavar="DIR", help="Find and open the images in this folder."),
    ] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    as_json: Json = False,
) -> None:
    """Report what a caption file holds, and what is wrong with it.

    The exit status is 0 whatever it finds, and 2 if the captions cannot be read.
    """
    from keras_intraspeech.data.inspection import inspect_captions

    with Stages() as stages:

        def track(files: Sequence[Path]) -> Iterator[Path]:
            stages.start("Opening the images", len(files))
            for image in files:
                yield image
                stages.advance()

        report = inspect_captions(file, images, image_column, text_column, track)
    if as_json:
        print_json(asdict(report))
    else:
        _print_counts(report)
        _print_findings(report)


def _print_counts(report: "Inspection") -> None:
    rows = [("all", report.captions, report.images)]
    if any(split.name for split in report.splits):
        rows[:0] = [(s.name or "(none)", s.captions, s.images) for s in report.splits]
    print_table(["Split", "Captions", "Images"], [(a, f"{b:,}", f"{c:,}") for a, b, c in rows])
    say()
    spreads = {
        "Captions of an image": report.captions_per_image,
        "Words in a caption": report.words,
        "Characters in a caption": report.characters,
    }
    print_table(
        ["", "Least", "Median", "Most"],
        [(name, f"{s.min:,}", f"{s.median:,g}", f"{s.max:,}") for name, s in spreads.items() if s],
    )
    say()


def _print_findings(report: "Inspection") -> None:
    from keras_intraspeech.data.inspection import LONG_CHARACTERS, LONG_WORDS

    limits = f"over {LONG_WORDS} words or {LONG_CHARACTERS} characters; training cuts them"
    _print_some("Empty captions", report.empty)
    _print_some(f"Over-long captions ({limits})", report.over_long)
    _print_some("Images in two splits", report.in_two_splits)
    if (folder := report.folder) is None:
        say("No image was checked. Give their folder with --images.")
        return
    _print_some("Missing images", folder.missing)
    _print_some("Ambiguous names", folder.ambiguous)
    _print_some("Unreadable images", folder.unreadable)
    say(f"Uncaptioned images: {folder.uncaptioned:,} of the {folder.images:,} in {folder.path}")


def _print_some(heading: str, findings: Sequence["Finding"]) -> None:
    say(f"{heading}: {len(findings):,}")
    for finding in findings[:_SHOWN]:
        say(f"  {finding.image[:200]}: {finding.problem}")
    if len(findings) > _SHOWN:
        say(f"  and {len(findings) - _SHOWN:,} more, which --json lists")
