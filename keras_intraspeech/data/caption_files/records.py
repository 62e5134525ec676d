"""A caption's record: the columns and cells that give its image and its text, and its split."""

import ast
import json
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.data.caption_files.image_names import folded, local_name, names_image
from keras_intraspeech.data.images import is_image_name

MAX_CAPTION_LENGTH = 100_000

TRAINING_SPLITS = ("train", "training", "restval")
VALIDATION_SPLITS = ("val", "valid", "validation", "dev", "development")
TEST_SPLITS = ("test", "testing", "eval", "evaluation")
TRAIN, VALIDATION, TEST = range(3)
ROLES = {
    name: role
    for role, names in enumerate((TRAINING_SPLITS, VALIDATION_SPLITS, TEST_SPLITS))
    for name in names
}
"""What each split is for. An image in two splits counts in the one with the higher role."""

KEY, INDEX = "(key)", "(index)"
"""The columns that hold the keys of a JSON mapping: names, or else numbers."""

_IMAGE = "(image|img|photo|picture|file|frame)(name|file|filename|path|filepath)?|images|path"
_IMAGE_ID, _ID = "(image|img|photo|file)id", r"id|name|\(key\)"
_TEXT = r"(image)?(caption|text|sentence|description|comment)(s?(text)?|\d+)|raw|alttext|txt"
_CHAT = "conversations?|messages"
_ANSWER = rf"(model)?(response|answer|output|completion|reply|assistant)(s|text|\d*)|{_CHAT}"

_ROOTED = re.compile(r"(\w+:|~)?[/\\]")
_LIST = re.compile(r"flickr_?8k\.(train|dev|test)images\.txt", re.IGNORECASE)
_LABEL_STUDIO = re.compile(r"/data/(upload|local-files)/")
_PROSE = re.compile(r"[^\W\d] [a-z]{2}|[^\0-\u024f]{2}")
_PRINTED = re.compile(
    r"""(?s)\[\]|((array\()?[\[(]\s*(["'{]|np\.str_|None|nan)|\{["'](text|bytes|path)\b).*[])}]"""
)
_PRINTED_ITEM = re.compile(
    r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\}|None|\.\.\.)(\s+(?=[^\s,:]))?"""
    r"|np\.str_|array|nan,?|,\s*+dtype=[^)]*"
)

Row = tuple[str, dict[str, Any]]
"""Where a row is, in the words of an error message, and its cells by column."""


@dataclass(frozen=True, slots=True)
class Caption:
    """One caption of one image.

    Attributes:
        image: The image's name, as the file gives it.
        text: The caption, without surrounding spaces. It may be empty.
        split: Such as "train" or "val", in lower case. It is None where nothing names one.
    """

    image: str
    text: str
    split: str | None = None


@dataclass(frozen=True)
class Chosen:
    """The columns that were read. A series such as `caption_1`, `caption_2` gives several texts."""

    image: str
    text: tuple[str, ...]
    split: str | None


@dataclass(frozen=True)
class Columns:
    """Reads captions from the columns that the user named, or else from those with usual names.

    Attributes:
        image, text: The user's names for the two columns, or None.
        chosen: Its keys are the different choices that `read` has made.
    """

    image: str | None = None
    text: str | None = None
    chosen: dict[Chosen, None] = field(default_factory=dict)

    def read(self, rows: Sequence[Row]) -> Iterator[Caption]:
        """Yields the rows' captions. Where two columns would do, it raises and names them."""
        names = list(dict.fromkeys(name for _, row in rows for name in row))
        sample = [row for _, row in rows[:100]]
        texts = self.texts(names, sample)
        images = self.images([name for name in names if name not in texts], sample if texts else [])
        others = [name for name in names if name not in images + texts]
        splits = _like("split", others) or _like("set|subset|partition", others)
        keys = {_key(name) for name in texts}
        is_series = len(keys) == len(texts) > 1 and len({k.rstrip("0123456789") for k in keys}) == 1
        is_chat = bool(_like(_CHAT, texts))
        for where, row in rows:
            # Sets of conversations also hold some that are about no image.
            if is_chat and images and all(row.get(name) in (None, "", []) for name in images):
                continue
            image = _one("image", images, row, self.image, where)
            # Label Studio leaves the caption's key out of a task that was skipped.
            if is_series or (texts and "annotation_id" in row and row.keys().isdisjoint(texts)):
                own = texts
            else:
                own = [_one("text", texts, row, self.text, where)]
            split = _one("split", splits, row, None, where) if row.keys() & splits else None
            self.chosen[Chosen(image, tuple(own), split)] = None
            name, part = _name(row[image], where), _split(row[split] if split else None, where)
            cells = [row[column] for column in own if row.get(column) not in (None, "")]
            for text in [text for cell in cells for text in _texts(_unprinted(cell))] or [""]:
                yield Caption(name, _checked(text, where), part)

    def count_in(self, names: Collection[str]) -> int:
        """How many of the two needed columns are among these names."""
        return bool(self.images(names)) + bool(self.texts(names))

    def texts(self, names: Collection[str], sample: Sequence[dict[str, Any]] = ()) -> list[str]:
        """Returns the columns that may hold the captions, given their names and some rows."""
        if self.text is not None:
            return _named(self.text, names)
        names = [name for name in names if _key(name) != _key(self.image or "")]
        texts = _like(_TEXT, names)
        # Beside an answer, a column called "text" is as likely to hold the question.
        if found := texts if _like(".*caption.*", texts) else texts + _like(_ANSWER, names):
            return found
        # A prompt is a caption if it made the image, but not if it asked for another column's text.
        found = _like("prompt|alt", names)
        others = [name for name in names if "prompt" not in _key(name) and name not in found]
        prose = _holding(lambda cell: _PROSE.search(cell) and not names_image(cell), others, sample)
        return found + (prose or _like("label|target", others)) if _like("prompt", found) else found

    def images(self, names: Collection[str], sample: Sequence[dict[str, Any]] = ()) -> list[str]:
        """Returns the columns that may name the images, given their names and some rows."""
        if self.image is not None:
            return _named(self.image, names)
        usual, files = _like(_IMAGE, names), _holding(names_image, names, sample)
        return (
            [name for name in usual if name in files]
            or usual
            # In Label Studio's exports, "id" numbers the tasks.
            or (
                files if "annotation_id" in names else _holding(_LABEL_STUDIO.search, files, sample)
            )
            or _like(f"{_IMAGE_ID}|{_ID}", files)
            or _like(_IMAGE_ID, names)
            or _like(_ID, names) + files
            or _like(re.escape(INDEX), names)
        )


