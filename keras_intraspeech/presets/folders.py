"""A preset's files on disk: checked when read, and replaced all at once.

A save writes every file to a hidden folder inside the preset, and commits by renaming that folder
to `.committed`. It then moves the files into place. A reader prefers a file in `.committed`, so a
kill at any moment leaves the old preset or the new one, and no other file is ever touched.
"""

import hashlib
import json
import os
import re
import shutil
import uuid
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_intraspeech.files import check_folder, replacing, writing

LIBRARY = "keras-intraspeech"
FORMAT_VERSION = 1

CONFIG = "config.json"
TASK = "task.json"
PREPROCESSOR = "preprocessor.json"
TOKENIZER = "tokenizer.json"
VOCABULARY = "assets/tokenizer/vocabulary.spm"
KEEPSAKES = "assets/keepsakes.npz"
WEIGHTS = "model.weights.h5"
CARD = "README.md"
METADATA = "metadata.json"

MODEL_FILES = (CONFIG, TASK, PREPROCESSOR, TOKENIZER, VOCABULARY, KEEPSAKES, WEIGHTS)
FILES = (*MODEL_FILES, CARD, METADATA)

_METADATA_TYPES = {
    "format_version": int,
    "class": str,
    "parameter_count": int,
    "has_weights": bool,
    "checksums": dict,
}
_COMMITTED = ".committed"
_STAGING = ".saving-"
_BLOB = re.compile(r"[0-9a-f]{32,}")


def read_metadata(folder: Path) -> dict[str, Any]:
    """Returns a preset's `metadata.json`, if it is whole and of a format that we can read."""
    path = _current(folder, METADATA)
    if not path.is_file():
        raise ValueError(f"{folder} is not a preset, or is incomplete: it has no {METADATA}.")
    try:
        metadata = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}.") from error
    if not isinstance(metadata, dict) or metadata.get("library") != LIBRARY:
        raise ValueError(f"{folder} is not a preset of {LIBRARY}, according to its {METADATA}.")
    version = metadata.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{folder} has format version {version}, which is newer than the {FORMAT_VERSION} "
            f"that this release reads. Upgrade {LIBRARY}."
        )
    for key, kind in _METADATA_TYPES.items():
        if not isinstance(metadata.get(key), kind):
            raise ValueError(f"{path} is damaged: {key!r} is missing or of the wrong type.")
    if foreign := [name for name in metadata["checksums"] if name not in (*MODEL_FILES, CARD)]:
        raise ValueError(f"{path} lists {foreign[0]!r}, which is no file of a preset.")
    if not metadata["class"].isidentifier():
        raise ValueError(f"{path} is damaged: {metadata['class']!r} is no name of a class.")
    return metadata


def is_preset(folder: str | os.PathLike[str]) -> bool:
    """Says whether a folder holds a preset that this release knows. It checks no weights."""
    try:
        read_metadata(Path(folder).expanduser())
    except ValueError:
        return False
    return True


def checked_file(folder: Path, name: str, metadata: Mapping[str, Any]) -> Path:
    """Returns the path of one of a preset's files, if it is still as it was saved."""
    path = _current(folder, name)
    if not path.is_file():
        raise ValueError(f"The preset {folder} is incomplete: it has no {name}.")
    if not _is_intact(path, metadata["checksums"].get(name)):
        raise ValueError(
            f"{path} is truncated, damaged or edited: it does not match its checksum in "
            f"{METADATA}. Copy or download the preset again."
        )
    return path


def read_card(folder: Path, errors: str = "replace") -> str:
    """Returns a preset's card as it is now, edited or not, or nothing if it has none."""
    path = _current(folder, CARD)
    return path.read_text("utf-8-sig", errors) if path.is_file() else ""


def declared_tower(files: Mapping[str, bytes]) -> str | None:
    """Returns the address of the tower that a preset's files refer to, if they refer to one."""
    match json.loads(files.get(PREPROCESSOR, b"null")):
        case {"config": {"tower": {"address": str(address)}}}:
            return address
    return None


def altered_files(folder: Path) -> list[str]:
    """Returns those of a preset's files that have been added or changed since it was saved."""
    checksums = read_metadata(folder)["checksums"] if is_preset(folder) else {}
    paths = {name: _current(folder, name) for name in (*MODEL_FILES, CARD)}
    return [n for n, p in paths.items() if p.is_file() and not _is_intact(p, checksums.get(n))]


