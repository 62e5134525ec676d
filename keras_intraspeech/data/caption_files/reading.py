"""Caption files and folders, as people have them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from keras_intraspeech.data.caption_files.image_names import folded
from keras_intraspeech.data.caption_files.json_files import json_captions
from keras_intraspeech.data.caption_files.records import (
    TEST_SPLITS,
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
    Caption,
    Columns,
    captions_of,
)
from keras_intraspeech.data.caption_files.table_files import table_captions
from keras_intraspeech.data.images import is_image_name
from keras_intraspeech.files import files_under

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


MAX_FILE_BYTES = 1_000_000_000

_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (".csv", ".tsv")
_SUFFIXES = (*_JSON, *_TABLES, ".txt", ".token")
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*"|\[\s*\{)')
_NOT_CAPTIONS = re.compile(r"(readme|licen[cs]e|copying|credits|notice|notes?)\b.*", re.IGNORECASE)
_USUAL_STEMS = ("captions", "metadata", "flickr8k.token")
_SPLIT_FOLDERS = TRAINING_SPLITS + VALIDATION_SPLITS + TEST_SPLITS


def read_captions(
    path: str | os.PathLike[str], image_column: str | None = None, text_column: str | None = None
) -> list[Caption]:
    """Returns a record for each caption, in the file's order. It opens no image.

    Args:
        path: A UTF-8 file: COCO or Karpathy JSON, JSON Lines, CSV, TSV, or Flickr8k's or
            Flickr30k's text file. Or a folder that holds one, or a `.txt` beside each image.
            Flickr8k's lists of images, if they lie beside the file, give the splits.
        image_column: The column or key of the images' names, where it is not a usual one.
        text_column: That of the captions.

    Raises:
        ValueError: If the file is malformed or ambiguous, or holds no captions.
    """
    if not os.path.exists(path):
        raise FileNotFoundError(f"There is no caption file or folder at {path}.")
    path, columns = Path(path), Columns(image_column, text_column)
    captions = list(_in_folder(path, columns) if path.is_dir() else _in_file(path, columns))
    if not captions:
        raise ValueError(f"{path} holds no captions.")
    return captions


def _in_file(path: Path, columns: Columns) -> Iterator[Caption]:
    if split_of_list(path):
        raise ValueError(f"{path} only lists a split's images. Give the caption file beside it.")
    text, suffix = _read_text(path), path.suffix.lower()
    if not text or text.isspace():
        raise ValueError(f"{path} is empty: it holds no captions.")
    is_json = suffix in _JSON or _STARTS_AS_JSON.match(text)
    captions = (json_captions if is_json else table_captions)(text, path, columns)
    lists = {
        file: _read_text(file) for file in sorted(filter(split_of_list, path.parent.iterdir()))
    }
    return with_listed_splits(captions, lists) if lists else captions


def _read_text(path: Path) -> str:
    advice = 'Save it as UTF-8 text; in a spreadsheet, choose "CSV UTF-8".'
    try:
        if not path.is_file():
            raise ValueError(f"Cannot read {path}: it is not a plain file.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line} is not UTF-8. {advice}") from error
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text: it holds zero bytes. {advice}")
    return text


def _in_folder(folder: Path, columns: Columns) -> Iterator[Caption]:
    files = sorted(files_under(folder))
    if not files:
        raise ValueError(f"The folder {folder} is empty.")
    files = [file for file in files if not split_of_list(file)]
    texts = [file for file in files if file.suffix.lower() in _SUFFIXES]
    metadata = [file for file in texts if file.name.lower() in ("metadata.jsonl", "metadata.csv")]
    if metadata:
        return _in_metadata(folder, metadata, columns)
    at_top = [
        file for file in texts if file.parent == folder and not _NOT_CAPTIONS.fullmatch(file.stem)
    ]
    named = [file for file in at_top if file.stem.lower() in _USUAL_STEMS]
    if not named and (sidecars := _sidecars(folder, files)):
        return _in_sidecars(sidecars)
    if at_top:
        return _in_file(_only(named or at_top), columns)
    raise ValueError(
        f"The folder {folder} holds no captions. It needs a metadata.jsonl or a metadata.csv with "
        "a file_name and a text for each image, or a .txt file beside each image."
    )


def _only(files: list[Path]) -> Path:
    if len(files) > 1:
        names = ", ".join(file.name for file in files[:5]) + ", ..." * (len(files) > 5)
        raise ValueError(
            f"The captions in {files[0].parent} could be in any of {names}. "
            "Keep one, or give its path instead of the folder's."
        )
    return files[0]


def _in_metadata(folder: Path, files: list[Path], columns: Columns) -> Iterator[Caption]:
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.parent].append(file)
    for parent, rivals in by_folder.items():
        # A file further up already speaks for these images.
        if any(above in by_folder for above in parent.parents):
            continue
        inner = parent.relative_to(folder)
        split = _split_of_folder(inner)
        for caption in _in_file(_only(rivals), columns):
            name = (inner / caption.image).as_posix() if inner.parts else caption.image
            yield Caption(name, caption.text, caption.split or split)


def _split_of_folder(inner: Path) -> str | None:
    return next((part.lower() for part in inner.parts if part.lower() in _SPLIT_FOLDERS), None)


def _sidecars(folder: Path, files: list[Path]) -> dict[Path, str]:
    """Returns each `.txt` file's image, or nothing if none of them has one."""
    images = defaultdict(list)
    for file in files:
        if is_image_name(file.name):
            for name in (file.stem, file.name):
                images[file.parent, folded(name)].append(file)
    sidecars, paired = {}, False
    for file in (file for file in files if file.suffix.lower() == ".txt"):
        beside = images.get((file.parent, folded(file.stem)), [])
        beside = [image for image in beside if file.stem in (image.stem, image.name)] or beside
        if len(beside) > 1:
            raise ValueError(
                f"{file} could belong to {' or '.join(image.name for image in beside)}. "
                f"Name it after one of them, as {beside[0].name}.txt."
            )
        paired = paired or bool(beside)
        # A caption whose image is gone is kept, so that the image is reported as missing.
        if beside or not _NOT_CAPTIONS.fullmatch(file.stem):
            image = beside[0] if beside else file.with_suffix("")
            sidecars[file] = image.relative_to(folder).as_posix()
    return sidecars if paired else {}


def _in_sidecars(sidecars: dict[Path, str]) -> Iterator[Caption]:
    for file, image in sidecars.items():
        lines = [line for line in _read_text(file).split("\n") if line.strip()]
        yield from captions_of(image, lines, _split_of_folder(Path(image).parent), str(file))
