"""Do unlabeled images harm a captioner outside Toyhouse? `python -m benchmarks.other_pictures`.

One captioner is fitted to a few captions, and two copies then train for equally many steps more,
with and without `unlabeled=`. Everything else is at its default. UCM is read from
`$INTRASPEECH_DATA`, and its tower is downloaded from the Hub.
"""

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

import keras_intraspeech as kis
from keras_intraspeech.data.caption_files.collection import collect
from keras_intraspeech.data.towers import Tower, image_cache
from keras_intraspeech.evaluation.metrics import cider, mentions
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.worlds.babyai import COLORS, KINDS, BabyAIEnv

STEPS, BATCH_SIZE = 400, 16


class Trial(NamedTuple):
    """An untrained captioner, what it may learn from, and a function that scores it."""

    captioner: kis.Captioner
    labeled: tuple[Any, list[str]]
    unlabeled: Any
    score: Callable[[kis.Captioner], dict[str, float]]


def babyai(seed: int, split: str) -> Trial:
    """Has 150 captioned frames and 5,000 others, and is scored on 1,000."""
    env, rng = BabyAIEnv(), np.random.default_rng(seed)

    def views(seeds: range, count: int) -> Any:
        for each in islice(seeds, count):
            image = env.reset(seed=each)[0]["image"]
            yield image, [env.caption(rng) for _ in range(5)], env.in_view()

    images, texts, _ = zip(*views(world_seeds("train", "captions", seed), 150), strict=True)
    unlabeled = [view[0] for view in views(world_seeds("train", "frames", seed), 5000)]
    tested, references, things = zip(*views(world_seeds(split, "frames"), 1000), strict=True)

    def score(captioner: kis.Captioner) -> dict[str, float]:
        said = captioner.generate(np.stack(tested))
        pairs = (mentions(caption, KINDS, COLORS) for caption in said)
        hits = [pair in shown for some, shown in zip(pairs, things, strict=True) for pair in some]
        figures = {"pair_precision": np.mean(hits), "right_pairs": np.sum(hits) / len(said)}
        return {**figures, "cider": cider(said, list(references))}

    captions = [first for first, *_ in texts]
    sizes: Any = dict(image_size=(56, 56), channels=(48,), strides=(8,), blocks=(0,), outlines=True)
    captioner = kis.Captioner.from_tokenizer(
        kis.data.Tokenizer.train(captions), **sizes, sequence_length=8, num_layers=1
    )
    return Trial(captioner, (np.stack(images), captions), np.stack(unlabeled), score)


def ucm(seed: int, split: str, tower: Tower | None = None) -> Trial:
    """Has the captions of 200 training images. "validation" scores 200 more of those."""
    folder = Path(os.environ.get("INTRASPEECH_DATA", "../shared/data")) / "ucm-captions"
    pictures = collect(kis.data.read_captions(folder / "dataset.json"), folder / "images")
    order = np.random.default_rng(seed).permutation(len(pictures.train))
    train = [pictures.train[index] for index in order]
    captioned, others = train[:200], train[400:]
    tested = train[200:400] if split == "validation" else pictures.validation

    captions = [text for picture in captioned for text in picture.captions]
    tokenizer = kis.data.Tokenizer.train(captions)
    sizes: Any = {"tower": tower} if tower else {"image_size": (64, 64)}
    length = max(map(tokenizer.count, captions)) + 1
    captioner = kis.Captioner.from_tokenizer(tokenizer, **sizes, sequence_length=length)

    def read(some: Any) -> list[Any]:
        return list(image_cache(captioner.preprocessor).store(picture.path for picture in some))

    def score(captioner: kis.Captioner) -> dict[str, float]:
        return {"cider": cider(captioner.generate(read(tested)), [p.captions for p in tested])}

    images = read(picture for picture in captioned for _ in picture.captions)
    return Trial(captioner, (images, captions), read(others), score)


TRIALS: dict[str, Callable[[int, str], Trial]] = {
    "babyai": babyai,
    "ucm": ucm,
    "ucm-tower": partial(ucm, tower=Tower(side=126)),
}


def compared(trial: Trial, is_new: bool) -> dict[str, dict[str, float]]:
    """Returns the scores after the first fit, unless it `is_new`, and after each second one."""
    fitting: Any = dict(batch_size=BATCH_SIZE, steps_per_epoch=STEPS, verbose=0)
    trial.captioner.fit(*trial.labeled, epochs=0 if is_new else 2, **fitting)
    scores = {} if is_new else {"start": trial.score(trial.captioner)}
    start = trial.captioner.get_weights()
    for name, unlabeled in (("supervised", None), ("unlabeled", trial.unlabeled)):
        trial.captioner.set_weights(start)
        trial.captioner.compile()
        trial.captioner.fit(*trial.labeled, unlabeled=unlabeled, **fitting)
        scores[name] = trial.score(trial.captioner)
    return scores


def main() -> None:
    """Prints a line of JSON for each trial and seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=TRIALS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--new", action="store_true", help="leave out the first fit")
    args = parser.parse_args()
    for name in args.trials:
        for seed in args.seeds:
            keras.utils.set_random_seed(seed)
            scores = compared(TRIALS[name](seed, args.split), args.new)
            print(json.dumps({"trial": name, "seed": seed, **scores}), flush=True)


if __name__ == "__main__":
    main()
