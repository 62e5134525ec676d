"""Which split an image is in, by the names of folders and files or by Flickr8k's lists.

Names are read by the rules of Hugging Face `datasets`, but in any letter case.
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from keras_intraspeech.data.caption_files.image_names import folded, local_name
from keras_intraspeech.data.caption_files.records import (
    TEST_SPLITS,
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
    Caption,
)
from keras_intraspeech.data.images import is_image_name

TRAIN, VALIDATION, TEST = range(3)
ROLES = {
    name: role
    for role, names in enumerate((TRAINING_SPLITS, VALIDATION_SPLITS, TEST_SPLITS))
    for name in names
}
"""What each split is for. An image in two splits counts in the one with the higher role."""

_ROOTED = re.compile(r"(\w+:|~)?[/\\]")
_LIST = re.compile(r"flickr_?8k\.(train|dev|test)images\.txt", re.IGNORECASE)


def split_in(names: Iterable[str]) -> str | None:
    """Returns the split that some names of folders or files hold as a word, as `val2017` does."""
    found = []
    for name in names:
        words = [word for word in re.split(r"[-._ 0-9]", name.lower()) if word in ROLES]
        # A name such as train_test_split is that of a whole data set.
        if len({ROLES[word] == TRAIN for word in words}) == 1:
            found += words
    return max(found, key=ROLES.__getitem__, default=None)


def splits_of(images: Iterable[str]) -> dict[str, str | None]:
    """Returns the split that each image's folders name or, if no folder names one, its own name."""
    paths = {image: local_name(image).replace("\\", "/").split("/") for image in images}
    # The folders above all the images of a data set say nothing about its splits.
    paths |= _below_common({i: path for i, path in paths.items() if _ROOTED.match(i)})
    splits = {image: split_in(path[:-1]) for image, path in _below_common(paths).items()}
    if len(set(splits.values()) - {None}) < 2:
        splits = {image: split_in(path[:-1]) for image, path in paths.items()}
    if any(splits.values()):
        return splits
    splits = {image: split_in(path[-1:]) for image, path in paths.items()}
    # One train_station.jpg must not put every other photo outside the training split.
    ignored = () if all(splits.values()) else TRAINING_SPLITS
    return {image: None if split in ignored else split for image, split in splits.items()}


def _below_common(paths: dict[str, list[str]]) -> dict[str, list[str]]:
    above = len(os.path.commonprefix([path[:-1] for path in paths.values()]))
    return {image: path[above:] for image, path in paths.items()}


def with_splits(captions: Iterable[Caption], splits: Mapping[str, str | None]) -> list[Caption]:
    """Gives each caption that has no split that of its image."""
    return [
        replace(caption, split=split)
        if not caption.split and (split := splits.get(caption.image))
        else caption
        for caption in captions
    ]


def split_of_list(path: Path) -> str | None:
    """Returns the split whose images a file of this name lists, or None for any other file."""
    return found[1].lower() if (found := _LIST.fullmatch(path.name)) else None


def listed_splits(images: Iterable[str], lists: Mapping[Path, str]) -> dict[str, str | None]:
    """Returns the split of each image that is in one of Flickr8k's lists, given their texts."""
    listed_in: dict[str, Path] = {}
    for path, text in lists.items():
        for key in filter(None, map(_bare, text.split("\n"))):
            if (other := listed_in.setdefault(key, path)) != path:
                raise ValueError(
                    f"The image {key[:200]!r} is in both {other} and {path.name}. Keep it in one."
                )
    return {i: split_of_list(listed_in[key]) for i in images if (key := _bare(i)) in listed_in}


def _bare(name: str) -> str:
    """A name without its folders and its extension, which either file may leave out."""
    name = folded(name).strip(' \t",;').replace("\\", "/").rpartition("/")[2]
    return name.rpartition(".")[0] if is_image_name(name) else name
