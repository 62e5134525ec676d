"""`intraspeech evaluate`: on caption files, on images, in Toyhouse and in BabyAI."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Annotated, Any

import keras_intraspeech as kis
from keras_intraspeech.checks import resolve, unknown_name
from keras_intraspeech.cli.caption import Faults, report_metrics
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
    ImageColumn,
    Json,
    Objects,
    Rooms,
    Sampler,
    Seed,
    Split,
    TextColumn,
    argument,
    option,
)
from keras_intraspeech.cli.output import counted, print_json, print_table, say, stage, tell
from keras_intraspeech.presets.zoo import builtin_folders

EPISODES, FRAMES = 200, 1000
_ALL = "all"
_IN_GRIDCRAFT = ("ProgramAgent", "EndToEndAgent")


class Asked(SimpleNamespace):
    """The arguments of `intraspeech evaluate`. An option that was not given is None."""


def in_toyhouse(asked: Asked, folder: Path | None) -> None:
    """Prints an agent's scores in test houses."""
    from keras_intraspeech.recipes import scoring
    from keras_intraspeech.worlds.toyhouse import FURNITURE, GOALS, KINDS, ROOM_NAMES
    from keras_intraspeech.worlds.toyhouse.env import WORDINGS
    from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS

    named = filter(None, [asked.target, asked.destination, *(asked.present or ())])
    # Unless a taught thing is asked for, the houses are those in which its parent was scored.
    is_taught = any(name.lower() not in (*KINDS, *FURNITURE, *ROOM_NAMES) for name in named)
    env = house_of(folder, asked.rooms, asked.objects or objects_of(folder if is_taught else None))
    target = _resolved(asked.target, env.setting.toys, "target")
    things = (*env.setting.toys, *FURNITURE)
    options: dict[str, Any] = {
        "destination": _resolved(asked.destination, (*things, *ROOM_NAMES), "destination"),
        "wordings": _resolved(asked.wordings, WORDINGS, "wordings") or "train",
        "present": [resolve(name, things, "--present kind") for name in asked.present or ()],
    }
    wanted = [resolve(name, (*env.setting.tasks, _ALL), "task") for name in asked.task or ()]
    tasks = [name for name in dict.fromkeys(wanted) if name != _ALL]
    if asked.instruction and (len(wanted) != 1 or not tasks or asked.wordings):
        raise ValueError("--instruction needs one --task to judge it by, and no --wordings.")
    if not target and any("{target}" not in text for text in asked.instruction or ()):
        raise ValueError(
            "Write {target} in --instruction, or say with --target which toy it is about."
        )
    scoring.check_tasks(env, [(name, target) for name in tasks], **options)
    agent, own = asked.preset, tuple(DEFAULT_TASKS)
    if folder is not None:
        scoring.check_plays_toyhouse(agent := load_model(folder, "Agent"))
        tell_of_untaught(agent, asked.preset, [target, options["destination"]])
        own = tuple(scoring.trained_tasks(agent))
    if _ALL in wanted or not tasks:
        tasks = _playable(env, GOALS if wanted else own, target, options)
    score = partial(scoring.score_agent, agent, env, instructions=asked.instruction or ())
    _play(asked, score, tasks, target, kis.worlds.SYNTHETIC, **options)


def in_babyai(asked: Asked, folder: Path | None) -> None:
    """Prints an agent's scores in BabyAI's levels."""
    from keras_intraspeech.recipes.scoring import METHOD, score_babyai
    from keras_intraspeech.recipes.settings import held_out_of
    from keras_intraspeech.worlds.babyai import COLORS, HELD_OUT, TASKS, BabyAIEnv

    wanted = [resolve(name, (*TASKS, _ALL), "task") for name in asked.task or [_ALL]]
    levels = [name for name in TASKS if name in wanted or _ALL in wanted]
    target = _resolved(asked.target, COLORS, "target")
    agent = asked.preset if folder is None else load_model(folder, "Agent")
    env = BabyAIEnv(held_out_of(folder, HELD_OUT))
    _play(asked, partial(score_babyai, agent, env), levels, target, METHOD.replace("`", ""))


def of_frames(asked: Asked, folder: Path) -> None:
    """Prints how true a captioner is to frames of test houses."""
    from keras_intraspeech.recipes.photo_settings import FEWEST_TO_JUDGE
    from keras_intraspeech.recipes.scoring import score_captioner

    env, frames = house_of(folder, asked.rooms, asked.objects), asked.frames or FRAMES
    target = _resolved(asked.target, env.setting.toys, "target")
    captioner, words = load_model(folder, "Captioner"), None if target is None else [target]
    with stage("Captioning"):
        scores = score_captioner(captioner, env, "test", frames, words, seed=asked.seed)
    is_few = frames < FEWEST_TO_JUDGE
    if asked.as_json:
        unknown = {"low": None, "high": None} if is_few else {}
        figures = {name: share.as_dict() | unknown for name, share in scores.items()}
        print_json(dict(preset=asked.preset, target=target, frames=frames, captions=figures))
        return
    print_table(
        ["Figure", "Share" if is_few else "Share (95% interval)", "Out of"],
        (
            [name, "-" if not s.total else f"{s.value:.2f}" if is_few else s, s.total]
            for name, s in scores.items()
        ),
    )
    say("", kis.worlds.SYNTHETIC)


