"""Timing rivals in turns, and printing the result."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

Work = Callable[[], object]


def options(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser with the options that every speed benchmark has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--turns", type=_positive(int), default=7, help="of each side")
    parser.add_argument("--seconds", type=_positive(float), default=1.0, help="of a turn, at least")
    return parser


def start_keras() -> None:
    """Starts Keras as the command line does."""
    from keras_intraspeech.cli.loading import start_keras

    start_keras()


def tell(message: str) -> None:
    """Prints progress."""
    print(message, file=sys.stderr, flush=True)


def rate(work: Work, seconds: float) -> float:
    """Returns calls a second, over at least one call and so many seconds."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds or not calls:
        work()
        calls += 1
    return calls / elapsed


def spread(rates: list[float]) -> dict[str, float]:
    """Returns the median and the range."""
    return {"median": statistics.median(rates), "min": min(rates), "max": max(rates)}


def in_turns(
    ours: Work, peer: Work, units: float, args: Any, peer_units: float | None = None
) -> dict[str, Any]:
    """Returns both speeds in units a second, and the ratio of their medians.

    Each side runs twice first, so that compilation is left out.
    """
    sides = {"ours": (ours, units), "peer": (peer, peer_units or units)}
    rates: dict[str, list[float]] = {name: [] for name in sides}
    for work in (ours, ours, peer, peer):
        work()
    for _ in range(args.turns):
        for name, (work, size) in sides.items():
            # The other side's threads spin for a moment after their work.
            time.sleep(0.05)
            rates[name].append(size * rate(work, args.seconds))
    speeds = {name: spread(values) for name, values in rates.items()}
    return {**speeds, "ratio": speeds["ours"]["median"] / speeds["peer"]["median"]}


def fastest_twin(make: Callable[[bool, bool], Work], seconds: float) -> tuple[Work, dict[str, Any]]:
    """Tries `make(compiled, bfloat16)` every way, and returns the fastest and a report.

    bfloat16 is not compiled where it is three times slower than float32 without.
    """
    works, rates = {}, dict[str, float]()
    for mode in ("eager", "compiled"):
        for dtype in ("float32", "bfloat16"):
            is_slow = rates.get(f"eager {dtype}", 1e9) < rates.get("eager float32", 0) / 3
            if not is_slow:
                tell(f"Trying the twin: {(name := f'{mode} {dtype}')}")
                works[name] = work = make(mode == "compiled", dtype == "bfloat16")
                work()
                rates[name] = max(rate(work, seconds) for _ in range(2))
    best = max(rates, key=rates.__getitem__)
    return works[best], {"peer_setting": best, "peer_calls_per_second": rates}


def report(args: Any, unit: str, cases: Mapping[str, dict[str, Any]], **more: Any) -> None:
    """Prints the cases. `ratio` is the lowest of theirs, and `ours` and `peer` are that case's."""
    worst = min(cases.values(), key=lambda case: case["ratio"])
    if args.json:
        head = {key: worst[key] for key in ("ratio", "ours", "peer")}
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        print(json.dumps({**head, "unit": unit, "cores": cores, "cases": cases, **more}, indent=2))
        return
    for name, case in cases.items():
        ours, peer = (
            "{median:,.0f} ({min:,.0f} to {max:,.0f})".format(**case[side])
            for side in ("ours", "peer")
        )
        print(f"{name}: ours {ours}, the peer {peer} {unit}; ratio {case['ratio']:.2f}")
    for name, value in {"ratio": round(worst["ratio"], 2), **more}.items():
        print(f"{name}: {value}")


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) <= 1000:
            raise argparse.ArgumentTypeError("must be above 0 and at most 1,000")
        return value

    return number
