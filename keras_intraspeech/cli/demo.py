"""`intraspeech demo`, `play` and `imagine`: the commands that show the zoo at work."""

import os
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import keras_intraspeech as kis
from keras_intraspeech.cli.loading import find_preset, importing_keras, load_model
from keras_intraspeech.cli.options import (
    MAX_EPISODES,
    Json,
    Overwrite,
    Preset,
    Seed,
    argument,
    option,
)
from keras_intraspeech.cli.output import (
    counted,
    print_json,
    print_result,
    print_table,
    say,
    stage,
    tell,
)

AGENTS = {
    "agent_toyhouse": "our own design, for all ten tasks",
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

    check_gif(gif := out / "demo.gif", "demo", overwrite)
    presets = {name: find_preset(name, "Agent")[0] for name in AGENTS}
    with importing_keras():
        from keras_intraspeech.workflows.demo import run_demo
    scores, filmed = run_demo(gif, episodes, presets, stage, seed)
    if as_json:
        rows = [
            {**order._asdict(), "agents": {name: s.as_dict() for name, s in agents.items()}}
            for order, agents in scores.items()
        ]
        films = [{**f.order._asdict(), "seed": f.seed, "success": f.success} for f in filmed]
        print_json({"scores": rows, "gif": str(gif), "filmed": films, "note": kis.worlds.SYNTHETIC})
        return
    _print(scores, episodes)
    say("", kis.worlds.SYNTHETIC, "")
    say(f"Wrote {gif}, which shows {next(iter(AGENTS))} on the first test seeds:")
    for film in filmed:
        say(f"  {film.order}, seed {film.seed}: {'success' if film.success else 'failure'}")


def _print(scores: dict[Any, dict[str, Any]], episodes: int) -> None:
    successes, choices = [], []
    for order, agents in scores.items():
        shares = [agents[name].success if name in agents else "not its task" for name in AGENTS]
        successes.append([order, *shares, f"{next(iter(agents.values())).chance_floor:.2f}"])
        if order.task == "lift":
            choices.append([order.target, *(counted(agents[name].right_of_two) for name in AGENTS)])
    say("No demonstration acted on a drum or a teddy. The agents are:")
    for name, description in AGENTS.items():
        say(f"  {name}: {description}")
    say("", f"Success in the same {episodes} test episodes, with 95% intervals:", "")
    print_table(["Order", *AGENTS, "Chance"], successes)
    say("", "When it lifted the drum or the teddy, it was the one named (chance is 0.50):", "")
    print_table(["Named", *AGENTS], choices)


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
    text: Annotated[str, argument("TEXT", 'A caption, such as "a red drum".')],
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
        tell(doubt)
    options = dict(temperature=temperature, top_k=top_k, guidance=guidance)
    given: dict = {name: value for name, value in options.items() if value is not None}
    with stage("Drawing"):
        images = painter.generate([plain] * count, seed, **given)
    write_picture(out, contact_sheet(images), "imagine")
    document = {"image": str(out), "text": text, "count": count, "seed": seed}
    print_result(as_json, document, f"Wrote {out}")
