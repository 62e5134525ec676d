"""Compiles every trainer's step at the paper's size for TPUs: `make tpu-check`.

It needs `jax[tpu]` and no TPU. It fails if a step does not compile, or does not fit. With
`--stand-in` it needs only `jax`, and compiles for eight CPU devices instead: that checks the
partitioning and counts FLOPs, but says nothing of the fit. A CPU widens bfloat16 to float32.
"""

import argparse
import json
import os
import sys
from typing import Any

from benchmarks.timing import tell

DEVICES = 8
TARGETS = {"v3-8": "v3:2x2", "v5e-8": "v5e:2x4"}
MEMORY = 16 * 2**30
"""Bytes of a v3 core, and of a v5e chip."""


def figures(step: Any, limit: float) -> dict[str, Any]:
    """Compiles a lowered step, and returns its memory and FLOPs on each device, or the error."""
    import jax

    try:
        compiled = step.compile()
    except jax.errors.JaxRuntimeError as error:
        return {"passed": False, "error": str(error).splitlines()[0]}
    memory = compiled.memory_analysis()
    used = memory.argument_size_in_bytes + memory.temp_size_in_bytes
    used += memory.output_size_in_bytes - memory.alias_size_in_bytes
    return {"passed": used <= limit, "bytes": used, "flops": compiled.cost_analysis()["flops"]}


def main() -> None:
    """Prints a line for each step and target, and exits with 1 unless all passed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help="by default, all")
    parser.add_argument("--stand-in", action="store_true")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    args = parser.parse_args()
    # Without the last two, libtpu asks the cloud's metadata server where it is.
    os.environ.update(KERAS_BACKEND="jax", JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1")
    from importlib.util import find_spec

    if not (args.stand_in or find_spec("libtpu")):
        parser.error("the TPU compiler is not installed: pip install 'jax[tpu]', or use --stand-in")
    import jax
    from jax.experimental.topologies import get_topology_desc

    from keras_intraspeech.distribution import distribute

    results, limit = [], float("inf") if args.stand_in else MEMORY
    with distribute(f"cpu:{DEVICES}"):
        from benchmarks import paper_steps

        if unknown := set(args.steps) - set(paper_steps.STEPS):
            parser.error(f"{unknown.pop()!r} is not among {', '.join(paper_steps.STEPS)}")
        targets = {"cpu stand-in": jax.devices()}
        if not args.stand_in:
            targets = {k: get_topology_desc(v, platform="tpu").devices for k, v in TARGETS.items()}
        for name in args.steps or paper_steps.STEPS:
            trainer, batch = paper_steps.compiled_case(name, paper_steps.Settings())
            for target, devices in targets.items():
                found = figures(paper_steps.lowered(trainer, batch, devices), limit)
                rows = paper_steps.images_in(batch)
                results.append({"step": name, "target": target, "images": rows, **found})
                text = found.get("error") or (
                    f"{found['bytes'] / 2**30:.2f} GiB, {found['flops'] / 1e9:,.1f} GFLOP each"
                )
                verdict = ("compiles" if args.stand_in else "fits") if found["passed"] else "FAILED"
                (tell if args.json else print)(f"{name} on {target}: {text}, {verdict}")
    if args.json:
        print(json.dumps(results, indent=2))
    sys.exit(not all(result["passed"] for result in results))


if __name__ == "__main__":
    main()
