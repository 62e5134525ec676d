"""Teaches things two by two, and scores them: `python -m benchmarks.teaching THING THING...`.

A thing is a toy of `benchmarks/toys.json`, a mesh file, or `random` for a toy of random shape. Each
lesson goes through the command line, which is timed. Both of its things stand in every house in
which either is scored.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.recipes.scoring import score_agent
from keras_intraspeech.worlds.toyhouse import GOALS, ToyhouseEnv, dump_objects, load_objects
from keras_intraspeech.worlds.toyhouse.strangers import random_toys

TOYS = Path(__file__).with_name("toys.json")
MADE_UP = "toma", "modi", "koba", "fep", "zav", "tulver", "gazzer", "pilk", "neem", "sprock"


def intraspeech(*arguments: object) -> float:
    """Runs a command, and returns the seconds that it took."""
    command, start = [sys.executable, "-m", "keras_intraspeech"], time.perf_counter()
    subprocess.run([*command, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def definitions(things: list[str]) -> list[dict[str, Any]]:
    """Returns the entries of a file of objects."""
    typed = {toy["name"]: toy for toy in json.loads(TOYS.read_bytes())}
    shapes = dump_objects(random_toys(np.random.default_rng(23), len(MADE_UP)))
    randoms = (shape | {"name": name} for shape, name in zip(shapes, MADE_UP, strict=True))
    return [
        next(randoms) if t == "random" else typed.get(t) or dump_objects(load_objects(t))[0]
        for t in things
    ]


def save_as_photos(lesson: Path) -> None:
    """Makes each frame a JPEG that is 640 pixels wide."""
    for path in list(lesson.glob("*.png")):
        Image.open(path).resize((640, 480)).save(path.with_suffix(".jpg"), quality=75)
        path.unlink()
    captions = lesson / "metadata.jsonl"
    captions.write_text(captions.read_text("utf-8").replace(".png", ".jpg"), "utf-8")


def teach(pair: list[Any], preset: str | Path, folder: Path, args: Any) -> float:
    """Teaches an agent into `folder / "agent"`, and returns the seconds that `teach` took."""
    folder.mkdir()
    (toys := folder / "toys.json").write_text(json.dumps(pair))
    render, lesson = ("render", "--objects", toys, "--seed", args.seed), folder / "lesson"
    shown, more = [f"--show={toy['name']}" for toy in pair], ["--seed", args.seed]
    intraspeech(*render, *shown, "--count", args.captions, "--out", lesson)
    if args.jpeg:
        save_as_photos(lesson)
    if args.unlabeled:
        more += ["--unlabeled", folder / "frames"]
        intraspeech(*render, "--no-captions", "--count", args.unlabeled, "--out", more[-1])
    return intraspeech("teach", lesson, *more, "--preset", preset, "--out", folder / "agent")


def success_rates(
    preset: str | Path, things: list[Any], args: Any, is_known: bool = False
) -> dict[str, Any]:
    """Scores the first two `things`, each beside one of the others, or known toys beside both."""
    agent, env = kis.Agent.from_preset(preset), ToyhouseEnv(extra_objects=things)
    tasks, pair, report = GOALS if args.all_tasks else ["lift"], env.setting.extra[:2], {}
    for target in [None] if is_known else pair:
        scores = score_agent(
            agent, env, tasks, [target], args.episodes, args.split, present=pair * is_known
        )
        rates = {task: score.success_rate for (task, _), score in scores.items()}
        lift = scores["lift", target].as_dict()
        judged = {f"lift's {key}": lift[key] for key in ("right_of_two", "chance_floor")}
        report[target or "known"] = rates | {"mean": fmean(rates.values())} | judged
    return report


def main() -> None:
    """Prints a line of JSON for each lesson."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("things", nargs="*", default=["blicket", "dax"])
    parser.add_argument("--captions", type=int, default=10, help="of each thing")
    parser.add_argument("--unlabeled", type=int, default=0, help="frames for each lesson")
    parser.add_argument("--jpeg", action="store_true", help="make the frames large JPEGs")
    parser.add_argument("--in-turn", action="store_true", help="teach all to one agent")
    parser.add_argument("--all-tasks", action="store_true", help="score all ten, not only lift")
    parser.add_argument("--known", action="store_true", help="score known toys before and after")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--preset", default="agent_toyhouse")
    args = parser.parse_args()
    if len(args.things) % 2:
        parser.error("name an even number of things")
    things, taught = definitions(args.things), args.preset
    pairs = [things[start : start + 2] for start in range(0, len(things), 2)]

    def report(preset: str | Path, shown: list[Any], is_known: bool = False, **more: Any) -> None:
        rates = success_rates(preset, shown, args, is_known)
        print(json.dumps(more | rates, ensure_ascii=False), flush=True)

    with tempfile.TemporaryDirectory() as root:
        for number, pair in enumerate(pairs, 1):
            folder = Path(root, str(number))
            seconds = teach(pair, taught if args.in_turn else args.preset, folder, args)
            report(taught := folder / "agent", pair, lesson=number, seconds=round(seconds, 1))
        if args.in_turn:
            report(taught, pairs[0], after=len(pairs))
            report(taught, things, after=len(pairs), beside="any")
        if args.known:
            report(args.preset, pairs[-1], True, after=0)
            report(taught, pairs[-1], True, after=len(pairs) if args.in_turn else 1)


if __name__ == "__main__":
    main()