def _resolved(name: str | None, valid: Sequence[str], what: str) -> str | None:
    return None if name is None else resolve(name, valid, what)


def _playable(
    env: Any, tasks: Sequence[str], target: str | None, options: dict[str, Any]
) -> list[str]:
    """Leaves out, aloud, the tasks that the options rule out, unless that is all of them."""
    from keras_intraspeech.recipes.scoring import check_tasks

    refusals = {}
    for task in tasks:
        try:
            check_tasks(env, [(task, target)], **options)
        except ValueError as refusal:
            refusals[task] = str(refusal)
    if len(refusals) == len(tasks):
        reasons = " ".join(dict.fromkeys(refusals.values()))
        raise ValueError(f"No task can be played with these options. {reasons}")
    for task, reason in refusals.items():
        tell(f"Leaving out {task}. {reason}")
    return [task for task in tasks if task not in refusals]


def _play(
    asked: Asked, score: Callable, tasks: list[str], target: str | None, note: str, **options: Any
) -> None:
    episodes = asked.episodes or EPISODES
    with stage("Playing", episodes * len(tasks)) as advance:
        watched = dict(options, seed=asked.seed, on_episode=lambda _: advance())
        played = score(tasks, [target], episodes, **watched)
    scores = {task: each for (task, _), each in played.items()}
    mean = fmean(each.success_rate for each in scores.values())
    if asked.as_json:
        by_task = {task: each.as_dict() for task, each in scores.items()}
        print_json(dict(preset=asked.preset, target=target, **options, mean=mean, tasks=by_task))
        return
    # Each column has a cell for each task, and one for their mean. Only Toyhouse has the last two.
    columns: dict[str, list[Any]] = {
        "Task": [*scores, f"Mean of {len(tasks)}"],
        "Success (95% interval)": [*(each.success for each in scores.values()), f"{mean:.2f}"],
        "Episodes": [*[episodes] * len(tasks), ""],
    }
    if floors := [each.chance_floor for each in scores.values() if hasattr(each, "chance_floor")]:
        columns["Chance"] = [f"{floor:.2f}" for floor in (*floors, fmean(floors))]
        if any(choices := [each.right_of_two for each in scores.values()]):
            columns["Right one of the two"] = [*map(counted, choices), ""]
    rows = list(zip(*columns.values(), strict=True))
    print_table(list(columns), rows if len(tasks) > 1 else rows[:1])
    say("", note)


