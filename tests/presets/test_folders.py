import itertools
import os
import shutil
import subprocess
import sys

import pytest

from keras_intraspeech.presets import folders

METADATA = {"class": "Tiny", "parameter_count": 1, "has_weights": True}
OLD = {folders.CONFIG: b"[1]", folders.WEIGHTS: b"old", folders.VOCABULARY: b"old words"}
NEW = {folders.CONFIG: b"[2]", folders.WEIGHTS: b"new", folders.TASK: b"{}"}

# Exits, with no clean-up, just before the Nth change to the disk.
KILLED_SAVE = f"""
import itertools, os, pathlib, sys
from keras_intraspeech.presets import folders
changes = itertools.count()
def hook(event, args):
    if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir"):
        if (event != "open" or args[1] == "w") and next(changes) == int(sys.argv[2]):
            os._exit(9)
sys.addaudithook(hook)
folders.write_preset(pathlib.Path(sys.argv[1]), {NEW}, {METADATA})
"""


def read(folder):
    metadata = folders.read_metadata(folder)
    return {
        name: folders.checked_file(folder, name, metadata).read_bytes()
        for name in metadata["checksums"]
    }


def files(folder):
    return {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    "start", ["preset", *(pytest.param(s, marks=pytest.mark.slow) for s in ("empty", "absent"))]
)
def test_a_kill_at_any_moment_leaves_the_old_or_the_new(tmp_path, start):
    folder, seen = tmp_path / "preset", []
    mine = {"notes.txt", "assets/mine.txt"} if start == "preset" else set()
    for moment in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        if start == "preset":
            folders.write_preset(folder, OLD, METADATA)
        elif start == "empty":
            folder.mkdir()
        for name in mine:
            (folder / name).write_text("mine")
        status = subprocess.call([sys.executable, "-c", KILLED_SAVE, folder, str(moment)])
        assert status in (0, 9)
        seen.append(read(folder) if folders.is_preset(folder) else None)
        if start == "absent":
            assert folder.exists() == (seen[-1] == NEW)

        folders.write_preset(folder, NEW, METADATA)
        assert read(folder) == NEW
        assert files(folder) == {*NEW, folders.METADATA, *mine}
        if status == 0:
            break
    before = OLD if start == "preset" else None
    assert [state for state, _ in itertools.groupby(seen)] == [before, NEW]


def test_a_full_disk_leaves_the_old_preset(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    folders.write_preset(tmp_path, OLD, METADATA)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"{tmp_path.name}: No space"):
        folders.write_preset(tmp_path, NEW, METADATA)
    assert read(tmp_path) == OLD
    assert files(tmp_path) == {*OLD, folders.METADATA}


@pytest.mark.parametrize("name", ["thesis.txt", "config.json", "metadata.json", ".hidden"])
def test_a_folder_that_is_not_a_preset_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text('{"format_version": 1}')
    with pytest.raises(ValueError, match="not a preset"):
        folders.write_preset(tmp_path, NEW, METADATA)
    for place in (tmp_path / name, tmp_path / name / "inside"):
        with pytest.raises(ValueError, match="not a folder"):
            folders.write_preset(place, NEW, METADATA)
    assert files(tmp_path) == {name}
    assert (tmp_path / name).read_text() == '{"format_version": 1}'
