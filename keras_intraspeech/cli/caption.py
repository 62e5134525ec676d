"""`intraspeech caption`, `inspect` and `score`: the commands about caption files."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import keras_intraspeech as kis
from keras_intraspeech.cli.loading import load_model
from keras_intraspeech.cli.options import (
    ImageColumn,
    Json,
    Overwrite,
    Preset,
    Sampler,
    Seed,
    Split,
    TextColumn,
    argument,
    option,
)
from keras_intraspeech.cli.output import (
    plural,
    print_json,
    print_table,
    printable,
    say,
    stage,
    tell,
)

Row = dict[str, Any]
_FINDINGS_SHOWN, _NAMES_SHOWN = 10, 3


def caption(
    paths: Annotated[list[Path], argument("PATH...", "Image files and folders.")],
    preset: Preset = "captioner_toyhouse",
    out: Annotated[
        Path | None, option("FILE", "Write a .csv, .jsonl or .json file. Run again, it resumes.")
    ] = None,
    review: Annotated[
        int | None, option("N", "List only the N images most worth captioning next.", min=1)
    ] = None,
    captions: Annotated[
        Path | None, option("FILE", "Your captions: --review skips their images.")
    ] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    sampler: Sampler = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Caption image files, and the images in folders.

    An unreadable image is skipped. The others are captioned, and the command then names it and
    exits with status 2.
    """
    from keras_intraspeech.recipes.captioning import caption_files, earlier_table, images_to_caption
    from keras_intraspeech.recipes.review import MAX_REVIEW, captioned_images, worth_captioning

    if review is not None and review > MAX_REVIEW:
        raise ValueError(f"--review takes at most {MAX_REVIEW:,}. Got {review:,}.")
    if (captions is not None and review is None) or (
        captions is None and (image_column or text_column)
    ):
        raise ValueError("--captions is for --review, and the two columns are those of its file.")
    images, described = images_to_caption(paths), set[str]()
    if captions is not None:
        records = kis.data.read_captions(captions, image_column, text_column)
        described = captioned_images(records, paths)
        tell(f"The review skips {len(described):,} images that have a caption.")
    if out is not None and not overwrite and (held := earlier_table(out).count()):
        tell(f"{out} already holds the captions of {plural(held, 'image')}.")
    captioner, faults = load_model(preset, "Captioner", sampler), Faults(len(images))
    prints_rows = review is None and (as_json or out is None)
    run = caption_files(captioner, images, out, faults.add, seed, overwrite=overwrite, warn=tell)
    has_bar = not (prints_rows and sys.stdout.isatty())
    with stage("Captioning", len(images), has_bar) as advance, closing(run):
        rows: Iterable[Row] = faults.counted(run, advance)
        if review is not None:
            rows = (row for row in rows if os.path.realpath(row["image"]) not in described)
            rows = worth_captioning(captioner, rows, review, faults.add)
        elif prints_rows:
            _print(rows, as_json)
        else:
            deque(rows, maxlen=0)
    if review is not None:
        _print(rows, as_json, with_confidence=True)
    if out is not None:
        tell(f"{out} now holds the captions of {faults.done:,} of {len(images):,} images.")
    faults.report("Captioned")


class Faults:
    """The unreadable ones among `total` images, which are named once the rest are done."""

    def __init__(self, total: int) -> None:
        self.total, self.done, self.messages = total, 0, list[str]()

    def add(self, error: Exception) -> None:
        """Notes one."""
        self.messages.append(printable(error))

    def counted(self, rows: Iterable[Row], advance: Callable[[], None]) -> Iterator[Row]:
        """Passes on the rows of the others, and shows progress. It raises if there are none."""
        for row in rows:
            self.done += 1
            advance()
            yield row
        if not self.done:
            raise ValueError("\n".join(self.messages))

    def report(self, verb: str) -> None:
        """Raises an error that names them, if there are any."""
        if self.messages:
            summary = [f"{verb} only {self.done:,} of {self.total:,} images."]
            raise ValueError("\n".join(summary * (self.done < self.total) + self.messages))


def _print(rows: Iterable[Row], as_json: bool, with_confidence: bool = False) -> None:
    from keras_intraspeech.data.caption_files.writing import json_array

    if as_json:
        for piece in json_array(rows):
            typer.echo(piece, nl=False)
        return
    for row in rows:
        note = f" (confidence {row['confidence']:.2f})" if with_confidence else ""
        say(f"{row['image']}: {row['caption']}{note}")


def inspect(
    file: Annotated[Path, argument("FILE", "A caption file, or a captioned folder.")],
    images: Annotated[
        Path | None, option("DIR", "Find and open the images in this folder.")
    ] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    as_json: Json = False,
) -> None:
    """Report what a caption file holds, and what is wrong with it.

    The exit status is 0 whatever it finds, and 2 if the captions cannot be read.
    """

    def track(files: Sequence[Path]) -> Iterator[Path]:
        with stage("Opening the images", len(files)) as advance:
            for image in files:
                yield image
                advance()

    report = kis.data.inspect_captions(file, images, image_column, text_column, track)
    if as_json:
        print_json(asdict(report))
    else:
        _print_counts(report)
        _print_findings(report)


def _print_counts(report: "kis.data.Inspection") -> None:
    for chosen in report.columns[:_FINDINGS_SHOWN]:
        texts = ", ".join(map(repr, chosen.text))
        split = f", and splits from {chosen.split!r}" if chosen.split else ""
        say(f"Columns: images from {chosen.image!r}, captions from {texts}{split}.", "")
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


def _print_findings(report: "kis.data.Inspection") -> None:
    from keras_intraspeech.data.caption_files.inspection import LONG_CHARACTERS, LONG_WORDS

    if report.same_caption is not None:
        say(
            f"All the captions are the same: {report.same_caption[:200]!r}. If that is a prompt "
            "or a label, choose another column with --text-column."
        )
    limits = f"over {LONG_WORDS} words or {LONG_CHARACTERS} characters"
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


def _print_some(heading: str, findings: Sequence[Any]) -> None:
    say(f"{heading}: {len(findings):,}")
    for finding in findings[:_FINDINGS_SHOWN]:
        say(f"  {finding.image[:200]}: {finding.problem}")
    if len(findings) > _FINDINGS_SHOWN:
        say(f"  and {len(findings) - _FINDINGS_SHOWN:,} more, which --json lists")


def score(
    references: Annotated[Path, option("FILE", "The right captions of each image.")],
    candidates: Annotated[Path, option("FILE", "One caption of each image, to score.")],
    split: Split = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    candidate_column: Annotated[
        str | None, option("NAME", "The candidates' column of captions.")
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
            some = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
            tell(f"Leaving out {plural(len(names), 'image')} with no {lack}: {some}")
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
    from keras_intraspeech.recipes.photo_settings import FEWEST_TO_JUDGE

    has_interval = len(candidates) >= FEWEST_TO_JUDGE
    figures = caption_metrics(candidates, references, interval=has_interval)
    if len(candidates) == 1:
        tell("CIDEr-D weighs words by how few images have them, so for one image it is always 0.")
    if as_json:
        print_json(
            {"cider_low": None, "cider_high": None, **figures, "images": len(candidates), **details}
        )
        return
    cells = {name: f"{figures[name]:.3f}" for name in METRIC_NAMES}
    if has_interval:
        cells["cider"] += " (95% interval {cider_low:.3f} to {cider_high:.3f})".format(**figures)
    print_table(
        ["Metric", f"On {plural(len(candidates), 'image')}"],
        ([label, cells[name]] for name, label in METRIC_NAMES.items()),
    )
