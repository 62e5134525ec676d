"""Captioning any number of image files."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.data.caption_files.writing import GrowingTable, Row, encoded
from keras_intraspeech.data.images import find_images
from keras_intraspeech.tokens import PAD

COLUMNS = {
    "image": str,
    "caption": str,
    "log_probability": float,
    "confidence": float,
    "preset": str,
}
IMAGES_AT_ONCE = 64

PathLike = str | os.PathLike[str]
OnUnreadable = Callable[[Exception], None] | None


def caption_files(
    captioner: Any,
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    on_unreadable: OnUnreadable = None,
    seed: int = 0,
) -> Generator[Row, None, None]:
    """Yields a row of `COLUMNS` for each image, holding one batch at a time.

    `confidence` is the geometric mean of the probabilities of the caption's tokens. `preset` is a
    fingerprint of the captioner and its sampler.

    Args:
        captioner: A `kis.Captioner`.
        paths: Image files and folders.
        out: A `.csv`, `.jsonl` or `.json` file, which gets each row as it is yielded. Images that
            it already holds are not read again: their rows are yielded first.
        on_unreadable: Given the error, which names the file, and the file is skipped. By default
            the error is raised.
        seed: Decides what a random sampler draws.
    """
    images, preset = images_to_caption(paths), _fingerprint(captioner, seed)

    def new_rows(done: Collection[bytes]) -> Iterator[Row]:
        rng = np.random.default_rng(seed)
        for start in range(0, len(images), IMAGES_AT_ONCE):
            batch = images[start : start + IMAGES_AT_ONCE]
            wanted = [None if _key(path) in done else path for path in batch]
            for row in _caption_batch(captioner, wanted, on_unreadable, int(rng.integers(2**31))):
                yield {**row, "preset": preset}

    if out is None:
        yield from new_rows(())
        return
    table = GrowingTable(Path(out), COLUMNS)
    with table.locked():
        done = _finished(table, images, preset)
        unreported = dict(done)
        for row in table.rows():
            if path := unreported.pop(_key(row["image"]), None):
                yield {**row, "image": str(path)}
        yield from table.extend(new_rows(done))


def images_to_caption(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """Returns `find_images`, each once, by names that `resolve_images` finds in their folder."""
    images: dict[bytes, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        found, depth = find_images(path), len(path.parts)
        # "../photos/a.jpg" leads out of that folder, and "photos/a.jpg" may be a subfolder's.
        if ".." in path.parts or any(path.name in image.parts[depth:-1] for image in found):
            whole = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
            found = [whole.joinpath(*image.parts[depth:]) for image in found]
        for image in found:
            images.setdefault(_key(image), image)
    return list(images.values())


def read_batch(
    preprocessor: Any, paths: Sequence[PathLike | None], on_unreadable: OnUnreadable
) -> tuple[list[int], Any]:
    """Returns the places of the files that can be read, and what the backbone takes for them."""
    pixels = {}
    for place, path in enumerate(paths):
        try:
            if path is not None:
                pixels[place] = preprocessor.pixels([path])[0]
        except (OSError, ValueError) as error:
            if on_unreadable is None:
                raise
            on_unreadable(error)
    return list(pixels), preprocessor.images(np.stack(list(pixels.values()))) if pixels else None


def _caption_batch(
    captioner: Any, paths: Sequence[Path | None], on_unreadable: OnUnreadable, seed: int
) -> Iterator[Row]:
    places, read = read_batch(captioner.preprocessor, paths, on_unreadable)
    if not places:
        return
    # Rounding and random draws depend on an image's place in its batch. A blank stands for each
    # finished or broken one, so that a resumed run gives the very same rows.
    images = np.zeros((len(paths), *read.shape[1:]), read.dtype)
    images[places] = read
    captions = captioner.generate(images, seed=seed)
    scores = captioner.score(images, captions).tolist()
    lengths = np.sum(captioner.preprocessor.text(captions) != PAD, axis=1).tolist()
    for place in places:
        yield {
            "image": str(paths[place]),
            "caption": captions[place],
            "log_probability": scores[place],
            "confidence": min(math.exp(scores[place] / lengths[place]), 1.0),
        }


def _finished(table: GrowingTable, images: Sequence[Path], preset: str) -> dict[bytes, Path]:
    """Returns those of `images` that the table holds, if this run may add to it."""
    held, lost, any_found = set(), None, False
    for row in table.rows():
        if row["preset"] != preset:
            raise ValueError(
                f"{table.path} holds captions by another preset, sampler or seed: "
                f"{row['preset']!r:.60}, where this run is {preset!r}. "
                "Go on with the one that began it, or choose another file."
            )
        held.add(_key(row["image"]))
        lost, any_found = lost or row["image"], any_found or os.path.exists(row["image"])
    done = {key: path for path in images if (key := _key(path)) in held}
    if lost and not (any_found or done):
        raise ValueError(
            f"None of the images in {table.path}, such as {lost!r}, is found from here. "
            "Go on from the folder in which it was begun, or choose another file."
        )
    return done


def _key(path: PathLike) -> bytes:
    return encoded(os.path.abspath(path))


def _fingerprint(captioner: Any, seed: int) -> str:
    """Changes with whatever decides the captions, and not with the preset's name or place."""
    sampler = captioner.sampler
    draws = seed if sampler.variables else None
    settings = [captioner.preprocessor.get_config(), sampler.get_config(), draws]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for weights in captioner.backbone.get_weights():
        digest.update(weights.tobytes())
    return f"{type(sampler).__name__.removesuffix('Sampler').lower()}-{digest.hexdigest()[:12]}"
