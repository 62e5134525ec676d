"""`intraspeech export`."""

from pathlib import Path
from typing import Annotated

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import Json, Sampler, path
from keras_intraspeech.cli.output import Stages, print_json, say


def export(
    preset: Annotated[
        str, typer.Argument(metavar="PRESET", help="A name, a folder or hf://owner/repo.")
    ],
    out: Annotated[
        Path,
        typer.Option(parser=path, metavar="DIR", help="A new folder, or an export to replace."),
    ],
    sampler: Sampler = None,
    as_json: Json = False,
) -> None:
    """Write a captioner as a TensorFlow SavedModel, which captions without this package."""
    folder, _ = find_preset(preset, "Captioner")
    start_keras()
    from keras_intraspeech.models import Captioner
    from keras_intraspeech.models.export import check_export, export_captioner

    check_export(out)
    (captioner := Captioner.from_preset(folder)).compile(sampler=sampler)
    with Stages() as stages:
        stages.start("Exporting")
        export_captioner(captioner, out)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    if as_json:
        print_json({"saved_model": str(out), "bytes": size})
        return
    say(f"Wrote {out} ({size / 1e6:.1f} MB). To caption uint8 images [N, H, W, 3]:")
    say(f"  tf.saved_model.load({str(out)!r}).serve(images)")
