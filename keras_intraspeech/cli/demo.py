"""`intraspeech demo`, `play` and `imagine`: the commands that show the zoo at work."""

import os
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import MAX_EPISODES, Json, Seed, path
from keras_intraspeech.cli.output import (
    Stages,
    counted,
    print_json,
    print_table,
    printable,
    say,
    tell,
)
from keras_intraspeech.files import check_folder

if TYPE_CHECKING:
    from keras_intraspeech.workflows.demo import Demo


AGENTS = {
    "agent_toyhouse": "our grounded agent, for all ten tasks",
    "agent_toyhouse_paper": "the paper's agent, trained on a captioner's narration",
    "agent_toyhouse_silent": "the paper's agent without speech",
}
"""The first is filmed."""


def demo(
    out: Annotated[
        Path, typer.Option(parser=path, metavar="DIR", help="The folder for demo.gif.")
    ] = Path("."),
    episodes: Annotated[
        int, typer.Option(min=1, max=MAX_EPISODES, metavar="N", help="For each score.")
    ] = 50,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Watch an agent lift a drum that it has only heard described."""
    check_folder(out)
    presets = {name: find_preset(name, "Agent")[0] for name in AGENTS}
    start_keras()
    from keras_intraspeech.workflows.demo import run_demo
    from keras_intraspeech.worlds import SYNTHETIC

    with Stages() as stages:
        result = run_demo(out, episodes, presets, stages.start, stages.advance, seed)
    if as_json:
        print_json({**result.as_dict(), "note": SYNTHETIC})
    else:
        _print(result, episodes)


def _print(result: "Demo", episodes: int) -> None:
    from keras_intraspeech.worlds import SYNTHETIC

    say("No demonstration acted on a drum or a teddy. The agents are:")
    for name, description in AGENTS.items():
        say(f"  {name}: {description}")
    say()
    say(f"Success in the same {episodes} test episodes, with 95% intervals:")
    say()
    rows = []
    for order, scores in result.scores.items():
        shares = [scores[name].success if name in scores else "not its task" for name in AGENTS]
        rows.append([order, *shares, f"{next(iter(scores.values())).chance_floor:.2f}"])
    print_table(["Order", *AGENTS, "Chance"], rows)
    say()
    say("When it lifted the drum or the teddy, it was the one named (chance is 0.50):")
    say()
    print_table(
        ["Named", *AGENTS],
        (
            [order.target, *(counted(scores[name].right_of_two) for name in AGENTS)]
            for order, scores in result.scores.items()
            if order.task == "lift"
        ),
    )
    say()
    say(SYNTHETIC)
    say()
    say(f"Wrote {result.gif}, which shows {next(iter(AGENTS))} on the first test seeds:")
    for episode in result.filmed:
        say(
            f"  {episode.order}, seed {episode.seed}: {'success' if episode.success else 'failure'}"
        )


def play(
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="N", help="By default the first free from 7860."),
    ] = None,
) -> None:
    """Serve the playground, to a browser on this machine."""
    if find_spec("gradio") is None:
        raise ValueError("The playground needs Gradio: install this package with its [play] extra.")
    tell("Starting...")
    os.environ.setdefault("HF_HUB_OFFLINE", "1")
    start_keras()
    from keras_intraspeech.playground import start_playground

    try:
        page, address = start_playground(port)
    except OSError as error:
        raise ValueError(f"Try another --port. {str(error).split('. ')[0]}.") from error
    say(f"Open {address} in a browser. Ctrl-C stops it.")
    try:
        threading.Event().wait()
    finally:
        page.close(verbose=False)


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
    from keras_intraspeech.data.text import doubts_about, read_prompt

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
