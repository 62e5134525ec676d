"""The time and memory that the user's own images cost: `python -m benchmarks.photos PART`.

`time` runs the recipe `captioner_flickr8k`, on 7,000 photos, with an empty cache.

`memory` runs `train captioner` and then `caption --out --review` on 7,000 and on 70,000 pictures
of noise, of which the same number are captioned. So that it ends in minutes, the tower is ResNet-18
at 32 pixels, the decoder is narrow and the stages are short. An image's features take 10 kB.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

_SMALL = dict(tower="hf://timm/resnet18.a1_in1k", tower_side=32, hidden_dim=32, num_layers=1)
_SHORT = dict(steps=200, semi_supervised_steps=200, pool=4000, shortlist=3)
_WORDS = "a the red small dog girl ball runs sits on in grass water street".split()


def measured(folder: Path, *arguments: object) -> dict[str, float]:
    """Runs a command with `folder`'s cache, and returns its minutes and its peak memory."""
    command = [sys.executable, "-m", "keras_intraspeech", *map(str, arguments)]
    environment = {**os.environ, "INTRASPEECH_CACHE": str(folder / "cache")}
    start = time.perf_counter()
    to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
    child = os.posix_spawn(command[0], command, environment, file_actions=to_stderr)
    _, status, usage = os.wait4(child, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    bytes_each = 1 if sys.platform == "darwin" else 1024
    minutes = (time.perf_counter() - start) / 60
    return dict(minutes=round(minutes, 1), peak_mib=usage.ru_maxrss * bytes_each >> 20)


def memory(folder: Path, count: int, captioned: int) -> dict[str, dict[str, float]]:
    """Measures both commands on `count` new images."""
    rng, images, captions = np.random.default_rng(0), folder / "images", folder / "captions.csv"
    images.mkdir(parents=True)
    for index in range(count):
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).save(images / f"{index}.png")
    rows = [f"{index}.png,{' '.join(rng.choice(_WORDS, 10))}\n" for index in range(captioned)]
    captions.write_text("image,caption\n" + "".join(rows))
    settings = [f"--set={key}={value}" for key, value in {**_SMALL, **_SHORT}.items()]
    preset, data = folder / "preset", ("--captions", captions, "--images", images)
    output = "--out", folder / "said.csv", "--review", 50
    return {
        "train": measured(folder, "train", "captioner", *data, "--out", preset, *settings),
        "caption": measured(folder, "caption", images, "--preset", preset, *output),
    }


def main() -> None:
    """Prints one JSON document."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("time", "memory"))
    parser.add_argument("--counts", type=int, nargs="+", default=(7000, 70_000))
    parser.add_argument("--captioned", type=int, default=700)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.part == "time":
            report = measured(folder, "train", "captioner_flickr8k", "--out", folder / "preset")
        else:
            report = {n: memory(folder / str(n), n, args.captioned) for n in args.counts}
        print(json.dumps(report, indent=2), flush=True)  # Deleting the folder can take minutes.


if __name__ == "__main__":
    main()
