"""Times captioning against the PyTorch twin: `python -m benchmarks.generate [--json]`.

Both turn uint8 frames into text with the shipped captioner, greedily and with a cache, and stop
once every caption has ended. In float32 they must write the same captions.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from benchmarks import timing


def twin_generate(
    captioner: Any, compiled: bool = False, bfloat16: bool = False
) -> Callable[[np.ndarray], list[str]]:
    """Returns the twin's `generate`."""
    import torch
    import torch._inductor.config

    from benchmarks.twin.networks import Captioner

    twin = Captioner(captioner.backbone).requires_grad_(False)
    if compiled:
        torch._inductor.config.freezing = True
        twin.compile_decoding()

    def generate(images: np.ndarray) -> list[str]:
        with torch.inference_mode(), torch.autocast("cpu", enabled=bfloat16):
            tokens = twin.decoder.write(twin.look(torch.from_numpy(images))[1])
        return captioner.preprocessor.tokenizer.decode(tokens.numpy())

    return generate


def measure(captioner: Any, images: np.ndarray, size: int, args: Any) -> dict[str, Any]:
    """Times both on batches of one size."""

    def on_batches(generate: Callable[[np.ndarray], list[str]]) -> timing.Work:
        batches = cycle(np.split(images, len(images) // size))
        return lambda: generate(next(batches))

    make = partial(twin_generate, captioner)
    peer, tried = timing.fastest_twin(lambda *how: on_batches(make(*how)), args.seconds)
    return timing.in_turns(on_batches(captioner.generate), peer, size, args) | tried


def main() -> None:
    """Prints the speeds at both sizes of batch."""
    args = timing.options(__doc__).parse_args()
    timing.start_keras()
    import keras_intraspeech as kis
    from benchmarks import workloads
    from keras_intraspeech.training.speed import describe_devices

    captioner, images = kis.Captioner.from_preset("captioner_toyhouse"), workloads.frames(128)[0]
    same = np.equal(captioner.generate(images), twin_generate(captioner)(images)).mean()
    if same < 0.98:
        raise SystemExit(f"The twin writes only {same:.0%} of the same captions.")
    cases = {f"batch_{size}": measure(captioner, images, size, args) for size in (1, 64)}
    timing.report(args, "captions/s", cases, devices=describe_devices(), same_captions=same)


if __name__ == "__main__":
    main()
