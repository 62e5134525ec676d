"""Downloading, with the real client and no Keras."""

import errno
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from keras_intraspeech.presets import folders, preset_folder
from keras_intraspeech.presets.hub import download_tower
from tests.hub import READER

METADATA = {"class": "Tiny", "parameter_count": 1, "has_weights": True}
TOWER = {"config.json": b"{}", "model.safetensors": b"w" * 1000, "pytorch_model.bin": b"pickle"}


def preset(weights=b"w" * 1000):
    files = {folders.CONFIG: b"[1]", folders.WEIGHTS: weights, folders.CARD: b"Card"}
    return folders.with_metadata(files, METADATA)


def weights(address, revision=None, token=None):
    folder = preset_folder(address, revision, token)
    return folders.checked_file(folder, folders.WEIGHTS, folders.read_metadata(folder)).read_bytes()


def test_the_folder_is_named_after_the_commit_and_holds_what_was_asked(hub):
    commit = hub.add("lab/tower", TOWER)
    folder = download_tower("hf://lab/tower", None)
    assert folder.name == commit and folder.is_relative_to(hub.cache)
    assert {path.name for path in folder.iterdir()} == {"config.json", "model.safetensors"}


def test_only_a_presets_own_files_are_fetched(hub):
    extra = ["run/checkpoint.npz", "code.py", "other/config.json", folders.KEEPSAKES]
    hub.add("me/mine", preset() | dict.fromkeys(extra, b"extra"))
    preset_folder("hf://me/mine")
    assert hub.downloads() == set(preset())


@pytest.mark.parametrize("metadata", [{}, {folders.METADATA: b'{"keras_version": "3"}'}])
def test_another_kind_of_model_is_refused_before_its_weights_come(hub, metadata):
    hub.add("me/other", {folders.WEIGHTS: b"huge", folders.CONFIG: b"{}", **metadata})
    with pytest.raises(ValueError, match="^hf://me/other is not a preset"):
        preset_folder("hf://me/other")
    assert hub.downloads() == set(metadata)


def test_a_revision_is_pinned_in_either_way(hub):
    first = hub.add("me/mine", preset(b"first"))
    hub.repositories["me/mine"].refs |= {"v1.0": first, "refs/pr/1": first}
    assert weights("hf://me/mine") == b"first"
    hub.add("me/mine", preset(b"second"))
    assert weights("hf://me/mine") == weights("hf://me/mine/") == b"second"
    assert weights("hf://models/me/mine") == b"second"
    assert weights("hf://models/me/mine@v1.0") == b"first"
    for revision in (first, "v1.0", "refs/pr/1"):
        assert weights("hf://me/mine", revision) == weights(f"hf://me/mine@{revision}") == b"first"
    with pytest.raises(ValueError, match="names another"):
        preset_folder("hf://me/mine@v1.0", "main")


@pytest.mark.parametrize(
    "rest",
    ["", "mine", "me/", "/me/mine", "me/mine/sub", "../mine", "me/my model", "me/mine@"]
    + ["me/mine@../../x", "me/mine@/x", "datasets/me/mine", "me/mine@a b"],
)
def test_a_malformed_address_contacts_nothing(hub, rest):
    with pytest.raises(ValueError, match="no address on the Hub|no branch, tag or commit"):
        preset_folder(f"hf://{rest}")
    assert not hub.requests


@pytest.mark.parametrize("token", ["", READER])
@pytest.mark.parametrize("revision", [None, "a" * 40])
def test_a_missing_repository(hub, monkeypatch, token, revision):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(FileNotFoundError, match="no repository hf://me/absent.*private"):
        preset_folder("hf://me/absent", revision)


@pytest.mark.parametrize("revision", ["v9", "a" * 40])
def test_a_missing_revision(hub, revision):
    hub.add("me/mine", preset())
    with pytest.raises(ValueError, match=f"hf://me/mine has no .* '{revision}'"):
        preset_folder("hf://me/mine", revision)


def test_a_private_repository_needs_a_good_token(hub, monkeypatch):
    commit = hub.add("me/mine", preset(b"secret"), private=True)
    with pytest.raises(FileNotFoundError, match="HF_TOKEN"):
        preset_folder("hf://me/mine")
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    for revision in (None, commit):
        with pytest.raises(PermissionError, match="refused the token") as refusal:
            preset_folder("hf://me/mine", revision)
        assert "hf_expired" not in str(refusal.value)
    assert weights("hf://me/mine", token=READER) == b"secret"
    monkeypatch.delenv("HF_TOKEN")
    (hub.cache.parent / "token").write_text(READER)
    assert weights("hf://me/mine") == b"secret"


def test_a_gated_repository(hub):
    hub.add("lab/tower", TOWER, gated=True)
    with pytest.raises(PermissionError, match="gated. Accept its terms"):
        download_tower("hf://lab/tower", None)


