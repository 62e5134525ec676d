"""Times the image transformer with and without its cache: `python -m benchmarks.image_cache`.

It draws what `intraspeech imagine` does, a sheet of eight with guidance. Compilation is left out.
"""

import argparse
import json
import statistics
import time

import numpy as np

import keras_intraspeech as kis


def timed(painter: kis.ImageTransformer, count: int, cache: bool) -> tuple[float, np.ndarray]:
    """Returns the median seconds of three calls after the first, and their images."""
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        images = painter.generate(["a red drum on a table"] * count, seed=0, cache=cache)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]), images


def main() -> None:
    """Prints one JSON document."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="image_transformer_toyhouse")
    parser.add_argument("--count", type=int, default=8)
    args = parser.parse_args()
    painter = kis.ImageTransformer.from_preset(args.preset)
    (cached, ours), (uncached, theirs) = (timed(painter, args.count, c) for c in (True, False))
    same = int((ours == theirs).all(axis=(1, 2, 3)).sum())
    report = dict(cached=cached, uncached=uncached, ratio=uncached / cached, same_images=same)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
