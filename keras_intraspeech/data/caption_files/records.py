"""What a caption file holds, and which of its columns hold it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from keras_intraspeech.checks import unknown_name

MAX_CAPTION_LENGTH = 100_000

TRAINING_SPLITS = ("train", "training", "restval")
VALIDATION_SPLITS = ("val", "valid", "validation", "dev", "development")
TEST_SPLITS = ("test", "testing")

# The second set of each pair counts only where no column has a name from the first.
_IMAGE_NAMES = (
    re.compile(
        "(image|img|photo|picture|file|frame)(name|file|filename|path|filepath)?|images|path"
    ),
    re.compile("(image|img|photo|file)?id|name"),
)
_TEXT_NAMES = (
    re.compile("(image)?(caption|text|sentence|description|comment)s?(text)?|raw|alttext"),
    re.compile("prompt|alt"),
)
_SPLIT_NAMES = (re.compile("split"), re.compile("set|subset|partition"))
_NUMBERED_TEXT = re.compile(r"(caption|text|sentence|description|comment)\d*")
_NO_BREAK_SPACE = re.compile("[\u00a0\u2007\u202f]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Caption:
    """One caption of one image.

    Attributes:
        image: The image's name, as the file gives it.
        text: The caption, without surrounding spaces. It may be empty.
        split: Such as "train" or "val", in lower case; None where the file gives none.
    """

    image: str
    text: str
    split: str | None = None


def captions_of(image: Any, texts: Any, split: Any, where: str) -> Iterator[Caption]:
    """Checks one entry of a file, and yields a record for its text, or each in a list of them."""
    if type(image) not in (str, int) or not (name := str(image).strip()):
        raise ValueError(f"{where} names no image.")
    if split is not None and type(split) not in (str, int):
        raise ValueError(f"{where}: the split must be a name, not {split!r:.60}.")
    if split is not None:
        split = unicodedata.normalize("NFKC", str(split)).strip().rstrip(".").lower() or None
    for text in (texts or [""]) if isinstance(texts, list) else [texts]:
        if not isinstance(text, str | None):
            raise ValueError(f"{where}: a caption must be text, not {text!r:.60}.")
        text = _NO_BREAK_SPACE.sub(" ", text or "").strip()
        if len(text) > MAX_CAPTION_LENGTH:
            raise ValueError(
                f"{where}: the caption has {len(text):,} characters, "
                f"and the limit is {MAX_CAPTION_LENGTH:,}."
            )
        if _SURROGATE.search(text):
            raise ValueError(f"{where}: the caption holds half of a Unicode character.")
        yield Caption(name, text, split)


class Layout(NamedTuple):
    """The positions of the columns that matter."""

    image: int
    texts: tuple[int, ...]
    split: int | None = None

    def read(self, values: Sequence[Any], where: str) -> Iterator[Caption]:
        """Yields the captions of one row."""
        split = None if self.split is None else values[self.split]
        filled = [values[i] for i in self.texts if values[i] not in (None, "")]
        for texts in filled or [""]:
            yield from captions_of(values[self.image], texts, split, where)


@dataclass(frozen=True)
class Columns:
    """The columns that the user asked for. None stands for any of the usual names."""

    image: str | None = None
    text: str | None = None

    def count_in(self, names: Sequence[str]) -> int:
        """How many of the two needed columns are among these names."""
        images, texts = self._matches(names)
        return bool(images) + bool(texts)

    def layout(self, names: Sequence[str], where: str) -> Layout:
        """Finds the columns among `names`, or raises an error that says how to choose them."""
        try:
            return _layout(self, tuple(names))
        except ValueError as error:
            raise ValueError(f"{where}: {error}") from None

    def _matches(self, names: Sequence[str]) -> tuple[list[int], list[int]]:
        images = _named(names, self.image) if self.image is not None else None
        texts = _named(names, self.text) if self.text is not None else None
        keys = [_key(name) for name in names]
        for taken in (images or []) + (texts or []):
            keys[taken] = ""
        if images is None:
            images = _usual(keys, _IMAGE_NAMES)
        if texts is None:
            numbered = _usual(keys, [_NUMBERED_TEXT])
            texts = sorted({*numbered, *_usual(keys, _TEXT_NAMES[: 1 if numbered else 2])})
        return images, texts


# Each row of JSON Lines brings its own names, nearly always the same ones.
@lru_cache(maxsize=64)
def _layout(columns: Columns, names: tuple[str, ...]) -> Layout:
    images, texts = columns._matches(names)
    keys = [_key(name) for name in names]
    _check_one("image", images, names, columns.image)
    if not _is_series([keys[i] for i in texts]):
        _check_one("text", texts, names, columns.text)
    if images == texts:
        raise ValueError(f"the column {names[images[0]]!r} cannot hold both image and caption.")
    splits = [i for i in _usual(keys, _SPLIT_NAMES) if i not in images + texts]
    if len(splits) > 1:
        raise ValueError(f"{_listed(names, splits)} could each be the split. Rename all but one.")
    return Layout(images[0], tuple(texts), splits[0] if splits else None)


def _is_series(keys: list[str]) -> bool:
    """Whether these are `caption_1`, `caption_2` and so on."""
    return len(set(keys)) == len(keys) > 1 and len({key.rstrip("0123456789") for key in keys}) == 1


def _check_one(role: str, found: list[int], names: Sequence[str], wanted: str | None) -> None:
    if len(found) == 1:
        return
    if wanted is not None:
        if not found:
            raise unknown_name(f"{role} column", wanted, filter(None, names))
        raise ValueError(f"{len(found)} columns are named {wanted!r}. Rename all but one.")
    if found:
        fault = f"{_listed(names, found)} could each be the {role} column"
    else:
        fault = f"no {role} column was found among {_listed(names, range(len(names)))}"
    raise ValueError(f"{fault}. Choose it with --{role}-column ({role}_column= in Python).")


def _listed(names: Sequence[str], positions: Sequence[int]) -> str:
    return ", ".join(repr(names[i][:60]) for i in positions[:20] if names[i]) or "the names"


def _key(name: str) -> str:
    return re.sub(r"[\s_\-#.:\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


def _named(names: Sequence[str], wanted: str) -> list[int]:
    exact = [i for i, name in enumerate(names) if name == wanted]
    return exact or [i for i, name in enumerate(names) if _key(name) == _key(wanted)]


def _usual(keys: Sequence[str], patterns: Sequence[re.Pattern[str]]) -> list[int]:
    for pattern in patterns:
        if found := [i for i, key in enumerate(keys) if pattern.fullmatch(key)]:
            return found
    return []