def evaluate(
    preset: Annotated[
        str, argument("PRESET", "An agent, a captioner, or the baseline 'expert' or 'random'.")
    ],
    task: Annotated[
        list[str] | None, option("T", "Repeatable, or 'all'; by default the agent's own.")
    ] = None,
    target: Annotated[
        str | None, option("K", "A toy, or in BabyAI a colour; by default known ones.")
    ] = None,
    destination: Annotated[
        str | None, option("K", "The second thing named: a toy, furniture or a room.")
    ] = None,
    present: Annotated[
        list[str] | None, option("K", "Repeatable; another kind that each house must hold.")
    ] = None,
    wordings: Annotated[
        str | None, option("W", "'train' (the default), or 'held_out' for unseen ones.")
    ] = None,
    instruction: Annotated[
        list[str] | None, option("TEXT", "Repeatable; your own wording, as 'grab the {target}'.")
    ] = None,
    objects: Objects = None,
    episodes: Annotated[
        int | None, option("N", f"For each task; by default {EPISODES}.", min=1, max=MAX_EPISODES)
    ] = None,
    frames: Annotated[
        int | None, option("N", f"For a captioner; by default {FRAMES}.", min=1, max=1_000_000)
    ] = None,
    rooms: Rooms = None,
    world: Annotated[
        str | None, option("W", "toyhouse, babyai or gridcraft; by default the agent's.")
    ] = None,
    captions: Annotated[Path | None, option("FILE", "Your own test set, for a captioner.")] = None,
    images: Annotated[
        Path | None, option("DIR", "Its images; by default beside that file.")
    ] = None,
    split: Split = None,
    image_column: ImageColumn = None,
    text_column: TextColumn = None,
    sampler: Sampler = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score an agent or a captioner, with 95% intervals.

    With --captions, a captioner is scored on that file's test split, or else its validation split.
    """
    asked = Asked(**locals())
    if captions is not None:
        _only(asked, "With --captions it", "captions images split image_column text_column sampler")
        return _on_captions(asked)
    kis.experience.world_seeds("test", seed=seed)  # Refuses a bad seed before Keras is loaded.
    folder, kind = _find(preset)
    own = "gridcraft" if kind in _IN_GRIDCRAFT else "toyhouse"
    own = "babyai" if folder and kind == "Agent" and fits_babyai(folder) else own
    worlds = ["gridcraft"] if own == "gridcraft" else ["toyhouse", "babyai"]
    world = resolve(own if world is None else world, worlds, "world")
    if world == "gridcraft":
        _only(asked, "Gridcraft", "world episodes")
        _on_programs(asked, load_model(folder or preset, kind))
    elif world == "babyai":
        _only(asked, "BabyAI", "world task target episodes")
        if folder is not None and own != "babyai":
            raise ValueError(f"{preset} is no agent with BabyAI's 7 moves and 56x56 frames.")
        in_babyai(asked, folder)
    elif folder is not None and kind == "Captioner":
        _only(asked, "Without --captions, a captioner", "world target objects rooms frames")
        of_frames(asked, folder)
    else:
        in_houses = (
            "world task target episodes destination present wordings instruction objects rooms"
        )
        _only(asked, "Without --captions, an agent in Toyhouse", in_houses)
        in_toyhouse(asked, folder)


def _only(asked: Asked, what: str, options: str) -> None:
    """Refuses any option that was given and is not among `options`, which has spaces between."""
    flags = {name: f"--{name.replace('_', '-')}" for name in vars(asked)}
    allowed = ["preset", "seed", "as_json", *options.split()]
    if stray := [flags[k] for k, v in vars(asked).items() if v is not None and k not in allowed]:
        takes = ", ".join(flags[name] for name in options.split())
        raise ValueError(f"{what} takes no {' or '.join(stray)}. It takes {takes} and --seed.")


def _find(preset: str) -> tuple[Path | None, str]:
    """Returns a preset's folder and class. A baseline has no folder."""
    from keras_intraspeech.recipes.scoring import BASELINES

    if preset in BASELINES:
        return None, "Agent"
    names = [*builtin_folders(), *BASELINES]
    if preset.isidentifier() and preset not in names and not Path(preset).exists():
        raise unknown_name("preset", preset, names)
    return find_preset(preset, "Agent", "Captioner", *_IN_GRIDCRAFT)


def _on_captions(asked: Asked) -> None:
    """Prints the caption metrics of one split of a caption file."""
    from keras_intraspeech.evaluation.pairing import held_out_split, references_in
    from keras_intraspeech.recipes.captioning import caption_files

    file, references = asked.captions, defaultdict(list)
    records = kis.data.read_captions(file, asked.image_column, asked.text_column)
    split = held_out_split(records, file) if asked.split is None else asked.split
    records = references_in(records, split, file)
    if split is not None:
        split = records[0].split
        tell(f"Scoring the split {split!r} of {file}.")
    folder = asked.images or (file if file.is_dir() else file.parent)
    for image, record in zip(kis.data.resolve_images(records, folder), records, strict=True):
        references[str(folder.resolve() / image.relative_to(folder))].append(record.text)
    captioner = load_model(asked.preset, "Captioner", asked.sampler)
    faults = Faults(len(references))
    with stage("Captioning", len(references)) as advance:
        rows = caption_files(captioner, sorted(references), None, faults.add, asked.seed)
        said = {row["image"]: row["caption"] for row in faults.counted(rows, advance)}
    details = {"preset": asked.preset, "split": split, "unreadable": len(faults.messages)}
    right = [references[image] for image in said]
    report_metrics(list(said.values()), right, details, asked.as_json)
    faults.report("Scored")


def _on_programs(asked: Asked, agent: Any) -> None:
    """Prints the share of the test programs, and of the long ones, that an agent completes."""
    from keras_intraspeech.evaluation.episodes import success_report
    from keras_intraspeech.experience.gridcraft_programs import SIZES
    from keras_intraspeech.recipes.program_agent import METHOD, SETS, mission_sets, score_programs

    with stage("Running programs"):
        sets = mission_sets("test", asked.episodes or SIZES["test"], asked.seed)
        scores = {name: score_programs(agent, given) for name, given in sets.items()}
    if asked.as_json:
        tasks = {
            name: success_report(
                [dict(seed=asked.seed, program=i, success=x) for i, x in enumerate(score.completed)]
            )
            for name, score in scores.items()
        }
        mean = fmean(score.success.value for score in scores.values())
        print_json({"preset": asked.preset, "mean": mean, "tasks": tasks})
    else:
        rows = ([SETS[name], s.success, len(s.completed)] for name, s in scores.items())
        print_table(["Set", "Completed (95% interval)", "Programs"], rows)
        say("", METHOD)
