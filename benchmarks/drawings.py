"""Asks a second judge what the image transformer drew: `python -m benchmarks.drawings`.

The judge is a linear classifier on a frozen tower's features, and shares nothing with the captioner
that reads the plans. It learns which toys show in real close-ups, and then gives one answer for
each drawing of "a COLOUR KIND". Its settings were chosen on real validation frames. The tower is
downloaded from the Hub.
"""

import argparse
import json
import math
from collections.abc import Callable
from itertools import islice

import keras
import numpy as np
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.data.towers import Tower
from keras_intraspeech.evaluation import Share
from keras_intraspeech.evaluation.metrics import CLEARLY_IN_VIEW
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import close_ups
from keras_intraspeech.recipes.toyhouse.image_scoring import draw_every_toy
from keras_intraspeech.worlds.toyhouse import KINDS, ToyhouseEnv

TOWER, EPOCHS = Tower(grid=8), 30


def features(images: np.ndarray) -> np.ndarray:
    """Returns the tower's vector for each cell of each image."""
    pixels = [Image.fromarray(image).resize((TOWER.side, TOWER.side)) for image in images]
    return TOWER(np.stack(pixels))[:, 1:]


def real_views(split: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns close-ups, and the pixels that each kind of toy has in each."""
    frames = list(islice(close_ups(ToyhouseEnv(held_out=()), world_seeds(split, "frames")), count))
    pixels = [
        [sum(toy["pixels"] for toy in frame.objects if toy["kind"] == kind) for kind in KINDS]
        for frame in frames
    ]
    return np.stack([frame.image for frame in frames]), np.array(pixels)


def fitted_judge(count: int) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function that gives the number of the kind that it sees best in each image."""
    images, pixels = real_views("train", count)
    keras.utils.set_random_seed(0)
    pool = keras.layers.Lambda(lambda logits: keras.ops.logsumexp(logits, axis=1))
    model = keras.Sequential([keras.layers.Dense(len(KINDS)), pool])
    rate = keras.optimizers.schedules.CosineDecay(1e-2, EPOCHS * math.ceil(count / 32))
    optimizer = keras.optimizers.AdamW(rate, weight_decay=0.5)
    model.compile(optimizer, keras.losses.CategoricalCrossentropy(from_logits=True))
    shares = pixels / pixels.sum(axis=1, keepdims=True)
    model.fit(features(images), shares, batch_size=32, epochs=EPOCHS, verbose=0)
    return lambda images: model.predict(features(images), verbose=0).argmax(axis=1)


def main() -> None:
    """Prints one JSON document, with how often it names a clear toy, or the one asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="image_transformer_toyhouse")
    parser.add_argument("--frames", type=int, default=1200, help="that the judge learns from")
    parser.add_argument("--repeats", type=int, default=1, help="of each colour and kind")
    args = parser.parse_args()
    painter = kis.ImageTransformer.from_preset(args.preset)
    pairs, drawn = draw_every_toy(painter, "test", args.repeats)
    judge, (real, pixels) = fitted_judge(args.frames), real_views("test", len(drawn))
    hits = {
        "real": pixels[range(len(real)), judge(real)] >= CLEARLY_IN_VIEW * real[0, ..., 0].size,
        "drawn": judge(drawn) == [KINDS.index(kind) for _, kind in pairs],
    }
    print(json.dumps({k: Share(int(v.sum()), len(v)).as_dict() for k, v in hits.items()}, indent=2))


if __name__ == "__main__":
    main()
