"""Captions in JSON: COCO's and Karpathy's files, JSON Lines, and plain lists and mappings."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_intraspeech.data.caption_files.records import Caption, Columns, captions_of
from keras_intraspeech.data.images import is_image_name

_NOT_SPACE = re.compile(r"[^\s\ufeff]")


def json_captions(text: str, path: Path, columns: Columns) -> Iterator[Caption]:
    """Yields the captions in one JSON document, or in one after another."""
    for line, document in _documents(text, path):
        match document:
            case {"images": list(images), "annotations": list(annotations)}:
                yield from _coco(images, annotations, path, columns)
            case {"images": [dict(), *_] as rows} | {"annotations": list(rows)} | list(rows):
                for number, row in enumerate(rows, 1):
                    yield from _row(row, f"{path}, entry {number}", columns)
            case dict() if document and all(map(is_image_name, document)):
                for name, value in document.items():
                    where = f"{path}, entry {name!r}"
                    if isinstance(value, dict):
                        yield from _row({**value, "file_name": name}, where, columns)
                    else:
                        yield from captions_of(name, value, None, where)
            case _:
                yield from _row(document, f"{path}, line {line}", columns)


def _documents(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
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
        except RecursionError:
            raise ValueError(f"{path}, line {line}: the JSON is nested too deeply.") from None
        except ValueError as error:
            raise ValueError(f"{path}, in the JSON that starts on line {line}: {error}.") from error
        yield line, document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last value of a repeated key, which would lose captions."""
    if len(mapping := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key {key!r} more than once")
    return mapping


def _row(row: Any, where: str, columns: Columns) -> Iterator[Caption]:
    if not isinstance(row, dict):
        raise ValueError(f"{where} must be an object with an image and a caption, not {row!r:.60}.")
    if isinstance(sentences := row.get("sentences"), list):
        row = {**row, "sentences": [_sentence(sentence) for sentence in sentences]}
        # In Karpathy's files this is the image's folder.
        if "filename" in row:
            row.pop("filepath", None)
    yield from columns.layout(list(row), where).read(list(row.values()), where)


def _sentence(sentence: Any) -> Any:
    match sentence:
        case {"raw": raw}:
            return raw
        case {"tokens": list(tokens)}:
            return " ".join(map(str, tokens))
    return sentence


def _coco(
    images: list[Any], annotations: list[Any], path: Path, columns: Columns
) -> Iterator[Caption]:
    by_id: dict[str, tuple[Any, Any]] = {}
    name_key = columns.image or "file_name"
    for number, image in enumerate(images, 1):
        where = f"{path}, image {number}"
        key = str(_field(image, "id", where))
        entry = _field(image, name_key, where), image.get("split")
        if by_id.setdefault(key, entry) != entry:
            raise ValueError(f"{where} has the id {key}, which an earlier image has too.")
    for number, annotation in enumerate(annotations, 1):
        where = f"{path}, annotation {number}"
        if (key := str(_field(annotation, "image_id", where))) not in by_id:
            raise ValueError(f'{where} has the image_id {key}, which is not among the "images".')
        name, split = by_id[key]
        text = _field(annotation, columns.text or "caption", where)
        yield from captions_of(name, text, split, where)


def _field(entry: Any, key: str, where: str) -> Any:
    if not isinstance(entry, dict):
        raise ValueError(f"{where} must be an object, not {entry!r:.60}.")
    if key not in entry:
        raise ValueError(f"{where} has no {key!r}. Its keys are: {', '.join(entry) or 'none'}.")
    return entry[key]
