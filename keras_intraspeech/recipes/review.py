"""Choosing the images whose captions would teach a captioner the most."""

import os
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.checks import check_counts, check_range
from keras_intraspeech.data.caption_files.image_names import ImageFolder
from keras_intraspeech.data.caption_files.records import Caption
from keras_intraspeech.data.caption_files.writing import Row, encoded
from keras_intraspeech.recipes.captioning import IMAGES_AT_ONCE, OnUnreadable, read_batch

MAX_REVIEW = 1000

_SHORTLIST_FOR_EACH, _SHORTEST_LIST = 10, 256


def worth_captioning(
    captioner: Any, rows: Iterable[Row], count: int, on_unreadable: OnUnreadable = None
) -> list[Row]:
    """Returns the rows of `count` images that are uncertain and unlike each other, best first.

    The first is the least confident. Each next one has the highest product of its rank in
    uncertainty and its distance from the nearest that is already chosen. Only a shortlist is held
    in memory and read again, and the rows' order does not matter.

    Args:
        captioner: A `kis.Captioner`, whose `embed` gives the distances.
        rows: What `caption_files` yields.
        count: How many to choose, up to `MAX_REVIEW`. With fewer images, all are returned.
        on_unreadable: Given the error of each image that cannot be read, which is then skipped.
    """
    check_counts(1, count=count)
    check_range(1, MAX_REVIEW, count=count)
    size = max(_SHORTLIST_FOR_EACH * count, _SHORTEST_LIST)
    listed: list[Row] = []
    for row in rows:
        listed.append(row)
        if len(listed) == 2 * size:
            listed = _shortlist(listed, size)
    listed = _shortlist(listed, size)
    readable, vectors = [], []
    for start in range(0, len(listed), IMAGES_AT_ONCE):
        paths = [row["image"] for row in listed[start : start + IMAGES_AT_ONCE]]
        places, images = read_batch(captioner.preprocessor, paths, on_unreadable)
        if places:
            readable += [listed[start + place] for place in places]
            vectors.append(captioner.embed(images))
    return [readable[i] for i in _spread_out(np.concatenate(vectors), count)] if readable else []


def captioned_images(captions: Sequence[Caption], paths: Iterable[Path]) -> set[str]:
    """Returns the real paths of the images in or beside `paths` that have a caption."""
    names = {caption.image for caption in captions if caption.text}
    folders = map(ImageFolder, {path if path.is_dir() else path.parent for path in paths})
    found = (folder.find(name) for folder in folders for name in names)
    return {os.path.realpath(path) for path in found if path}


def _shortlist(rows: list[Row], size: int) -> list[Row]:
    """Half are the least confident. Those may be all of one scene, so half are drawn by lot."""

    def doubt(row: Row) -> tuple[float, str]:
        return row["confidence"], row["image"]

    def lot(row: Row) -> tuple[int, str]:
        return zlib.crc32(encoded(Path(row["image"]).name)), row["image"]

    rows, half = sorted(rows, key=doubt), size // 2
    return rows[:half] + sorted(sorted(rows[half:], key=lot)[:half], key=doubt)


def _spread_out(vectors: np.ndarray, count: int) -> list[int]:
    """Chooses among vectors that are in order of falling uncertainty."""
    uncertainty = np.linspace(1, 0, len(vectors), endpoint=False)
    distance, chosen = np.full(len(vectors), np.inf), [0]
    while len(chosen) < min(count, len(vectors)):
        distance = np.minimum(distance, np.linalg.norm(vectors - vectors[chosen[-1]], axis=1))
        distance[chosen[-1]] = -1
        chosen.append(int(np.argmax(uncertainty * distance)))
    return chosen
