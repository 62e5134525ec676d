"""`intraspeech demo`, `play` and `imagine`: the commands that show the zoo at work."""

import os
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keras_intraspeech.cli.loading import find_preset, importing_keras, load_model
from keras_intraspeech.cli.options import MAX_EPISODES, Json, Overwrite, Preset, Seed, option
from keras_intraspeech.cli.output import Stages, counted, print_json, print_table, say, tell, warn

if TYPE_CHECKING:
    from keras_intraspeech.workflows.demo import Demo


AGENTS = {
    "agent_toyhouse": "our grounded agent, for all ten tasks",
    "agent_toyhouse_paper": "the paper's agent, trained on a captioner's narration",
    "agent_toyhouse_silent": "the paper's agent without speech",
}
"""The first is filmed."""


def demo(
    out: Annotated[Path, option("DIR", "The folder for demo.gif.")] = Path("."),
    episodes: Annotated[int, option("N", "For each score.", min=1, max=MAX_EPISODES)] = 50,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Watch an agent lift a drum that it has only heard described."""
    from keras_intraspeech.data.sheets import check_gif
    from keras_intraspeech.worlds import SYNTHETIC

    check_gif(gif := out / "demo.gif", "demo", overwrite)
    presets = {name: find_preset(name, "Agent")[0] for name in AGENTS}
    with importing_keras():
        from keras_intraspeech.workflows.demo import run_demo
    with Stages() as stages:
        result = run_demo(gif, episodes, presets, stages.start, stages.advance, seed)
    if as_json:
        print_json({**result.as_dict(), "note": SYNTHETIC})
    else:
        _print(result, episodes, SYNTHETIC)


def _print(result: "Demo", episodes: int, note: str) -> None:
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
    say(note)
    say()
    say(f"Wrote {result.gif}, which shows {next(iter(AGENTS))} on the first test seeds:")
    for episode in result.filmed:
        outcome = "success" if episode.success else "failure"
        say(f"  {episode.order}, seed {episode.seed}: {outcome}")


def play(
    port: Annotated[
        int | None, option("N", "By default the first free from 7860.", min=1, max=65535)
    ] = None,
) -> None:
    """Serve the playground, to a browser on this machine."""
    if find_spec("gradio") is None:
        raise ValueError("The playground needs Gradio: install this package with its [play] extra.")
    tell("Starting...")
    os.environ.setdefault("HF_HUB_OFFLINE", "1")
    with importing_keras():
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
    out: Annotated[Path, option("FILE", "The picture to write: a.png.")],
    preset: Preset = "image_transformer_toyhouse",
    count: Annotated[int, option("N", "Samples.", min=1, max=256)] = 8,
    seed: Seed = 0,
    temperature: Annotated[float | None, option("T", "Lower is plainer.", min=0, max=1000)] = None,
    top_k: Annotated[int | None, option("K", "Draw from only the likeliest codes.", min=1)] = None,
    guidance: Annotated[
        float | None, option("G", "Higher keeps closer to the text.", min=0, max=1000)
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw a sheet of samples for a caption."""
    from keras_intraspeech.data.sheets import check_picture, contact_sheet, write_picture
    from keras_intraspeech.data.text import doubts_about, read_prompt

    plain = read_prompt(text)
    check_picture(out, "imagine", overwrite)
    painter = load_model(preset, "ImageTransformer")
    for doubt in doubts_about(plain, painter.preprocessor):
        warn(doubt)
    options = dict(temperature=temperature, top_k=top_k, guidance=guidance)
    given: dict = {name: value for name, value in options.items() if value is not None}
    with Stages("Drawing"):
        images = painter.generate([plain] * count, seed, **given)
    write_picture(out, contact_sheet(images), "imagine")
    if as_json:
        print_json({"image": str(out), "text": text, "count": count, "seed": seed})
    else:
        say(f"Wrote {out}")
