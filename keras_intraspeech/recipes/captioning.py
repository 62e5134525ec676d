"""Captioning any number of image files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

_IMAGES_AT_ONCE = 64


def caption_files(
    captioner: Any,
    paths: Sequence[Path],
    on_unreadable: Callable[[Exception], None],
    seed: int = 0,
) -> Iterator[dict[str, Any]]:
    """Yields `{"image", "caption", "log_probability"}` for each file, holding one batch at a time.

    Args:
        captioner: A `kis.Captioner`.
        paths: Image files, as `kis.data.find_images` returns them.
        on_unreadable: Given the error, which names the file. Unless it raises, the file is skipped.
        seed: Decides what a random sampler draws.
    """
    rng = np.random.default_rng(seed)
    for start in range(0, len(paths), _IMAGES_AT_ONCE):
        names, resized = [], []
        for path in paths[start : start + _IMAGES_AT_ONCE]:
            try:
                resized.append(captioner.preprocessor.images([path]))
            except (OSError, ValueError) as error:
                on_unreadable(error)
            else:
                names.append(str(path))
        if not names:
            continue
        images = np.concatenate(resized)
        captions = captioner.generate(images, seed=int(rng.integers(2**31)))
        scores = captioner.score(images, captions)
        for name, caption, score in zip(names, captions, scores, strict=True):
            yield {"image": name, "caption": caption, "log_probability": float(score)}
