"""Teaches two new toys, and scores them: `python -m benchmarks.teaching [NAME NAME]`.

It runs the README's journey through the command line, and times `teach`. The toys are those of
`benchmarks/toys.json`, on which nothing was tuned. Both stand in every house that is scored.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TOYS = Path(__file__).with_name("toys.json")


def intraspeech(*arguments: object) -> Any:
    """Runs a command, and returns its JSON."""
    command = [sys.executable, "-m", "keras_intraspeech", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def success_rates(*arguments: object) -> dict[str, float]:
    """Runs `evaluate`, and returns each task's success and their mean."""
    report = intraspeech("evaluate", *arguments)
    rates = {task: score["success_rate"] for task, score in report["tasks"].items()}
    return {**rates, "mean": report["mean"]}


def measure(args: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """Renders a lesson, teaches it and scores the result, all in `folder`."""
    toys, lesson, frames, agent = (folder / n for n in ("toys.json", "lesson", "frames", "agent"))
    chosen = [toy for toy in json.loads(TOYS.read_bytes()) if toy["name"] in args.names]
    toys.write_text(json.dumps(chosen))
    shown = [f"--show={name}" for name in args.names]
    intraspeech("render", "--objects", toys, *shown, "--count", args.captions, "--out", lesson)
    intraspeech("render", "--objects", toys, "--count", 5000, "--no-captions", "--out", frames)
    start = time.perf_counter()
    intraspeech("teach", lesson, "--unlabeled", frames, "--preset", args.preset, "--out", agent)
    report: dict[str, Any] = {"minutes": (time.perf_counter() - start) / 60}
    tasks = [] if args.all_tasks else ["--task=lift", "--task=ask_color"]
    for name in args.names:
        report[name] = success_rates(agent, "--objects", toys, "--target", name, *tasks)
    if args.all_tasks:
        report["known toys"] = success_rates(agent)
    return report


def main() -> None:
    """Prints one JSON document."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["mushroom", "lantern"])
    parser.add_argument("--captions", type=int, default=150, help="of each toy")
    parser.add_argument("--preset", default="agent_toyhouse")
    parser.add_argument("--all-tasks", action="store_true", help="score all ten, and known toys")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(args, Path(folder)), indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main()