def test_a_cut_download_is_one_error_and_a_retry_succeeds(hub, caplog):
    hub.add("me/mine", preset())
    hub.cut = folders.WEIGHTS
    with pytest.raises(ConnectionError, match="cut.*hf://me/mine.*try again"):
        preset_folder("hf://me/mine")
    assert not caplog.records
    hub.offline()
    with pytest.raises(FileNotFoundError, match="hf download me/mine .*model.weights.h5"):
        preset_folder("hf://me/mine")
    hub.offline(False)
    hub.cut = None
    assert weights("hf://me/mine") == b"w" * 1000


OUTAGES = {
    "offline": lambda hub: hub.offline(),
    "unplugged": lambda hub: hub.unplug(),
    "down": lambda hub: setattr(hub, "status", 503),
    "busy": lambda hub: setattr(hub, "status", 429),
}


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize("is_pinned", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("cached", ["nothing", "half", "half, unlisted", "all", "all, unlisted"])
def test_without_the_hub(hub, monkeypatch, outage, is_pinned, cached):
    commit = hub.add("lab/tower", TOWER)
    revision = commit if is_pinned else None
    if cached != "nothing":
        folder = download_tower("hf://lab/tower", revision)
    if "half" in cached:
        (folder / "model.safetensors").resolve().unlink()
    if "unlisted" in cached:
        # As in a cache that an older client filled.
        shutil.rmtree(hub.cache / "models--lab--tower" / "trees")
        monkeypatch.setattr("huggingface_hub._tree_cache._IN_MEMORY_TREE_CACHE", {})
    OUTAGES[outage](hub)
    if "all" in cached:
        assert download_tower("hf://lab/tower", revision).name == commit
        return
    if outage == "busy":
        with pytest.raises(OSError, match="hf://lab/tower.*(429|not in the cache)"):
            download_tower("hf://lab/tower", revision)
        return
    with pytest.raises(FileNotFoundError) as error:
        download_tower("hf://lab/tower", revision)
    assert ("HF_HUB_OFFLINE" if outage == "offline" else "cannot be reached") in str(error.value)
    assert f"hf download lab/tower --revision {revision or 'main'} --include " in str(error.value)
    assert all(f"--include {n} " in str(error.value) for n in ("config.json", "model.safetensors"))


@pytest.mark.parametrize("outage", OUTAGES)
def test_a_cached_preset_outlasts_the_hub(hub, outage):
    hub.add("me/mine", preset(b"kept"))
    preset_folder("hf://me/mine")
    OUTAGES[outage](hub)
    assert weights("hf://me/mine") == b"kept"


def test_damaged_weights_in_the_cache_are_fetched_again(hub):
    commit = hub.add("lab/tower", TOWER)
    path = download_tower("hf://lab/tower", commit) / "model.safetensors"
    path.write_bytes(bytes(1000))
    hub.offline()
    with pytest.raises(OSError, match="model.safetensors is damaged"):
        download_tower("hf://lab/tower", commit)
    hub.offline(False)
    download_tower("hf://lab/tower", commit)
    assert path.read_bytes() == TOWER["model.safetensors"]


def test_a_full_disk_names_the_cache(hub, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    hub.add("me/mine", preset())
    monkeypatch.setattr("huggingface_hub.file_download.http_get", full)
    with pytest.raises(OSError, match=re.escape(f"no room for hf://me/mine in {hub.cache}")):
        preset_folder("hf://me/mine")


@pytest.mark.parametrize("shard", ["../other.safetensors", "*.safetensors", "pytorch_model.bin", 1])
def test_an_index_names_only_weights_beside_it(hub, shard):
    index = json.dumps({"weight_map": {"a": shard}}).encode()
    hub.add("lab/tower", TOWER | {"model.safetensors.index.json": index})
    with pytest.raises(ValueError, match="index.json of hf://lab/tower is refused"):
        download_tower("hf://lab/tower", None)
    assert "pytorch_model.bin" not in hub.downloads()


def test_the_command_in_the_message_fills_the_cache(hub):
    hub.add("me/mine", preset(b"fetched"))
    hub.offline()
    with pytest.raises(FileNotFoundError) as error:
        preset_folder("hf://me/mine")
    program, *arguments = shlex.split(re.search("hf download.*", str(error.value))[0])
    hub.offline(False)
    subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)
    hub.offline()
    assert weights("hf://me/mine") == b"fetched"


def test_a_cached_commit_needs_no_request(hub):
    commit = hub.add("me/mine", preset(b"kept"))
    preset_folder("hf://me/mine")
    hub.requests.clear()
    assert (weights("hf://me/mine", commit), hub.requests) == (b"kept", [])


def test_what_is_cached_loads_in_silence(hub, monkeypatch):
    hub.add("me/mine", preset())
    monkeypatch.setenv("TQDM_POSITION", "-1")  # The client then draws bars as in a terminal.
    code = "import keras_intraspeech as kis; kis.presets.preset_folder('hf://me/mine')"
    first, second = (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True) for _ in "12"
    )
    assert b"Fetching" in first.stderr
    assert second.stderr == b""
