"""Caption files and folders, as people have them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_intraspeech.data.caption_files.image_names import folded, local_name
from keras_intraspeech.data.caption_files.json_files import (
    documents,
    json_captions,
    parquet_captions,
)
from keras_intraspeech.data.caption_files.records import (
    Caption,
    Columns,
    Row,
    listed_splits,
    split_in,
    split_of_list,
    splits_of,
    with_splits,
)
from keras_intraspeech.data.caption_files.table_files import table_captions
from keras_intraspeech.data.images import holds_images, is_image_name, refuse_archives
from keras_intraspeech.files import files_under

MAX_FILE_BYTES = 1_000_000_000

_JSON, _SIDECARS = (".json", ".jsonl", ".ndjson"), (".txt", ".caption")
_SUFFIXES = (*_JSON, ".csv", ".tsv", ".parquet", ".txt", ".token")
_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_USUAL_STEMS = ("captions", "metadata", "flickr8k.token")
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*"|\[\s*\{)')
_NOT_CAPTIONS = re.compile(r"(?i)(readme|licen[cs]e|copying|credits|notice|notes?)\b.*")
_IMAGE_FOLDER = re.compile("(?i)((jpeg)?image|img|photo|pic|picture|frame|jpe?g|png)s?")
_TEXT_FOLDER = re.compile("(?i)(caption|text|txt|description|annotation|label)s?")
_BOX = re.compile(r"\d+( [\d.]+){4,}")


def read_captions(
    path: str | os.PathLike[str], image_column: str | None = None, text_column: str | None = None
) -> list[Caption]:
    """Returns a record for each caption, in the file's order. It opens no image.

    Args:
        path: A caption file: JSON, JSON Lines, CSV, TSV, Parquet, or Flickr8k's or Flickr30k's
            text file. Or a folder that holds one, one for each split, or one for each image.
        image_column: The column or key of the images' names, where it is not a usual one.
        text_column: That of the captions.

    Raises:
        ValueError: If the file is malformed or ambiguous, or holds no captions.

    >>> from pathlib import Path
    >>> _ = Path("captions.csv").write_text("image,caption\\ntest/a.jpg,a red kite")
    >>> kis.data.read_captions("captions.csv")
    [Caption(image='test/a.jpg', text='a red kite', split='test')]
    """
    return read_with(Path(path), Columns(image_column, text_column))


def read_with(path: Path, columns: Columns) -> list[Caption]:
    """Returns what `read_captions` does, and leaves in `columns` the choices that it made."""
    if not os.path.exists(path):
        raise FileNotFoundError(f"There is no caption file or folder at {path}.")
    try:
        captions = list((_in_folder if path.is_dir() else _in_file)(path, columns))
    except RecursionError:
        raise ValueError(f"{path} has a cell that is nested too deeply.") from None
    if not captions:
        raise ValueError(f"{path} holds no captions.")
    return with_splits(captions, splits_of({caption.image for caption in captions}))


def _in_file(path: Path, columns: Columns) -> list[Caption]:
    refuse_archives([path])
    if split_of_list(path):
        raise ValueError(f"{path} only lists a split's images. Give the caption file beside it.")
    if path.suffix.lower() == ".parquet" and path.is_file():
        captions = list(parquet_captions(path, columns))
    elif (text := _read_text(path)).strip():
        is_json = path.suffix.lower() in _JSON or _STARTS_AS_JSON.match(text)
        captions = list((json_captions if is_json else table_captions)(text, path, columns))
    else:
        raise ValueError(f"{path} is empty: it holds no captions.")
    lists = {p: _read_text(p) for p in sorted(filter(split_of_list, path.parent.iterdir()))}
    return with_splits(captions, listed_splits({c.image for c in captions if lists}, lists))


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
    if not (files := sorted(files_under(folder))):
        raise ValueError(f"The folder {folder} is empty.")
    files = [f for f in files if not split_of_list(f)]
    tables = [f for f in files if f.suffix.lower() in _SUFFIXES and not _is_note(f)]
    if metadata := [file for file in tables if file.name.lower() in _METADATA]:
        # A file further up already speaks for the images below it.
        places = {file.parent for file in metadata}
        metadata = [file for file in metadata if places.isdisjoint(file.parent.parents)]
        for place in places:
            _check_one([file for file in metadata if file.parent == place], folder)
        return _in_files(metadata, folder, columns)
    at_top = [file for file in tables if file.parent == folder]
    named = [file for file in at_top if file.stem.lower() in _USUAL_STEMS]
    # Files in labels/ or annotations/ may hold anything, so one table at the top comes first.
    if len(at_top) == 1 and at_top[0].suffix.lower() != ".txt":
        images = [file for file in files if is_image_name(file.name)]
        stems = {folded(str(name)) for image in images for name in (image, image.with_suffix(""))}
        texts = at_top + [file for file in files if file.suffix.lower() in _SIDECARS]
        if stems.isdisjoint(folded(str(file.with_suffix(""))) for file in texts):
            named = at_top
    if not named and (rows := _sidecars(folder, files, columns)):
        return replace(columns, image="file name").read(rows)
    found = named or at_top or [file for file in tables if file.suffix.lower() != ".txt"]
    if len(found) != 1 and not holds_images(folder):
        refuse_archives(files)
    if not found:
        raise ValueError(
            f"The folder {folder} holds no captions. It needs a metadata.jsonl or a metadata.csv "
            "with a file_name and a text for each image, or a .txt file beside each image."
        )
    each_a_split = all(split_in(file.relative_to(folder).parts) for file in found)
    if not each_a_split or len({file.suffix for file in found}) > 1:
        _check_one(found, folder)
    return _in_files(found, folder, columns)


def _is_note(file: Path) -> bool:
    return bool(_NOT_CAPTIONS.fullmatch(file.stem))


def _check_one(files: list[Path], folder: Path) -> None:
    if len(files) > 1:
        names = ", ".join(str(file.relative_to(folder)) for file in files[:5])
        raise ValueError(
            f"The captions in {folder} could be in any of {names}{', ...' * (len(files) > 5)}. "
            "Keep one, or give its path instead of the folder's."
        )


def _in_files(files: list[Path], folder: Path, columns: Columns) -> Iterator[Caption]:
    for file in files:
        inner = file.parent.relative_to(folder)
        # A file among images names them from there. One in annotations/ names them from the top.
        among = inner.parts and (file.name.lower() in _METADATA or holds_images(file.parent))
        for caption in _in_file(file, columns):
            name, folders = caption.image, inner.parts
            if among and local_name(name) == name and not os.path.isabs(name):
                name, folders = (inner / name).as_posix(), (inner / name).parent.parts
            named = split_in([file.name]) if len(files) > 1 else None
            split = split_in(folders) if split_in(inner.parts) else named
            yield Caption(name, caption.text, caption.split or split)


def _sidecars(folder: Path, files: list[Path], columns: Columns) -> list[Row]:
    """Returns a row for each image that has a file of its own, with a column for each kind."""
    files = [file.relative_to(folder) for file in files]
    images = defaultdict(list)
    for file in (file for file in files if is_image_name(file.name)):
        for name in (file.stem, file.name):
            images[_place(file), folded(name)].append(file)
    texts = [file for file in files if file.suffix.lower() in _SIDECARS]
    jsons = [file for file in files if file.suffix.lower() == ".json"]
    own = {file: _image_of(file, images, folder) for file in texts}
    # The images may all be elsewhere, if this is a folder called captions.
    apart = not images and len(texts) > 1 and _TEXT_FOLDER.fullmatch(folder.resolve().name)
    rows: dict[Path, tuple[str, dict[str, Any]]] = {}
    if (apart or any(own.values())) and (columns.texts(_SIDECARS) or not jsons):
        # A caption whose image is gone is kept, so that the image is reported as missing.
        for file in (file for file in texts if own[file] or not _is_note(file)):
            lines = [line for line in _read_text(folder / file).split("\n") if line.strip()]
            if lines and _BOX.fullmatch(lines[0].strip()):
                raise ValueError(f"{folder / file} holds the numbers of boxes, not captions.")
            image = own[file] or file.with_suffix("")
            rows.setdefault(image, (str(folder / file), {}))[1][file.suffix.lower()] = lines
    else:
        for file in jsons:
            if found := _image_of(file, images, folder):
                for where, cells in documents(_read_text(folder / file), folder / file):
                    rows[found] = where, cells if isinstance(cells, dict) else {"caption": cells}
    return [(where, {**row, "file name": i.as_posix()}) for i, (where, row) in rows.items()]


def _place(file: Path) -> tuple[str, ...]:
    """A file's folders, but for those that only keep captions/a.txt apart from images/a.jpg."""
    parts = file.parent.parts
    return tuple(p for p in parts if not (_IMAGE_FOLDER.fullmatch(p) or _TEXT_FOLDER.fullmatch(p)))


def _image_of(file: Path, images: dict[Any, list[Path]], folder: Path) -> Path | None:
    fits = images.get((_place(file), folded(file.stem)), [])
    fits = [image for image in fits if image.parent == file.parent] or fits
    fits = [image for image in fits if file.stem in (image.stem, image.name)] or fits
    if len(fits) > 1:
        raise ValueError(
            f"{folder / file} could belong to {' or '.join(map(str, fits))}. "
            f"Put it beside one of them, as {fits[0].name}{file.suffix}."
        )
    return fits[0] if fits else None
