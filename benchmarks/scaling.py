"""Measures time and memory at ten times the data: `python -m benchmarks.scaling [--json]`.

Each job runs in a new process. Its time leaves out compilation, and its memory is the process's
peak, with Keras and the data. Growth is linear, or less, where a ratio is about 10 or under.
"""

import argparse
import json
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks import timing

SIZES = {"train": 1280, "caption": 1280, "episodes": 100}


def measure(job: str, size: int) -> dict[str, float]:
    """Times one epoch, the captioning of frames, or the recording and narration of episodes."""
    timing.start_keras()
    import keras_intraspeech as kis
    from benchmarks import workloads
    from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

    captioner = workloads.captioner(kis.training.choose_speed())
    if job == "episodes":
        trainer = kis.AgentTrainer(kis.Agent.from_preset("agent_toyhouse_paper"), captioner)
    else:
        images, captions = workloads.frames(size)

    def work(count: int) -> None:
        if job == "train":
            captioner.fit(images[:count], captions[:count], verbose=0)
        elif job == "caption":
            captioner.generate(images[:count])
        else:
            trainer.narrate(kis.record_episodes(ToyhouseEnv(), episodes=count))

    work(SIZES[job] // 5)
    start = time.perf_counter()
    work(size)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return {"seconds": time.perf_counter() - start, "megabytes": megabytes}


def main() -> None:
    """Prints each job's figures at both sizes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    args, report = parser.parse_args(), {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for job, size in SIZES.items():
            small, large = pool.map(measure, [job] * 2, [size, 10 * size])
            ratios = {name: large[name] / small[name] for name in small}
            report[job] = {"size": size, "small": small, "large": large, "ratios": ratios}
            if not args.json:
                print(job, *(f"{k}: {small[k]:,.1f} to {large[k]:,.1f}" for k in small), sep="; ")
    if args.json:
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
