"""`intraspeech caption`."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import Json, Seed, path
from keras_intraspeech.cli.output import Stages, printable, say, tell
from keras_intraspeech.data.tables import check_table, json_array, write_table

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
        typer.Option(parser=path, metavar="FILE", help="Write a .csv, .jsonl or .json file."),
    ] = None,
    sampler: Annotated[
        str, typer.Option(metavar="NAME", help="greedy, beam, random, top_k or top_p.")
    ] = "greedy",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Caption image files, and the images in folders.

    An unreadable image is skipped. The others are captioned, and the command then names it and
    exits with status 2.
    """
    from keras_intraspeech.data import find_images
    from keras_intraspeech.recipes.captioning import caption_files

    images = find_images(paths)
    if out is not None:
        check_table(out)
    folder, _ = find_preset(preset, "Captioner")
    start_keras()
    from keras_intraspeech.models import Captioner

    captioner = Captioner.from_preset(folder)
    captioner.compile(sampler=sampler)
    faults: list[str] = []
    prints_rows = as_json or out is None

    with Stages(bar=not (prints_rows and sys.stdout.isatty())) as stages:
        stages.start("Captioning", len(images))

        def rows() -> Iterator[Row]:
            for row in caption_files(
                captioner, images, lambda error: faults.append(printable(error)), seed
            ):
                stages.advance()
                yield row
            if len(faults) == len(images):
                raise ValueError("\n".join(faults))

        _report(rows(), out, as_json)
    done = f"{len(images) - len(faults):,} of {len(images):,} images"
    if out is not None:
        tell(f"Wrote the captions of {done} to {printable(out)}.")
    if faults:
        raise ValueError("\n".join([f"Captioned only {done}.", *faults]))


def _report(rows: Iterable[Row], out: Path | None, as_json: bool) -> None:
    if as_json:
        rows = _echoed_as_json(rows)
    if out is not None:
        write_table(out, rows)
        return
    for row in rows:
        if not as_json:
            say(f"{row['image']}: {row['caption']}")


def _echoed_as_json(rows: Iterable[Row]) -> Iterator[Row]:
    printed, passed = tee(rows)
    for piece in json_array(printed):
        typer.echo(piece, nl=False)
        yield from islice(passed, 1)
