"""`intraspeech imagine`."""

from pathlib import Path
from typing import Annotated

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import Json, Seed, path
from keras_intraspeech.cli.output import Stages, print_json, printable, say, tell
from keras_intraspeech.data.prompts import doubts_about, read_prompt


def imagine(
    text: Annotated[str, typer.Argument(metavar="TEXT", help='A caption, such as "a red drum".')],
    out: Annotated[
        Path, typer.Option(parser=path, metavar="FILE", help="The picture to write: a.png.")
    ],
    preset: Annotated[
        str, typer.Option(metavar="P", help="A name, a folder or hf://owner/repo.")
    ] = "image_transformer_toyhouse",
    count: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Samples.")] = 8,
    seed: Seed = 0,
    temperature: Annotated[
        float | None, typer.Option(min=0, max=1000, metavar="T", help="Lower is plainer.")
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Draw from only the likeliest codes.")
    ] = None,
    guidance: Annotated[
        float | None,
        typer.Option(min=0, max=1000, metavar="G", help="Higher keeps closer to the text."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Draw a sheet of samples for a caption."""
    from keras_intraspeech.data.sheets import check_picture, contact_sheet, write_picture

    plain = read_prompt(text)
    check_picture(out)
    folder, _ = find_preset(preset, "ImageTransformer")
    start_keras()
    from keras_intraspeech.models import ImageTransformer

    painter = ImageTransformer.from_preset(folder)
    for doubt in doubts_about(plain, painter.preprocessor):
        tell(printable(doubt))
    options = dict(temperature=temperature, top_k=top_k, guidance=guidance)
    with Stages() as stages:
        stages.start("Drawing")
        given: dict = {name: value for name, value in options.items() if value is not None}
        write_picture(out, contact_sheet(painter.generate([plain] * count, seed, **given)))
    if as_json:
        print_json({"image": str(out), "text": text, "count": count, "seed": seed})
    else:
        say(f"Wrote {out}")
