"""Captioning any number of image files."""

import hashlib
import json
import math
import os
import warnings
import zlib
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.data.caption_files.writing import (
    ForeignLine,
    GrowingTable,
    Row,
    encoded,
    write_table,
)
from keras_intraspeech.data.images import find_images
from keras_intraspeech.files import file_digest, locked, refusal
from keras_intraspeech.tokens import PAD

_VERSION_1 = dict(image=str, caption=str, log_probability=float, confidence=float, preset=str)
COLUMNS = {**_VERSION_1, "digest": str}
IMAGES_AT_ONCE = 64

PathLike = str | os.PathLike[str]
OnUnreadable = Callable[[Exception], None] | None


def caption_files(
    captioner: Any,
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    on_unreadable: OnUnreadable = None,
    seed: int = 0,
    *,
    overwrite: bool = False,
    warn: Callable[[str], None] = warnings.warn,
) -> Generator[Row, None, None]:
    """Yields a row of `COLUMNS` for each image, holding one batch at a time.

    `confidence` is the geometric mean of the probabilities of the caption's tokens. `preset` is a
    fingerprint of the captioner and its sampler. `digest` is one of the image file and of the
    caption as the captioner wrote it, by which a later run sees that either has changed.

    Args:
        captioner: A `kis.Captioner`.
        paths: Image files and folders.
        out: A `.csv`, `.jsonl` or `.json` file, which gets each row as it is yielded. The rows that
            it already holds are yielded first, but an image that has changed is captioned again.
            If a person may have corrected its old caption, that row moves to "NAME-replaced".
        on_unreadable: Given the error, which names the file, and the file is skipped. By default
            the error is raised.
        seed: Decides what a random sampler draws.
        overwrite: Begin `out` anew, whatever it holds.
        warn: Is told when rows move to "NAME-replaced".
    """
    run = _Run(captioner, images_to_caption(paths), on_unreadable, seed)
    if out is None:
        yield from run.new_rows(run.images)
        return
    table = GrowingTable(Path(out), COLUMNS)
    with locked(table.path):
        if not overwrite:
            run.drop_stale_rows(earlier_table(table.path), warn)
        waiting = {key: path for key, path in run.images.items() if key not in run.unreadable}
        for row in () if overwrite else table.rows():
            if path := waiting.pop(_key(row["image"]), None):
                yield {**row, "image": str(path)}
        yield from table.extend(run.new_rows(waiting), anew=overwrite)


def earlier_table(out: Path) -> GrowingTable:
    """Returns the table that earlier runs wrote, if any. A file with other content is refused."""
    lines = []
    for columns in (COLUMNS, _VERSION_1):
        try:
            (table := GrowingTable(out, columns)).count()
            return table
        except ForeignLine as error:
            lines.append(error.number)
    what = f"does not have `caption`'s columns ({', '.join(COLUMNS)}) on line {max(lines)}"
    raise refusal(out, what, "Choose another file")


