"""Times a training step against the PyTorch twin: `python -m benchmarks.train_step [--json]`.

Both start from the shipped captioner, and take whole steps of the same optimiser on one batch in
memory. Before any timing, they must give the same loss for two steps from the same noise.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import timing


def losses_of_both(learner: Any, twin: Any, batch: dict[str, np.ndarray]) -> np.ndarray:
    """Takes two steps with each, and returns `[step, side]`. The second shows the same update."""
    import torch

    from benchmarks.twin.steps import Step, tensors
    from keras_intraspeech.objectives.consistency import VIEW_NOISE

    step, losses = Step(twin, learner.optimizer), []
    for _ in range(2):
        noise = None
        if "unlabeled" in batch:
            rows = len(batch["unlabeled"]) * learner.options.num_samples
            shape = rows, batch["captions"].shape[1] + VIEW_NOISE
            noise = torch.tensor(np.asarray(learner.noise(shape)))
        ours = learner.train_on_batch(batch, return_dict=True)["loss"]
        losses.append([ours, step(tensors(batch), noise)])
    return np.array(losses)


def measure(
    make: Callable[..., Any], twin_of: Callable[..., Any], batch: dict[str, np.ndarray], args: Any
) -> dict[str, Any]:
    """Checks and times one kind of step."""
    from torch.utils.flop_counter import FlopCounterMode

    from benchmarks.twin.steps import Step, tensors
    from benchmarks.workloads import step_on
    from keras_intraspeech.training import choose_speed

    exact = make(choose_speed("float32"))
    losses = losses_of_both(exact, twin_of(exact), batch)
    np.testing.assert_allclose(losses[:, 0], losses[:, 1], rtol=5e-3, err_msg="The twin differs.")
    ours = make(choose_speed())

    def twin_step(compiled: bool, bfloat16: bool) -> timing.Work:
        twin = twin_of(ours)
        if compiled:
            twin.compile_parts()
        return partial(Step(twin, ours.optimizer, bfloat16), tensors(batch))

    with FlopCounterMode(display=False) as counter:
        twin_step(False, False)()
    peer, tried = timing.fastest_twin(twin_step, args.seconds)
    images = sum(len(batch[name]) for name in batch if name != "captions")
    case = timing.in_turns(step_on(ours, batch), peer, images, args)
    flops = counter.get_total_flops() / images
    return {**case, **tried, "losses": losses.tolist(), "flops_per_image": flops}


def main() -> None:
    """Prints both steps' speeds."""
    args = timing.options(__doc__).parse_args()
    timing.start_keras()
    import keras_intraspeech as kis
    from benchmarks import workloads
    from benchmarks.twin.losses import Contrastive, Supervised
    from keras_intraspeech.training.speed import choose_speed, describe_devices

    speed, (images, captions) = choose_speed(), workloads.frames(128)
    preprocessor = kis.Captioner.from_preset("captioner_toyhouse").preprocessor
    labeled = {"images": images[:64], "captions": preprocessor.text(captions[:64])}
    both = {**labeled, "unlabeled": images[64:]}
    cases = {
        "supervised": measure(workloads.captioner, Supervised, labeled, args),
        "semi_supervised": measure(workloads.contrastive, Contrastive, both, args),
    }
    peak = workloads.matmul_peak(speed.dtype.removeprefix("mixed_"))
    shares = {k: c["ours"]["median"] * c["flops_per_image"] / peak for k, c in cases.items()}
    more = dict(devices=describe_devices(), dtype=speed.dtype, xla=speed.xla)
    timing.report(args, "images/s", cases, **more, peak_flops=peak, share_of_peak=shares)


if __name__ == "__main__":
    main()
