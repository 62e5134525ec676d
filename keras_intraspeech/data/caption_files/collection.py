"""A user's images, divided into those to train on, to validate on, and to learn from unlabeled."""

import hashlib
import json
import os
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from keras_intraspeech.data.caption_files.image_names import ImageFolder
from keras_intraspeech.data.caption_files.records import (
    TEST_SPLITS,
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
    Caption,
)
from keras_intraspeech.data.images import images_in
from keras_intraspeech.files import file_digest

FEWEST_IMAGES = 4
"""Captioned images to train on and to validate on, together."""

_VALIDATION_SHARE, _MOST_HELD_OUT = 0.1, 500
_ROLES = {
    **dict.fromkeys(TRAINING_SPLITS, "train"),
    **dict.fromkeys(VALIDATION_SPLITS, "validation"),
    **dict.fromkeys(TEST_SPLITS, "test"),
}
_RANKS = ("train", "validation", "test")
"""An image in two splits counts in the later of them."""

Warn = Callable[[str], None]


class Picture(NamedTuple):
    """An image file, the digest of its content, and its captions."""

    path: str
    digest: str
    captions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Collection:
    """No content is in two parts, or twice in one. `test` is never trained or selected on."""

    train: Sequence[Picture]
    validation: Sequence[Picture]
    unlabeled: Sequence[Picture] = field(default_factory=list)
    test: Sequence[Picture] = field(default_factory=list)

    def fingerprint(self) -> str:
        """Changes with any image or caption that training sees, and not with where they lie."""
        digest = hashlib.sha256()
        for index, part in enumerate((self.train, self.validation, self.unlabeled)):
            for picture in part:
                digest.update(json.dumps([index, *picture[1:]]).encode())
        return digest.hexdigest()[:16]


def collect(
    captions: Sequence[Caption],
    images: str | os.PathLike[str],
    unlabeled: str | os.PathLike[str] | None = None,
    seed: int = 0,
    warn: Warn = print,
) -> Collection:
    """Follows the captions' splits, and holds out some images if none is for validation.

    Args:
        captions: What `read_captions` returns.
        images: Their folder. Its other images are unlabeled.
        unlabeled: A folder of more images.
        seed: Decides which images are held out.
        warn: Is told of whatever is left out.
    """
    folder = ImageFolder(images)
    files = [*folder.images, *(() if unlabeled is None else images_in(unlabeled))]
    roles = _roles(captions, warn)
    found = {name: folder.find(name) for name in dict.fromkeys(c.image for c in captions)}
    if missing := [name for name, path in found.items() if path is None]:
        fault = f"{len(missing):,} of {len(found):,} captioned images are missing from {images}"
        some = ", ".join(repr(name[:200]) for name in missing[:5])
        if len(missing) == len(found):
            raise ValueError(f"{fault}, such as {some}.")
        warn(f"{fault} and are left out, such as {some}.")
    digests = _digests([*filter(None, found.values()), *files], warn)

    role_of: dict[str, str] = {}
    texts: dict[str, list[str]] = defaultdict(list)
    mixed = set()
    for caption in captions:
        if (digest := digests.get(str(found[caption.image]))) is not None:
            role = roles[caption.split]
            if role != (earlier := role_of.get(digest, role)):
                mixed.add(digest)
            role_of[digest] = max(role, earlier, key=_RANKS.index)
            texts[digest] += [caption.text] * bool(caption.text)
    if mixed:
        warn(f"{len(mixed):,} images are in two splits, or are copies. They are not trained on.")

    parts: dict[str, list[Picture]] = defaultdict(list)
    # In the order of their digests, so that renaming a file changes nothing.
    for digest, path in sorted({d: path for path, d in reversed(digests.items())}.items()):
        role, own = role_of.get(digest, "train"), tuple(texts.get(digest, ()))
        if own or role == "train":
            parts[role if own else "unlabeled"].append(Picture(path, digest, own))
    train, validation = parts["train"], parts["validation"]
    if not train or len(train) + len(validation) < FEWEST_IMAGES:
        raise ValueError(
            f"Training needs captions for at least {FEWEST_IMAGES} different images outside the "
            f"test split, but has {len(train)} to train on and {len(validation)} to validate on."
        )
    if not validation:
        train, validation = held_out(train, seed)
    return Collection(train, validation, parts["unlabeled"], parts["test"])


def held_out(pictures: Sequence[Picture], seed: int) -> tuple[list[Picture], list[Picture]]:
    """Divides pictures into those to train on and a tenth, from 2 to 500, to validate on."""
    shuffled = random.Random(seed).sample(pictures, len(pictures))
    # CIDEr-D of a single image is always 0.
    count = min(max(round(_VALIDATION_SHARE * len(pictures)), 2), _MOST_HELD_OUT)
    return shuffled[count:], shuffled[:count]


def _roles(captions: Sequence[Caption], warn: Warn) -> dict[str | None, str]:
    named = {caption.split for caption in captions if caption.split is not None}
    if unknown := sorted(named - set(_ROLES)):
        raise ValueError(
            f"It is unclear whether the split {unknown[0][:60]!r} may be trained on. "
            "Call each split train, validation or test."
        )
    has_train = any(_ROLES[split] == "train" for split in named)
    if has_train and (count := sum(caption.split is None for caption in captions)):
        warn(f"{count:,} captions are in no split. Their images are left out, as a test split is.")
    return {None: "test" if has_train else "train", **{split: _ROLES[split] for split in named}}


def _digests(paths: Iterable[Path], warn: Warn) -> dict[str, str]:
    digests = {}
    for path in dict.fromkeys(map(str, paths)):
        try:
            digests[path] = file_digest(path)
        except (OSError, ValueError) as error:
            warn(str(error))
    return digests
