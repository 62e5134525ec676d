"""`intraspeech run`."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import keras_intraspeech as kis
from keras_intraspeech.checks import resolve
from keras_intraspeech.cli.loading import (
    find_preset,
    fits_babyai,
    house_of,
    load_model,
    objects_of,
    tell_of_untaught,
)
from keras_intraspeech.cli.options import (
    MAX_EPISODES,
    Json,
    Objects,
    Overwrite,
    Rooms,
    Seed,
    argument,
    option,
)
from keras_intraspeech.cli.output import print_json, print_table, say, stage, tell

if TYPE_CHECKING:
    from keras_intraspeech.programs.interpreter import ProgramRun

_WORLDS = {
    "gridcraft": ("ProgramAgent", "program_agent_gridcraft"),
    "toyhouse": ("Agent", "agent_toyhouse"),
}
_TRACED = 5

Runs = tuple["kis.programs.Program", list["ProgramRun"]]


def run(
    file: Annotated[Path, argument("FILE", "The program.")],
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
    from keras_intraspeech.experience.program_film import program_gif

    worlds = list(_WORLDS) if world is None else [resolve(world, _WORLDS, "world")]
    classes = {_WORLDS[name][0]: name for name in worlds}
    folder, kind = find_preset(_WORLDS[worlds[0]][1] if preset is None else preset, *classes)
    if gif is not None:
        check_gif(gif, "run", overwrite, [file, objects])
    world, filmed = classes[kind], int(gif is not None)
    seeds = kis.experience.world_seeds("test", seed=seed)[:episodes]
    if world == "toyhouse":
        make_env = partial(house_of, folder, rooms, objects or objects_of(folder))
        program, runs = _in_toyhouse(file, folder, seeds, filmed, make_env)
    elif objects or rooms:
        raise ValueError("--objects and --rooms are for --world toyhouse.")
    else:
        program, runs = _in_gridcraft(file, folder, seeds, filmed)

    if as_json:
        print_json({"world": world, **success_report([each.as_dict() for each in runs])})
    else:
        for number, each in enumerate(runs, 1):
            _print(number, each, number <= _TRACED)
        success = kis.evaluation.Share(sum(each.success for each in runs), len(runs))
        say(f"Completed {success.hits} of {success.total}: {success}")
        if world == "toyhouse" and episodes > 1:
            say(kis.worlds.SYNTHETIC)
    if gif is not None:
        write_gif(gif, program_gif(program, runs[0]), "run")
        tell(f"Wrote {gif}.")


def _in_gridcraft(file: Path, folder: Path, seeds: range, filmed: int) -> Runs:
    from keras_intraspeech.experience.gridcraft_programs import VOCABULARY
    from keras_intraspeech.experience.gridcraft_runs import draw_mission, run_missions

    try:
        program = kis.programs.read_program(file, VOCABULARY)
    except ValueError as error:
        hint = " This is a Toyhouse program: add --world toyhouse." * _suits_toyhouse(file)
        raise ValueError(f"{error}{hint}") from error
    missions = _draw(partial(draw_mission, program), seeds)
    agent = load_model(folder, "ProgramAgent")
    with stage("Running"):
        return program, run_missions(agent, missions, filmed)


def _in_toyhouse(file: Path, folder: Path, seeds: range, filmed: int, make_env: Any) -> Runs:
    from keras_intraspeech.experience.toyhouse_programs import draw_mission, vocabulary
    from keras_intraspeech.experience.toyhouse_runs import run_in_houses

    if fits_babyai(folder):
        raise ValueError(f"{folder.name} is an agent for BabyAI, which runs no programs.")
    env, agent = make_env(), load_model(folder, "Agent")
    program = kis.programs.read_program(file, vocabulary(env, agent.names))
    named = {query.subject for query in program.queries()}
    named |= {str(word) for call in program.calls() for word in call.arguments}
    tell_of_untaught(agent, folder.name, [kind for kind in env.setting.toys if kind in named])
    missions = _draw(partial(draw_mission, program, env), seeds)
    with stage("Running", len(seeds)) as advance:
        return program, run_in_houses(agent, missions, make_env, filmed, advance)


def _suits_toyhouse(file: Path) -> bool:
    from keras_intraspeech.experience.toyhouse_programs import vocabulary

    try:
        kis.programs.read_program(file, vocabulary(house_of(None)))
    except ValueError:
        return False
    return True


def _draw(draw_mission: Callable[[int, Counter[str]], Any], seeds: range) -> list[Any]:
    from keras_intraspeech.programs.interpreter import why_not

    missions, passed_over = [], Counter[str]()
    with stage("Drawing worlds", len(seeds)) as advance:
        for each in seeds:
            missions.append(draw_mission(each, passed_over))
            advance()
    if passed_over:
        tell(f"Passed over {why_not(passed_over)}.")
    return missions


def _print(number: int, episode: "ProgramRun", traced: bool) -> None:
    if traced:
        say(f"Episode {number}")
        trace = episode.as_dict()["trace"]
        print_table(["Line", "Statement", "Outcome"], (list(step.values()) for step in trace))
        say(episode.verdict, "")
    elif not episode.success:
        say(f"Episode {number}. {episode.verdict}")
