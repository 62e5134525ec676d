"""Captions in JSON, as data sets, pandas and labelling tools shape it, and in Parquet."""

import csv
import io
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_intraspeech.data.caption_files.image_names import names_image
from keras_intraspeech.data.caption_files.records import INDEX, KEY, ROLES, Caption, Columns, Row
from keras_intraspeech.data.caption_files.table_files import table_captions

MAX_PARQUET_ROWS = 10_000_000

_NOT_SPACE = re.compile(r"[^\s\ufeff]")


def json_captions(text: str, path: Path, columns: Columns) -> Iterator[Caption]:
    """Yields the captions in one JSON document, or in one after another."""
    found = list(documents(text, path))
    rows: list[Row] = []
    for where, document in found:
        match document:
            case {"images": list(images), "annotations": list(annotations)}:
                rows += _coco(images, annotations, path)
                columns = replace(columns, image=columns.image or "file_name")
                columns = replace(columns, text=columns.text or "caption")
            case [list(), *_] if len(found) == 1 and all(isinstance(x, list) for x in document):
                csv.writer(table := io.StringIO(), lineterminator="\n").writerows(document)
                return table_captions(table.getvalue(), path, columns)
            case _:
                entries = _entries(document, columns, alone=len(found) == 1)
                rows += [_row(where, document)] if entries is None else _numbered(entries, path)
    return _read(rows, path, columns)


def parquet_captions(path: Path, columns: Columns) -> Iterator[Caption]:
    """Yields the captions in a Parquet file, without reading any pixels that it holds."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_PARQUET_ROWS:
                raise ValueError(f"it has more than the limit of {MAX_PARQUET_ROWS:,} rows")
            kinds = {
                leaf.path: (leaf.physical_type, leaf.logical_type.type) for leaf in file.schema
            }
            kept = [name for name, kind in kinds.items() if kind != ("BYTE_ARRAY", "NONE")]
            rows = file.read(kept).to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise ValueError(f"Cannot read {path} as Parquet: {error}") from error
    rows = [{key: cell for key, cell in row.items() if cell != {"path": None}} for row in rows]
    if len(kept) < len(kinds) and rows and not columns.images(rows[0], rows[:1]):
        raise ValueError(
            f"{path} has its images embedded, with no file names. Save each as a file, and list "
            "their names and captions in a metadata.csv."
        )
    return _read(_numbered(rows, path), path, columns)


def documents(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """Yields where each JSON document starts, and the document. NaN, an empty cell, is None."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=lambda _: None)
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            begun = f", in the entry that starts on line {line}" if error.lineno > line > 1 else ""
            raise ValueError(
                f"{path}, line {error.lineno}, column {error.colno} is not valid JSON{begun}: "
                f"{error.msg.removesuffix(' at')}."
            ) from error
        except (ValueError, RecursionError) as error:
            fault = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise ValueError(f"{path}, in the JSON that starts on line {line}: {fault}.") from error
        yield f"{path}, line {line}", document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last value of a repeated key, which would lose captions."""
    if len(mapping := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key {key!r} more than once")
    return mapping


def _entries(document: Any, columns: Columns, alone: bool) -> list[Any] | None:
    """Returns the rows that a document holds, or None if it is itself one row."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else None
    if all(map(names_image, document)):
        return _keyed(document.items())
    values = list(document.values())
    kinds, named = set(map(type, values)), columns.texts(document)
    match document:
        case {"data": dict(), "annotations": list()}:  # One task of Label Studio's.
            return None
        case _ if any(isinstance(value, str) and names_image(value) for value in values):
            return None
        case {"columns": list(names), "data": list(rows)} if all(type(r) is list for r in rows):
            rows = [dict(zip(map(str, names), row, strict=False)) for row in rows]
            index = document.get("index")
            whole = isinstance(index, list) and len(index) == len(rows)
            return _keyed(zip(document["index"], rows, strict=True)) if whole else rows
        case (
            {"images": [dict(), *_] as rows}
            | {"annotations": list(rows)}
            | {"data": list(rows)}
            | {"captions": [dict(), *_] as rows}
        ) if not columns.images(document.keys() - {"images", "name", "id"}):
            if not named or any(isinstance(row, dict) and columns.texts(row) for row in rows[:1]):
                return rows
        case _ if kinds == {list} and all(key.lower() in ROLES for key in document):
            return [
                {"split": key} | r if type(r) is dict else r
                for key in document
                for r in document[key]
            ]
    if not alone:
        return None
    if kinds == {dict}:
        # The outer keys are either the rows' or, as pandas writes by default, the columns'.
        if columns.texts(values[0]) or not (named or all(map(str.isdigit, values[0]))):
            return _keyed(document.items())
        by_index = defaultdict[str, dict[str, Any]](dict)
        for name, cells in document.items():
            for key, cell in cells.items():
                by_index[key][name] = cell
        return _keyed(by_index.items())
    if named or columns.images(document, [document]) or columns.image or columns.text:
        in_columns = kinds == {list} and len(set(map(len, values))) == 1
        if not in_columns or any(isinstance(cell, dict) for cells in values for cell in cells):
            return None
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    return _keyed(document.items()) if kinds <= {str, list, type(None)} else None


