"""Times `fit` on its input pipeline against a batch in memory: `python -m benchmarks.pipeline`.

Ours is a whole `fit` call on `kis.data.mix`, which shuffles, tokenises and augments each batch. The
peer takes the same compiled step on one batch of tensors.
"""

from functools import partial
from typing import Any

from benchmarks import timing


def measure(learner: Any, data: Any, steps: int, args: Any) -> dict[str, Any]:
    """Times `steps` of each at a turn."""
    from benchmarks.workloads import step_on

    batch = data.prepared(learner.preprocessor, ("images", "captions"))[0]
    images = sum(len(rows) for name, rows in batch.items() if name != "captions")
    fit = partial(learner.fit, data, steps_per_epoch=steps, verbose=0)
    return timing.in_turns(fit, step_on(learner, batch), steps * images, args, images)


def main() -> None:
    """Prints the speeds of supervised and of semi-supervised training."""
    args = timing.options(__doc__).parse_args()
    timing.start_keras()
    import keras_intraspeech as kis
    from benchmarks import workloads
    from keras_intraspeech.training.speed import choose_speed, describe_devices

    speed, labeled = choose_speed(), workloads.frames(2048)
    mix = partial(kis.data.mix, labeled, augment=kis.data.jitter)
    cases = {
        "supervised": measure(workloads.captioner(speed), mix(), 50, args),
        "semi_supervised": measure(workloads.contrastive(speed), mix(labeled[0]), 15, args),
    }
    timing.report(args, "images/s", cases, devices=describe_devices())


if __name__ == "__main__":
    main()