def _key(name: str) -> str:
    return re.sub(r"[\s_\-#.:\ufeff]", "", folded(name))


def _like(pattern: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, _key(name))]


def _named(wanted: str, names: Collection[str]) -> list[str]:
    exact = [name for name in names if name.strip() == wanted]
    return exact or _like(re.escape(_key(wanted)), names)


def _holding(test: Any, names: Iterable[str], sample: Sequence[dict[str, Any]]) -> list[str]:
    return [name for name in names if any(test(str(row.get(name, ""))) for row in sample)]


def _one(role: str, fits: list[str], row: dict[str, Any], wanted: str | None, where: str) -> str:
    found = [name for name in fits if name in row]
    if found and all(row[name] == row[found[0]] for name in found[1:]):
        return found[0]
    names = [name.strip()[:60] for name in found or row if name.strip()]
    listed = ", ".join(map(repr, names[:20]))
    advice = f"Choose it with --{role}-column ({role}_column= in Python)."
    if found:
        advice = "Rename all but one." if role == "split" or wanted else advice
        raise ValueError(f"{where}: {listed} could each be the {role} column. {advice}")
    if wanted is not None:
        raise ValueError(f"{where}: {unknown_name(f'{role} column', wanted, names)}")
    raise ValueError(f"{where}: no {role} column was found among {listed or 'none'}. {advice}")


def _unprinted(cell: Any) -> Any:
    """A data frame saves a list or an array in one cell, as JSON or as Python prints it."""
    if isinstance(cell, str) and _PRINTED.fullmatch(cell):
        with suppress(ValueError):
            return json.loads(cell)
        # NumPy puts no commas between items, and Python would read them as one string.
        source = _PRINTED_ITEM.sub(lambda item: (item[1] or "") + "," * bool(item[2]), cell)
        with suppress(ValueError, TypeError, SyntaxError, MemoryError):
            if isinstance(value := ast.literal_eval(source), list | tuple | dict):
                return value
    return cell


def _name(cell: Any, where: str) -> str:
    match _unprinted(cell):
        case [inner] | {"path": inner} | {"file_name": inner} | {"url": inner}:
            return _name(inner, where)
        case [_, _, *_]:
            raise ValueError(f"{where} names several images. Give each a row of its own.")
        case name if type(name) in (str, int) and str(name).strip():
            return str(name).strip()
    raise ValueError(f"{where} names no image.")


def _split(cell: Any, where: str) -> str | None:
    if cell is not None and type(cell) not in (str, int):
        raise ValueError(f"{where}: the split must be a name, not {cell!r:.60}.")
    name = "" if cell is None else unicodedata.normalize("NFKC", str(cell))
    return name.strip().rstrip(".").lower() or None


def _texts(cell: Any) -> list[Any]:
    match cell:
        case [{"from": _} | {"role": _}, *_] if all(isinstance(turn, dict) for turn in cell):
            return _first_reply(cell)
        # A list within a list may hold one caption's words, so it is not taken apart.
        case [*items] if not any(isinstance(item, list) for item in items):
            return [text for item in items for text in _texts(item)]
        case {"raw": inner} | {"caption": inner} | {"text": inner} | {"assistant": inner}:
            return _texts(inner)
        case {"tokens": list(tokens)}:
            return [" ".join(map(str, tokens))]
    return [cell]


def _first_reply(turns: Sequence[dict[str, Any]]) -> list[Any]:
    """The reply to the image is its caption. Later replies answer further questions."""
    shown = next((i for i, turn in enumerate(turns) if "<image>" in str(turn)), 0)
    for turn in turns[shown:]:
        if str(turn.get("from", turn.get("role"))).lower() in ("gpt", "assistant", "model", "bot"):
            texts = _texts(turn.get("value", turn.get("content")))
            return [t.replace("<image>", "") if isinstance(t, str) else t for t in texts]
    return [turns]


def _checked(text: Any, where: str) -> str:
    if not isinstance(text, str | None):
        raise ValueError(f"{where}: a caption must be text, not {text!r:.60}.")
    text = re.sub("[\u00a0\u2007\u202f]", " ", text or "").strip()
    if len(text) > MAX_CAPTION_LENGTH:
        raise ValueError(
            f"{where}: the caption has {len(text):,} characters, "
            f"and the limit is {MAX_CAPTION_LENGTH:,}."
        )
    if re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{where}: the caption holds half of a Unicode character.")
    return text


def split_in(names: Iterable[str]) -> str | None:
    """Returns the split that some names of folders or files hold as a word, as `val2017` does.

    These are the rules of Hugging Face `datasets`, but in any letter case.
    """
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
