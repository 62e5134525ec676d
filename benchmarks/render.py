"""Times Toyhouse's ray caster against MuJoCo on one core: `python -m benchmarks.render [--json]`.

Both draw the same generated houses at 96×72, turning on the spot. They must agree on which thing
each pixel shows. MuJoCo needs the OSMesa library (Debian's `libosmesa6`).

With `--meshes`, the ray caster is its own peer and MuJoCo is not needed. Four toys of each house
are meshes of 2,000 triangles on our side, and built-in toys on the other.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import timing
from keras_intraspeech.worlds.toyhouse.houses import Needs, draw_house
from keras_intraspeech.worlds.toyhouse.objects import KINDS, ObjectSpec, catalogue, mesh_toy
from keras_intraspeech.worlds.toyhouse.renderer import Renderer

HOUSES, HEADINGS = 8, range(0, 360, 30)
MESHES = ("ring", "hoop", "loop", "wheel")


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


def ring(name: str, rng: np.random.Generator) -> ObjectSpec:
    """Returns a thick, speckled ring of 2,000 triangles."""
    import trimesh

    shape = trimesh.creation.torus(1.0, 0.6, major_sections=40, minor_sections=25)
    colors = rng.integers(256, size=shape.vertices.shape)
    return mesh_toy(name, shape.vertices, shape.faces, vertex_colors=colors)


def measure_meshes(rooms: int, args: Any) -> dict[str, Any]:
    """Times houses with four meshes against the same houses with built-in toys in their places."""
    rng = np.random.default_rng(0)
    ours, peer = Renderer(catalogue([ring(name, rng) for name in MESHES])), Renderer(catalogue())
    houses = [draw_house(rng, rooms, KINDS, Needs(MESHES)) for _ in range(HOUSES)]
    views = [replace(h, pose=replace(h.pose, heading=turn)) for h in houses for turn in HEADINGS]
    swaps = dict(zip(MESHES, KINDS, strict=False))
    plain = [
        replace(view, things=[replace(t, kind=swaps.get(t.kind, t.kind)) for t in view.things])
        for view in views
    ]
    return timing.in_turns(
        lambda: [ours.draw(view) for view in views],
        lambda: [peer.draw(view) for view in plain],
        len(views),
        args,
    )


def main() -> None:
    """Prints the speeds in houses of one, two and three rooms."""
    parser = timing.options(__doc__)
    parser.add_argument("--meshes", action="store_true", help="time meshes against built-in toys")
    args = parser.parse_args()
    case = measure_meshes if args.meshes else measure
    # With no threads of its own, Mesa draws in the caller's, which is its fastest on one core.
    os.environ.update(MUJOCO_GL="osmesa", LP_NUM_THREADS="0")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    timing.report(args, "frames/s", {f"rooms_{n}": case(n, args) for n in (1, 2, 3)})


if __name__ == "__main__":
    main()
