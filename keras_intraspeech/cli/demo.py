"""`intraspeech demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keras_intraspeech.cli.loading import find_preset, start_keras
from keras_intraspeech.cli.options import MAX_EPISODES, Json, path
from keras_intraspeech.cli.output import CAVEAT, Stages, counted, print_json, print_table, say
from keras_intraspeech.data.files import check_folder

if TYPE_CHECKING:
    from keras_intraspeech.recipes.demo import Demo

CAPTIONER = "captioner_toyhouse"
SPEAKING = "agent_toyhouse_paper"
SILENT = "agent_toyhouse_silent"


def demo(
    out: Annotated[
        Path, typer.Option(parser=path, metavar="DIR", help="The folder for demo.gif.")
    ] = Path("."),
    episodes: Annotated[
        int, typer.Option(min=1, max=MAX_EPISODES, metavar="N", help="For each score.")
    ] = 50,
    as_json: Json = False,
) -> None:
    """Watch an agent lift a drum that it has only heard described."""
    check_folder(out)
    captioner, _ = find_preset(CAPTIONER, "Captioner")
    speaking, silent = (find_preset(name, "Agent")[0] for name in (SPEAKING, SILENT))
    start_keras()
    from keras_intraspeech.recipes.demo import run_demo

    with Stages() as stages:
        result = run_demo(out, episodes, captioner, speaking, silent, stages.start, stages.advance)
    if as_json:
        print_json({**result.as_dict(), "note": CAVEAT})
    else:
        _print(result, episodes)


def _print(result: "Demo", episodes: int) -> None:
    say(f"What {CAPTIONER} says about frames of test houses:")
    say()
    print_table(
        ["Caption", "Toys really in view"],
        ([sighting.caption, ", ".join(sighting.in_view)] for sighting in result.captions),
    )
    say()
    say("No demonstration acted on a drum or a teddy. The speaking agent was trained on")
    say("a captioner's narration; the silent one is the same agent without speech.")
    say(f"Success in the same {episodes} test episodes, with 95% intervals:")
    say()
    pairs = [(*cell, score, result.silent[cell]) for cell, score in result.speaking.items()]
    print_table(
        ["Task", "Target", "Speaking agent", "Silent agent", "Chance"],
        (
            [task, target, ours.success, silent.success, f"{ours.chance_floor:.2f}"]
            for task, target, ours, silent in pairs
        ),
    )
    say()
    say("When it lifted the drum or the teddy, it was the one named (chance is 0.50):")
    say()
    print_table(
        ["Named", "Speaking agent", "Silent agent"],
        (
            [target, counted(ours.right_of_two), counted(silent.right_of_two)]
            for _, target, ours, silent in pairs
            if ours.right_of_two
        ),
    )
    say()
    say(CAVEAT)
    say()
    say(f"Wrote {result.gif}, which shows the speaking agent:")
    for episode in result.filmed:
        say(f"  {episode.task} {episode.target}, seed {episode.seed}: {episode.picked}")
