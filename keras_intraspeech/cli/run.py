"""`intraspeech run`."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from keras_intraspeech.checks import resolve
from keras_intraspeech.cli.loading import find_preset, fits_babyai, load_model, tell_of_untaught
from keras_intraspeech.cli.options import (
    MAX_EPISODES,
    Json,
    Objects,
    Overwrite,
    Rooms,
    Seed,
    option,
    path,
)
from keras_intraspeech.cli.output import Stages, print_json, print_table, say, tell, warn

if TYPE_CHECKING:
    from keras_intraspeech.programs import Program
    from keras_intraspeech.programs.interpreter import ProgramRun

T = TypeVar("T")

_WORLDS = {
    "gridcraft": ("ProgramAgent", "program_agent_gridcraft"),
    "toyhouse": ("Agent", "agent_toyhouse"),
}
_TRACED = 5


def run(
    file: Annotated[Path, typer.Argument(parser=path, metavar="FILE", help="The program.")],
    world: Annotated[
        str | None, option("W", "'gridcraft' or 'toyhouse'; by default the preset's own.")
    ] = None,
    preset: Annotated[
        str | None, option("P", "By default program_agent_gridcraft, or agent_toyhouse.")
    ] = None,
    episodes: Annotated[int, option("N", "Each has its own world.", min=1, max=MAX_EPISODES)] = 1,
    seed: Seed = 0,
    gif: Annotated[Path | None, option("FILE", "Film the first episode.")] = None,
    objects: Objects = None,
    rooms: Rooms = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a program in worlds where it can be completed, and print its trace."""
    from keras_intraspeech.data.sheets import check_gif, write_gif
    from keras_intraspeech.evaluation.episodes import success_report
    from keras_intraspeech.evaluation.intervals import Share
    from keras_intraspeech.experience.program_film import program_gif
    from keras_intraspeech.worlds import SYNTHETIC

    worlds = list(_WORLDS) if world is None else [resolve(world, _WORLDS, "world")]
    classes = {_WORLDS[name][0]: name for name in worlds}
    folder, kind = find_preset(_WORLDS[worlds[0]][1] if preset is None else preset, *classes)
    if gif is not None:
        check_gif(gif, "run", overwrite, [file, objects])
    world, filmed = classes[kind], int(gif is not None)
    if world == "toyhouse":
        program, runs = _in_toyhouse(file, folder, episodes, seed, filmed, objects, rooms)
    elif objects or rooms:
        raise ValueError("--objects and --rooms are for --world toyhouse.")
    else:
        program, runs = _in_gridcraft(file, folder, episodes, seed, filmed)

    if as_json:
        print_json({"world": world, **success_report([each.as_dict() for each in runs])})
    else:
        for number, each in enumerate(runs, 1):
            _print(number, each, number <= _TRACED)
        success = Share(sum(each.success for each in runs), len(runs))
        say(f"Completed {success.hits} of {success.total}: {success}")
        if world == "toyhouse" and episodes > 1:
            say(SYNTHETIC)
    if gif is not None:
        write_gif(gif, program_gif(program, runs[0]), "run")
        warn(f"Wrote {gif}.")


def _in_gridcraft(
    file: Path, folder: Path, episodes: int, seed: int, filmed: int
) -> tuple["Program", list["ProgramRun"]]:
    from keras_intraspeech.experience.gridcraft_programs import VOCABULARY
    from keras_intraspeech.experience.gridcraft_runs import draw_mission, run_missions
    from keras_intraspeech.programs import read_program

    try:
        program = read_program(file, VOCABULARY)
    except ValueError as error:
        hint = " This is a Toyhouse program: add --world toyhouse." * _suits_toyhouse(file)
        raise ValueError(f"{error}{hint}") from error
    missions = _draw(partial(draw_mission, program), episodes, seed)
    agent = load_model(folder, "ProgramAgent")
    with Stages("Running"):
        return program, run_missions(agent, missions, filmed)


def _in_toyhouse(
    file: Path,
    folder: Path,
    episodes: int,
    seed: int,
    filmed: int,
    objects: Path | None,
    rooms: int | None,
) -> tuple["Program", list["ProgramRun"]]:
    from keras_intraspeech.experience.toyhouse_programs import draw_mission, vocabulary
    from keras_intraspeech.experience.toyhouse_runs import run_in_houses
    from keras_intraspeech.programs import read_program
    from keras_intraspeech.recipes.settings import held_out_of
    from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv

    if fits_babyai(folder):
        raise ValueError(f"{folder.name} is an agent for BabyAI, which runs no programs.")
    make_env = partial(ToyhouseEnv, rooms, objects, held_out_of(folder, HELD_OUT))
    env, agent = make_env(), load_model(folder, "Agent")
    program = read_program(file, vocabulary(env, agent.names))
    named = {query.subject for query in program.queries()}
    named |= {str(word) for call in program.calls() for word in call.arguments}
    tell_of_untaught(agent, folder.name, [kind for kind in env.setting.toys if kind in named])
    missions = _draw(partial(draw_mission, program, env), episodes, seed)
    with Stages("Running", episodes) as stages:
        return program, run_in_houses(agent, missions, make_env, filmed, stages.advance)


def _suits_toyhouse(file: Path) -> bool:
    from keras_intraspeech.experience.toyhouse_programs import vocabulary
    from keras_intraspeech.programs import read_program
    from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

    try:
        read_program(file, vocabulary(ToyhouseEnv()))
    except ValueError:
        return False
    return True


def _draw(draw_mission: Callable[[int, Counter[str]], T], episodes: int, seed: int) -> list[T]:
    from keras_intraspeech.experience import world_seeds
    from keras_intraspeech.programs.interpreter import why_not

    missions, passed_over = [], Counter[str]()
    with Stages("Drawing worlds", episodes) as stages:
        for each in world_seeds("test", seed=seed)[:episodes]:
            missions.append(draw_mission(each, passed_over))
            stages.advance()
    if passed_over:
        tell(f"Passed over {why_not(passed_over)}.")
    return missions


def _print(number: int, episode: "ProgramRun", traced: bool) -> None:
    if traced:
        say(f"Episode {number}")
        trace = episode.as_dict()["trace"]
        print_table(["Line", "Statement", "Outcome"], (list(step.values()) for step in trace))
        say(episode.verdict)
        say()
    elif not episode.success:
        say(f"Episode {number}. {episode.verdict}")
