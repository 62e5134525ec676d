"""Times Toyhouse's ray caster on one core: `python -m benchmarks.render [--json]`.

Each frame is a whole `Renderer.draw` call on a different generated house, seen from where the
agent starts. A toy is held in every third house. Compilation is left out.
"""

import argparse
import json
import platform
import statistics
import time
from typing import Any

import numpy as np

from keras_intraspeech.worlds.toyhouse.catalogue import KINDS, catalogue
from keras_intraspeech.worlds.toyhouse.houses import Needs, draw_house
from keras_intraspeech.worlds.toyhouse.renderer import Renderer
from keras_intraspeech.worlds.toyhouse.scene import FRAME_HEIGHT, FRAME_WIDTH, House


def make_houses(rooms: int, count: int, seed: int) -> list[House]:
    """Returns `count` houses of `rooms` rooms each."""
    rng = np.random.default_rng(seed)
    houses = [draw_house(rng, rooms, KINDS, Needs()) for _ in range(count)]
    for house in houses[::3]:
        house.held = next(thing.id for thing in house.things if thing.kind in KINDS)
    return houses


def measure(houses: list[House], repeats: int) -> dict[str, Any]:
    """Returns the frames a second over `repeats` passes through the houses, and the workload."""
    renderer = Renderer(catalogue())
    in_view = [np.count_nonzero(renderer.draw(house).pixels) for house in houses]
    rates = []
    for _ in range(repeats):
        start = time.perf_counter()
        for house in houses:
            renderer.draw(house)
        rates.append(len(houses) / (time.perf_counter() - start))
    return {
        "rooms": len(houses[0].rooms),
        "things": float(np.mean([len(house.things) for house in houses])),
        "things_in_view": float(np.mean(in_view)),
        "frames_per_second": {
            "median": statistics.median(rates),
            "min": min(rates),
            "max": max(rates),
        },
    }


def main() -> None:
    """Prints the speed for houses of one, two and three rooms."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--houses", type=int, default=300, help="frames in each pass")
    parser.add_argument("--repeats", type=int, default=15, help="timed passes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    args = parser.parse_args()
    if min(args.houses, args.repeats) < 1:
        parser.error("--houses and --repeats must be at least 1")

    results = [measure(make_houses(n, args.houses, args.seed), args.repeats) for n in (1, 2, 3)]
    if args.json:
        report = {
            "platform": platform.platform(),
            "width": FRAME_WIDTH,
            "height": FRAME_HEIGHT,
            "houses": args.houses,
            "repeats": args.repeats,
            "results": results,
        }
        print(json.dumps(report, indent=2))
        return
    print("rooms  things  in view  frames/s: median (min to max)")
    for result in results:
        rate = result["frames_per_second"]
        print(
            f"{result['rooms']:5}  {result['things']:6.1f}  {result['things_in_view']:7.1f}  "
            f"{rate['median']:,.0f} ({rate['min']:,.0f} to {rate['max']:,.0f})"
        )


if __name__ == "__main__":
    main()