def _keyed(pairs: Iterable[tuple[Any, Any]]) -> list[dict[str, Any]]:
    """Makes a column of a mapping's keys, which may name the images or only number the rows."""
    rows = [(str(key), row if isinstance(row, dict) else {"caption": row}) for key, row in pairs]
    keys = [key for key, _ in rows]
    name = INDEX if all(map(str.isdigit, keys)) else KEY
    name = "file_name" if all(map(names_image, keys)) else name
    return [{**row, name: key} for key, row in rows]


def _row(where: str, entry: Any) -> Row:
    if not isinstance(entry, dict):
        raise ValueError(f"{where} must be an object with an image and a caption: {entry!r:.60}.")
    return where, entry


def _numbered(entries: list[Any], path: Path, noun: str = "entry") -> list[Row]:
    return [_row(f"{path}, {noun} {number}", entry) for number, entry in enumerate(entries, 1)]


def _coco(images: list[Any], annotations: list[Any], path: Path) -> Iterator[Row]:
    by_id: dict[str, dict[str, Any]] = {}
    for where, image in _numbered(images, path, "image"):
        if by_id.setdefault(key := str(image.get("id")), image) != image:
            raise ValueError(f"{where} has the id {key}, which an earlier image has too.")
    for where, annotation in _numbered(annotations, path, "annotation"):
        if (key := str(annotation.get("image_id"))) not in by_id:
            raise ValueError(f'{where} has the image_id {key}, which is not among the "images".')
        yield where, {**by_id[key], **annotation, "id": key}


def _read(rows: list[Row], path: Path, columns: Columns) -> Iterator[Caption]:
    """Brings up to each row's top level what some formats keep further down, and reads the rows."""
    _join_folders([row for _, row in rows if {"filepath", "filename"} <= row.keys()], path.parent)
    written = {name for _, row in rows for name in _lift_annotations(row)}
    for _, row in rows:
        parts = _inside(row.get("messages"), "content")
        shown = [image for part in parts if (image := part.get("image") or part.get("image_url"))]
        if shown and not (row.get("image") or row.get("images")):
            row["images"] = shown
    if len(written) == 1 and columns.text is None:
        columns = replace(columns, text=written.pop())
    return columns.read(rows)


def _join_folders(rows: list[dict[str, Any]], beside: Path) -> None:
    """Karpathy's "filepath" is a folder, which many users have since emptied into another."""
    rows = [row for row in rows if not names_image(str(row["filepath"]))]
    pairs = [(str(row.pop("filepath") or "."), str(row["filename"])) for row in rows]
    folders = {folder for folder, _ in pairs}
    places = [top / name for top in (beside, beside / "images", beside / "..") for name in folders]
    if len(set(pairs)) > len({name for _, name in pairs}) or any(map(os.path.isdir, places)):
        for row, pair in zip(rows, pairs, strict=True):
            row["filename"] = Path(*pair).as_posix()


def _lift_annotations(row: dict[str, Any]) -> list[str]:
    """Makes columns of a Label Studio task's data and text areas, and names the latter."""
    if not isinstance(row.get("data"), dict) or not isinstance(row.get("annotations"), list):
        return []
    done = [a for a in row["annotations"] if isinstance(a, dict) and not a.get("was_cancelled")]
    texts = defaultdict[str, list[Any]](list)
    for result in _inside(done, "result"):
        if result.get("type") == "textarea":
            texts[str(result.get("from_name", "caption"))].append(result.get("value"))
    data = row["data"]
    row.clear()
    row.update({**data, **texts, "annotation_id": None})
    return list(texts)


def _inside(entries: Any, key: str) -> Iterator[dict[str, Any]]:
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and isinstance(entry.get(key), list):
            yield from (inner for inner in entry[key] if isinstance(inner, dict))
