"""`intraspeech demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import MAX_EPISODES, Json, Seed, path
from keras_intraspeech.cli.output import Stages, counted, print_json, print_table, say
from keras_intraspeech.data.files import check_folder
from keras_intraspeech.wording import SYNTHETIC

if TYPE_CHECKING:
    from keras_intraspeech.recipes.demo import Demo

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
    from keras_intraspeech.recipes.demo import run_demo

    with Stages() as stages:
        result = run_demo(out, episodes, presets, stages.start, stages.advance, seed)
    if as_json:
        print_json({**result.as_dict(), "note": SYNTHETIC})
    else:
        _print(result, episodes)


def _print(result: "Demo", episodes: int) -> None:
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
