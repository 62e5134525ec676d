"""`intraspeech caption`."""

import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.loading import load_captioner
from keras_intraspeech.cli.options import ImageColumn, Json, Sampler, Seed, TextColumn, path
from keras_intraspeech.cli.output import Stages, printable, say, tell
from keras_intraspeech.data.tables import json_array

Row = dict[str, Any]


def caption(
    paths: Annotated[
        list[Path], typer.Argument(parser=path, metavar="PATH...", help="Image files and folders.")
    ],
    preset: Annotated[
        str, typer.Option(metavar="P", help="A name, a folder or hf://owner/repo.")
    ] = "captioner_toyhouse",
    out: Annotated[
        Path | None,
        typer.Option(
            parser=path,
            metavar="FILE",
            help="Write a .csv, .jsonl or .json file. Run again, it resumes.",
        ),
    ] = None,
    review: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="List only the N images most worth captioning: uncertain, and unlike each other.",
        ),
    ] = None,
    captions: Annotated[
        Path | None,
        typer.Option(
            parser=path, metavar="FILE", help="Your captions: --review skips their images."
        ),
    ] = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    sampler: Sampler = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Caption image files, and the images in folders.

    An unreadable image is skipped. The others are captioned, and the command then names it and
    exits with status 2.
    """
    from keras_intraspeech.data.captions import read_captions
    from keras_intraspeech.data.growing_table import GrowingTable
    from keras_intraspeech.recipes.captioning import COLUMNS, caption_files, images_to_caption
    from keras_intraspeech.recipes.review import MAX_REVIEW, captioned_images, worth_captioning

    if review is not None and review > MAX_REVIEW:
        raise ValueError(f"--review takes at most {MAX_REVIEW:,}. Got {review:,}.")
    if (captions is not None and review is None) or (
        captions is None and (image_column or text_column)
    ):
        raise ValueError("--captions is for --review, and the two columns are those of its file.")
    images, described = images_to_caption(paths), set[str]()
    if captions is not None:
        described = captioned_images(read_captions(captions, image_column, text_column), paths)
        tell(f"The review skips {len(described):,} images that have a caption.")
    if out is not None and (held := sum(1 for _ in GrowingTable(out, COLUMNS).rows())):
        tell(f"{printable(out)} already holds the captions of {held:,} images.")
    captioner = load_captioner(preset)
    captioner.compile(sampler=sampler)
    faults = Faults(len(images))
    prints_rows = review is None and (as_json or out is None)

    with (
        Stages(bar=not (prints_rows and sys.stdout.isatty())) as stages,
        closing(caption_files(captioner, images, out, faults.add, seed)) as all_rows,
    ):
        rows: Iterable[Row] = faults.counted(all_rows, stages)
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
        tell(f"{printable(out)} now holds the captions of {faults.share}.")
    faults.report("Captioned")


class Faults:
    """The unreadable ones among `total` images, which are named once the rest are done."""

    def __init__(self, total: int) -> None:
        self.total, self.done, self.messages = total, 0, list[str]()

    @property
    def share(self) -> str:
        """Words how many were captioned."""
        return f"{self.done:,} of {self.total:,} images"

    def add(self, error: Exception) -> None:
        """Notes one."""
        self.messages.append(printable(error))

    def counted(self, rows: Iterable[Row], stages: Stages) -> Iterator[Row]:
        """Passes on the rows of the others, and shows progress. It raises if there are none."""
        stages.start("Captioning", self.total)
        for row in rows:
            self.done += 1
            stages.advance()
            yield row
        if not self.done:
            raise ValueError("\n".join(self.messages))

    def report(self, verb: str) -> None:
        """Raises an error that names them, if there are any."""
        if self.messages:
            summary = [f"{verb} only {self.share}."] if self.done < self.total else []
            raise ValueError("\n".join(summary + self.messages))


def _print(rows: Iterable[Row], as_json: bool, with_confidence: bool = False) -> None:
    if as_json:
        for piece in json_array(rows):
            typer.echo(piece, nl=False)
        return
    for row in rows:
        note = f" (confidence {row['confidence']:.2f})" if with_confidence else ""
        say(f"{row['image']}: {row['caption']}{note}")
