"""Times Toyhouse's ray caster against MuJoCo on one core: `python -m benchmarks.render [--json]`.

Both draw the same generated houses at 96×72, turning on the spot. They must agree on which thing
each pixel shows. MuJoCo needs the OSMesa library (Debian's `libosmesa6`).
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import timing
from keras_intraspeech.worlds.toyhouse.houses import Needs, draw_house
from keras_intraspeech.worlds.toyhouse.objects import KINDS, catalogue
from keras_intraspeech.worlds.toyhouse.renderer import Renderer

HOUSES, HEADINGS = 8, range(0, 360, 30)


def measure(rooms: int, args: Any) -> dict[str, Any]:
    """Checks and times both in houses of so many rooms."""
    from benchmarks.mujoco_house import MujocoHouse

    rng, renderer = np.random.default_rng(0), Renderer(catalogue())
    houses = [draw_house(rng, rooms, KINDS, Needs()) for _ in range(HOUSES)]
    peers = [MujocoHouse(house) for house in houses]
    views = [
        (replace(house, pose=replace(house.pose, heading=heading)), peer)
        for house, peer in zip(houses, peers, strict=True)
        for heading in HEADINGS
    ]
    ids = np.array([(renderer.draw(house).ids, peer.ids(house.pose)) for house, peer in views])
    same = float((ids[:, 0] == ids[:, 1])[ids.max(axis=1) >= 0].mean())
    if same < 0.9:
        raise SystemExit(f"MuJoCo shows the same thing in only {same:.0%} of the things' pixels.")
    case = timing.in_turns(
        lambda: [renderer.draw(house) for house, _ in views],
        lambda: [peer.draw(house.pose) for house, peer in views],
        len(views),
        args,
    )
    for peer in peers:
        peer.close()
    return {**case, "same_pixels": same, "things": np.mean([len(h.things) for h in houses])}


def main() -> None:
    """Prints the speeds in houses of one, two and three rooms."""
    args = timing.options(__doc__).parse_args()
    # With no threads of its own, Mesa draws in the caller's, which is its fastest on one core.
    os.environ.update(MUJOCO_GL="osmesa", LP_NUM_THREADS="0")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    timing.report(args, "frames/s", {f"rooms_{n}": measure(n, args) for n in (1, 2, 3)})


if __name__ == "__main__":
    main()
