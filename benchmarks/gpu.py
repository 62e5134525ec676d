"""Runs the paper-size steps on one GPU, with JAX: `python -m benchmarks.gpu [STEP...] [--json]`.

It reports images a second, and the share of the measured bfloat16 matrix-product peak. FLOPs are
XLA's count, which takes the body of a loop once, so the share is a little low.
"""

import json
import os
from functools import partial
from itertools import repeat
from typing import Any

from benchmarks import timing

_STEPS_A_CALL = 4
_PAPERS = ("contrastive", "generative", "vqvae", "image_transformer", "agent")


def measure(name: str, settings: Any, peak: float, args: Any) -> dict[str, Any]:
    """Times `fit` on one batch."""
    import jax

    from benchmarks import paper_steps

    trainer, batch = paper_steps.compiled_case(name, settings)
    flops = paper_steps.lowered(trainer, batch, jax.devices()[:1]).cost_analysis()["flops"]
    work = partial(trainer.fit, repeat(batch), steps_per_epoch=_STEPS_A_CALL, verbose=0)
    work()
    steps = [_STEPS_A_CALL * timing.rate(work, args.seconds) for _ in range(args.turns)]
    return {
        "images_per_second": timing.spread([paper_steps.images_in(batch) * s for s in steps]),
        "share_of_peak": timing.spread(steps)["median"] * flops / peak,
    }


def main() -> None:
    """Prints each step's figures."""
    parser = timing.options(__doc__)
    parser.add_argument("steps", nargs="*", default=_PAPERS)
    parser.add_argument("--divide", type=int, default=1, choices=(1, 2, 4, 8, 16), help="batches")
    parser.add_argument("--any-device", action="store_true", help="to try it without a GPU")
    args = parser.parse_args()
    os.environ["KERAS_BACKEND"] = "jax"
    timing.start_keras()
    from benchmarks import paper_steps, workloads
    from keras_intraspeech.training.speed import accelerator, describe_devices

    if not (accelerator()[0] or args.any_device):
        parser.error("JAX sees no GPU")
    if unknown := set(args.steps) - set(paper_steps.STEPS):
        parser.error(f"{unknown.pop()!r} is not among {', '.join(paper_steps.STEPS)}")
    full, sizes = paper_steps.Settings(), ("batch_size", "unlabeled_batch_size", "agent_rows")
    settings = paper_steps.Settings(**{k: getattr(full, k) // args.divide for k in sizes})
    peak = workloads.matmul_peak("bfloat16", 8192 if accelerator()[0] else 1024)
    cases = {name: measure(name, settings, peak, args) for name in args.steps}
    if args.json:
        print(json.dumps(dict(devices=describe_devices(), peak_flops=peak, cases=cases), indent=2))
        return
    for name, case in cases.items():
        speed = "{median:,.0f} ({min:,.0f} to {max:,.0f})".format(**case["images_per_second"])
        print(f"{name}: {speed} images/s, {case['share_of_peak']:.0%} of the peak")


if __name__ == "__main__":
    main()
