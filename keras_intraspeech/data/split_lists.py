"""Flickr8k's lists of images, which give the captions beside them their splits."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from keras_intraspeech.data.caption_records import Caption
from keras_intraspeech.data.image_names import folded
from keras_intraspeech.data.images import is_image_name

_LIST = re.compile(r"flickr_?8k\.(train|dev|test)images\.txt", re.IGNORECASE)


def split_of_list(path: Path) -> str | None:
    """Returns the split whose images a file of this name lists, or None for any other file."""
    found = _LIST.fullmatch(path.name)
    return found[1].lower() if found else None


def with_listed_splits(captions: Iterable[Caption], lists: Mapping[Path, str]) -> Iterator[Caption]:
    """Gives each caption that has no split that of its image. `lists` holds each list's text."""
    listed_in: dict[str, Path] = {}
    for path, text in lists.items():
        for key in filter(None, map(_key, text.split("\n"))):
            if (other := listed_in.setdefault(key, path)) != path:
                raise ValueError(
                    f"The image {key[:200]!r} is in both {other} and {path.name}. Keep it in one."
                )
    splits = {key: split_of_list(path) for key, path in listed_in.items()}
    for caption in captions:
        yield replace(caption, split=caption.split or splits.get(_key(caption.image)))


def _key(name: str) -> str:
    """A name without its folders and its extension, which either file may leave out."""
    name = folded(name).strip(' \t",;').replace("\\", "/").rpartition("/")[2]
    return name.rpartition(".")[0] if is_image_name(name) else name
