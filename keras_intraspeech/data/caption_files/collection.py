"""A user's images, divided into those to train on, to validate on, and to learn from unlabeled."""

import hashlib
import json
import os
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from keras_intraspeech.data.caption_files.image_names import ImageFolder, missing_among
from keras_intraspeech.data.caption_files.reading import read_captions
from keras_intraspeech.data.caption_files.records import (
    ROLES,
    TEST,
    TRAIN,
    VALIDATION,
    Caption,
    split_in,
    splits_of,
    with_splits,
)
from keras_intraspeech.data.images import images_in
from keras_intraspeech.files import file_digest

FEWEST_IMAGES = 4
"""Captioned images to train on and to validate on, together."""

_VALIDATION_SHARE, _MOST_HELD_OUT = 0.1, 500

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
        images: Their folder. Its other images are unlabeled, unless their path puts them in a
            validation or test split.
        unlabeled: A folder of more images.
        seed: Decides which images are held out.
        warn: Is told of whatever is left out.
    """
    folder = ImageFolder(images)
    placed = _placed(folder.images, images)
    if unlabeled is not None:
        placed = _placed(images_in(unlabeled), unlabeled) | placed
    found = folder.find_all(caption.image for caption in captions)
    needed = {caption.image: found[caption.image] for caption in captions if caption.text}
    if fault := missing_among(needed, images):
        if not any(needed.values()):
            raise ValueError(fault)
        warn(f"{fault} They are left out.")
    captions = with_splits(captions, {name: placed.get(str(path)) for name, path in found.items()})
    role_of = _roles(captions, warn)
    apart = (caption for caption in captions if caption.split and role_of[caption.split] != TRAIN)
    named = {c.image for c in apart if split_in([Path(c.image).name]) == c.split}
    if named and None in {caption.split for caption in captions}:
        warn(
            f"{len(named):,} images, such as {min(named)}, are in a validation or test split by "
            "their names, and are not trained on. To train on them, add a split column."
        )
    digests = _digests([*map(str, filter(None, found.values())), *placed], warn)

    roles, texts = defaultdict[str, set[int]](set), defaultdict[str, list[str]](list)
    for caption in captions:
        if (digest := digests.get(path := str(found[caption.image]))) is not None:
            placed.pop(path, None)
            roles[digest].add(role_of[caption.split])
            texts[digest] += [caption.text] * bool(caption.text)
    held = {path: ROLES[s] for path, s in placed.items() if s and ROLES[s] and path in digests}
    for path, role in held.items():
        roles[digests[path]].add(role)
    if mixed := sum(len(own) > 1 for own in roles.values()):
        warn(f"{mixed:,} images are in two splits, or are copies. They are not trained on.")
    if held:
        warn(
            f"{len(held):,} images without captions, such as {min(held)}, are in a validation or "
            "test split by their paths. They are not used as unlabeled images."
        )

    parts: dict[int | None, list[Picture]] = defaultdict(list)
    # In the order of their digests, so that renaming a file changes nothing.
    for digest, path in sorted({d: path for path, d in reversed(digests.items())}.items()):
        role, own = max(roles[digest], default=TRAIN), tuple(texts[digest])
        if own or role == TRAIN:
            parts[role if own else None].append(Picture(path, digest, own))
    train, validation = parts[TRAIN], parts[VALIDATION]
    if not train or len(train) + len(validation) < FEWEST_IMAGES:
        raise ValueError(
            f"Training needs captions for at least {FEWEST_IMAGES} different images outside the "
            f"test split, but has {len(train)} to train on and {len(validation)} to validate on. "
            "A split column, or else a name such as val2017 or test_0.jpg, gives an image's split."
        )
    if len(validation) < 2:
        train, more = held_out(train, seed)
        validation += more
    return Collection(train, validation, parts[None], parts[TEST])


def kept_from_training(
    source: Path, image_column: str | None, text_column: str | None, warn: Warn
) -> list[Caption]:
    """Returns the images of the test.csv and the val.csv beside a train.csv, for `collect`.

    They come without their captions, and as a test split, so that none is taken for unlabeled.
    """
    own = split_in([source.name])
    if own is None or ROLES[own] != TRAIN or not source.is_file():
        return []
    others = "|".join(name for name, role in ROLES.items() if role != TRAIN)
    pattern = re.escape(source.name.lower()).replace(own, f"({others})")
    files = [file for file in source.parent.iterdir() if re.fullmatch(pattern, file.name.lower())]
    kept = []
    for file in sorted(files):
        try:
            kept += read_captions(file, image_column, text_column)
        except ValueError as error:
            warn(f"The images that {file.name} lists may be used as unlabeled images. {error}")
    return [Caption(caption.image, "", "test") for caption in kept]


def held_out(pictures: Sequence[Picture], seed: int) -> tuple[list[Picture], list[Picture]]:
    """Divides pictures into those to train on and a tenth, from 2 to 500, to validate on."""
    shuffled = random.Random(seed).sample(pictures, len(pictures))
    # CIDEr-D of a single image is always 0.
    count = min(max(round(_VALIDATION_SHARE * len(pictures)), 2), _MOST_HELD_OUT)
    return shuffled[count:], shuffled[:count]


def _placed(files: list[Path], folder: str | os.PathLike[str]) -> dict[str, str | None]:
    """Returns the split that each file's path within the folder names."""
    splits = splits_of(file.relative_to(folder).as_posix() for file in files)
    return dict(zip(map(str, files), splits.values(), strict=True))


def _roles(captions: Sequence[Caption], warn: Warn) -> dict[str | None, int]:
    named = {caption.split for caption in captions if caption.split is not None}
    if unknown := sorted(named - set(ROLES)):
        raise ValueError(
            f"It is unclear whether the split {unknown[0][:60]!r} may be trained on. "
            "Call each split train, validation or test."
        )
    has_train = any(ROLES[split] == TRAIN for split in named)
    if has_train and (count := sum(caption.split is None for caption in captions)):
        warn(
            f"{count:,} captions are in no split, while others are in a training split. Their "
            "images are left out. To train on them, give the captions a split column."
        )
    return {None: TEST if has_train else TRAIN, **{split: ROLES[split] for split in named}}


def _digests(paths: Iterable[str], warn: Warn) -> dict[str, str]:
    digests = {}
    for path in dict.fromkeys(paths):
        try:
            digests[path] = file_digest(path)
        except (OSError, ValueError) as error:
            warn(str(error))
    return digests