class _Run:
    """A captioner, and the images that it has been asked about, by `_key`."""

    def __init__(
        self, captioner: Any, images: Iterable[Path], on_unreadable: OnUnreadable, seed: int
    ) -> None:
        self.captioner, self.on_unreadable, self.seed = captioner, on_unreadable, seed
        self.images, self.unreadable = {_key(path): path for path in images}, set[bytes]()
        self.preset = _fingerprint(captioner, seed)

    def new_rows(self, wanted: Collection[bytes]) -> Iterator[Row]:
        """Captions some of the images, each as it would be in a run that captioned them all."""
        rng, keys = np.random.default_rng(self.seed), list(self.images)
        for start in range(0, len(keys), IMAGES_AT_ONCE):
            batch, seed = keys[start : start + IMAGES_AT_ONCE], int(rng.integers(2**31))
            # Digests come first, so that an image that changes meanwhile is found stale later.
            digests = self._digests(key for key in batch if key in wanted)
            paths = [self.images[key] if key in digests else None for key in batch]
            for place, row in _caption_batch(self.captioner, paths, self.on_unreadable, seed):
                digest = _digest(digests[batch[place]], row["caption"])
                yield {**row, "preset": self.preset, "digest": digest}

    def drop_stale_rows(self, table: GrowingTable, warn: Callable[[str], None]) -> None:
        """Leaves the table with today's columns, and no row of an image that has changed since."""
        held, undigested = self._held(table)
        digests = self._digests(key for key in self.images if key in held)
        fresh = {_key(row["image"]): row for row in self.new_rows(undigested & set(digests))}
        self.unreadable = (held - set(digests)) | (undigested - set(fresh))
        changes, corrected = dict[int, str | None](), []
        for index, row in enumerate(_rows(table)):
            key = _key(row["image"])
            if key not in digests or key in self.unreadable:
                continue
            if not row["digest"]:
                changes[index] = self._recovered_digest(row, fresh[key], digests[key])
            elif not row["digest"].startswith(digests[key]):
                changes[index] = None
            is_the_captioners = row["digest"].endswith(_digest("", row["caption"]))
            if changes.get(index, "") is None and not is_the_captioners:
                corrected.append(row)
        if corrected:
            aside = table.path.with_stem(f"{table.path.stem}-replaced")
            list(GrowingTable(aside, COLUMNS).extend(corrected))
            warn(
                f"Changed images get new captions. {len(corrected):,} of their old ones may hold "
                f"your corrections, as that of {corrected[0]['image']} may, and are in {aside}."
            )
        if changes or table.columns != COLUMNS:
            rows = (
                {**row, "digest": changes.get(index, row["digest"])}
                for index, row in enumerate(_rows(table))
            )
            write_table(table.path, (row for row in rows if row["digest"] is not None))

    def _held(self, table: GrowingTable) -> tuple[set[bytes], set[bytes]]:
        """Returns the images that have a row, and those whose row has no digest."""
        held, undigested, example, any_found = set(), set(), None, False
        for row in _rows(table):
            if row["preset"] != self.preset:
                what = (
                    f"holds captions by another preset, sampler or seed: {row['preset']!r:.60}, "
                    f"where this run is {self.preset!r}"
                )
                raise refusal(table.path, what, "Go on with that one, or choose another file")
            example, any_found = row["image"], any_found or os.path.exists(row["image"])
            if (key := _key(row["image"])) in self.images:
                held.add(key)
                if not row["digest"]:
                    undigested.add(key)
        if example and not (any_found or held):
            what = f"names no image that is found from here, such as {example!r}"
            raise refusal(table.path, what, "Go on from the folder in which it was begun")
        return held, undigested

    def _recovered_digest(self, row: Row, fresh: Row, image: str) -> str | None:
        """Returns the digest that a row of version 1 lacks, or None if its image has changed.

        Its `log_probability` is a fingerprint of the image, and outlives a correction of the
        caption: the same captioner gives that number again only for the same picture.
        """

        def is_held(score: float) -> bool:
            return math.isclose(score, row["log_probability"], rel_tol=1e-4, abs_tol=1e-5)

        if is_held(fresh["log_probability"]):
            return fresh["digest"]
        # A random sampler draws another caption for the same image once others have been added.
        if is_held(self.captioner.score([fresh["image"]], [row["caption"]], truncate=True)[0]):
            return _digest(image, row["caption"])
        return None

    def _digests(self, keys: Iterable[bytes]) -> dict[bytes, str]:
        paths = {key: self.images[key] for key in keys}
        return _read_each(lambda path: file_digest(path)[:16], paths, self.on_unreadable)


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
    wanted = {place: path for place, path in enumerate(paths) if path is not None}
    pixels = _read_each(lambda path: preprocessor.pixels([path])[0], wanted, on_unreadable)
    return list(pixels), preprocessor.images(np.stack(list(pixels.values()))) if pixels else None


def _read_each(
    read: Callable[[Any], Any], paths: dict[Any, Any], on_unreadable: OnUnreadable
) -> dict[Any, Any]:
    results = {}
    for key, path in paths.items():
        try:
            results[key] = read(path)
        except (OSError, ValueError) as error:
            if on_unreadable is None:
                raise
            on_unreadable(error)
    return results


def _caption_batch(
    captioner: Any, paths: Sequence[Path | None], on_unreadable: OnUnreadable, seed: int
) -> Iterator[tuple[int, Row]]:
    places, read = read_batch(captioner.preprocessor, paths, on_unreadable)
    if not places:
        return
    # Rounding and random draws depend on an image's place in its batch. A blank stands for each
    # finished or broken one, so that a resumed run gives the very same rows.
    images = np.zeros((len(paths), *read.shape[1:]), read.dtype)
    images[places] = read
    captions = captioner.generate(images, seed=seed)
    # A caption that ran into the limit has no room for its end token. The row still holds it whole.
    scores = captioner.score(images, captions, truncate=True).tolist()
    lengths = np.sum(captioner.preprocessor.text(captions, truncate=True) != PAD, axis=1).tolist()
    for place in places:
        row: Row = {"image": str(paths[place]), "caption": captions[place]}
        confidence = min(math.exp(scores[place] / lengths[place]), 1.0)
        yield place, row | {"log_probability": scores[place], "confidence": confidence}


def _rows(table: GrowingTable) -> Iterator[Row]:
    return ({**row, "digest": row.get("digest", "")} for row in table.rows())


def _digest(image: str, caption: str) -> str:
    return f"{image}-{zlib.crc32(encoded(caption)):08x}"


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