def holds_model(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Says whether a preset was saved with just these files, whatever its card is."""
    saved = read_metadata(folder)["checksums"]
    return {n: saved[n] for n in saved if n != CARD} == {n: checksum(n, files[n]) for n in files}


def check_destination(folder: str | os.PathLike[str]) -> None:
    """Raises unless a preset may be saved here: in a new folder, an empty one or a preset."""
    check_folder(path := Path(folder).expanduser())
    if path.exists() and any(not entry.name.startswith(_STAGING) for entry in path.iterdir()):
        try:
            read_metadata(path)
        except ValueError as error:
            raise ValueError(
                f"Will not save over {path}, which is not empty. {error} Choose a new folder."
            ) from error
        for inner in {parent for name in FILES for parent in Path(name).parents[:-1]}:
            for place in (path / inner, path / _COMMITTED, path / _COMMITTED / inner):
                if place.is_symlink():
                    raise ValueError(
                        f"Will not save through the link {place}. Choose a new folder."
                    )


def write_preset(folder: Path, files: Mapping[str, bytes], metadata: Mapping[str, Any]) -> None:
    """Saves a preset atomically. An edited card that it replaces is kept under another name.

    Args:
        folder: A place that `check_destination` accepts.
        files: Each file's path inside the preset, and its content.
        metadata: What `metadata.json` holds beside the format version and the checksums.
    """
    check_destination(folder)
    files = with_metadata(files, metadata)
    with writing(folder):
        if not folder.exists():
            return _write_folder(folder, files)
        _move_into_place(folder)
        for abandoned in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(abandoned)
        if CARD in files and CARD in altered_files(folder):
            _set_card_aside(folder)
        _write_folder(folder / _COMMITTED, files)
        _move_into_place(folder)


def with_metadata(files: Mapping[str, bytes], metadata: Mapping[str, Any]) -> dict[str, bytes]:
    """Returns `files` and the `metadata.json` that holds their checksums."""
    checksums = {name: checksum(name, content) for name, content in sorted(files.items())}
    header = {"library": LIBRARY, "format_version": FORMAT_VERSION}
    return {**files, METADATA: to_json({**header, **metadata, "checksums": checksums})}


def checksum(name: str, content: bytes) -> str:
    """Returns a file's digest, whatever Git or an editor has made of its line ends."""
    if name.endswith(".json"):
        content = to_json(json.loads(content))
    elif name == CARD:
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


def to_json(value: Any) -> bytes:
    """Returns the content of a JSON file."""
    return (json.dumps(value, indent=2) + "\n").encode()


def _set_card_aside(folder: Path) -> None:
    content = (folder / CARD).read_bytes()
    copy = folder / f"README.edited-{checksum(CARD, content)[:8]}.md"
    with replacing(copy) as partial:
        partial.write_bytes(content)
    warnings.warn(f"{folder} gets a new card. The one that you edited is now {copy}.", stacklevel=1)


def _write_folder(target: Path, files: Mapping[str, bytes]) -> None:
    staging = target.with_name(_STAGING + uuid.uuid4().hex)
    try:
        for name, content in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            with open(staging / name, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        os.rename(staging, target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _move_into_place(folder: Path) -> None:
    committed = folder / _COMMITTED
    if not committed.exists():
        return
    if _inside(folder, METADATA).exists():
        old = json.loads((folder / METADATA).read_bytes())["checksums"]
        new = read_metadata(folder)["checksums"]
        for name in MODEL_FILES:
            if name in old and name not in new:
                (folder / name).unlink(missing_ok=True)
    # The old metadata goes last, since it lists the files to drop should this be interrupted.
    for name in FILES:
        if (committed / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(committed / name, folder / name)
    shutil.rmtree(committed)


def _current(folder: Path, name: str) -> Path:
    committed = _inside(folder, f"{_COMMITTED}/{name}")
    return committed if committed.exists() else _inside(folder, name)


def _inside(folder: Path, name: str) -> Path:
    """Returns the path of a file, unless a link on the way to it leads out of the preset."""
    root, target = (Path(os.path.realpath(path)) for path in (folder, folder / name))
    if not (target.is_relative_to(root) or _is_hub_blob(root, target)):
        raise ValueError(
            f"{folder / name} is a link that leads out of the preset. If you trust it, put a copy "
            "of the file in its place."
        )
    return folder / name


def _is_hub_blob(snapshot: Path, target: Path) -> bool:
    """The Hub's cache links a snapshot's files to its repository's blobs, or to shared ones."""
    repository = snapshot.parent.parent
    return (
        snapshot.parent.name == "snapshots"
        and repository.name.startswith("models--")
        and any(target.is_relative_to(home / "blobs") for home in (repository, repository.parent))
        and _BLOB.fullmatch(target.name) is not None
    )


def _is_intact(path: Path, expected: str | None) -> bool:
    try:
        return checksum(path.name, path.read_bytes()) == expected
    except (ValueError, RecursionError):
        return False
