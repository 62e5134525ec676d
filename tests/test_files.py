import errno
import os
import resource
from pathlib import Path

import pytest

from keras_intraspeech.files import check_output, locked, replacing, reserving


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_ours(path):
    return path.is_dir() or path.read_text() == "ours"


def test_only_an_own_result_or_an_empty_place_may_be_replaced():
    path = Path("a")
    check_output(path, is_ours, False)
    for content in ("", "ours"):
        path.write_text(content)
        check_output(path, is_ours, False)
    path.write_text("theirs")
    with pytest.raises(ValueError, match="Will not replace a, .*--overwrite"):
        check_output(path, is_ours, False)
    check_output(path, is_ours, True)


def test_an_input_is_never_an_own_result():
    Path("in").mkdir()
    Path("in/a").write_text("ours")
    os.link("in/a", "same")
    inputs = [None, Path("absent"), Path("in/a")]
    for name, cause in [("same", "is one of the inputs"), ("in", "holds the input in/a")]:
        with pytest.raises(ValueError, match=cause):
            check_output(Path(name), is_ours, False, inputs)
        check_output(Path(name), is_ours, True, inputs)


@pytest.fixture
def small_disk():
    """No file can grow past 5 MB."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_failed_write_names_the_file_and_keeps_the_old_one(small_disk):
    Path("a").write_text("old")
    with pytest.raises(OSError, match="^Cannot write a: File too large") as caught:
        with replacing(Path("a")) as partial:
            partial.write_bytes(bytes(6_000_000))
    assert caught.value.errno == errno.EFBIG
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a", "old")]


def test_too_little_room_is_found_before_the_work(small_disk):
    with pytest.raises(OSError, match="Cannot write new/a, which needs 6 MB"):
        with reserving(Path("new/a"), 5_500_000):
            pytest.fail("The work began.")
    with reserving(Path("new/a"), 4_000_000):
        assert list(Path().iterdir()) == []


def test_a_link_and_its_files_permissions_survive():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    with replacing(Path("link")) as partial:
        partial.write_text("new")
    assert Path("link").is_symlink() and Path("real").read_text() == "new"
    assert Path("real").stat().st_mode & 0o777 == 0o600


def test_two_runs_cannot_share_a_file():
    with locked(Path("a")), pytest.raises(ValueError, match="Another run"), locked(Path("./a")):
        pass
    with locked(Path("a")):
        assert list(Path().iterdir()) == []
