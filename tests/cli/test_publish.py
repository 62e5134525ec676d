import json
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import ModelCard

from keras_intraspeech.cli.loading import find_preset
from keras_intraspeech.presets import folders, list_presets, preset_folder
from tests.hub import READER, WRITER


@pytest.fixture(autouse=True)
def logged_in(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", WRITER)


@pytest.fixture
def mine(tmp_path):
    return shutil.copytree(preset_folder("prior_toyhouse"), tmp_path / "mine")


def test_the_whole_zoo_goes_up_without_keras(hub):
    command = [sys.executable, "-X", "importtime", "-m", "keras_intraspeech"]
    done = subprocess.run([*command, "publish", "me", "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-1000:]
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "huggingface_hub" in loaded and not loaded & {"keras", "tensorflow", "jax"}
    for row, preset in zip(json.loads(done.stdout), list_presets(), strict=True):
        name = f"me/{preset['name']}"
        repository, local = hub.repositories[name], preset_folder(preset["name"])
        assert (row["address"], row["commit"]) == (f"hf://{name}", repository.refs["main"])
        assert not repository.private
        for file in set(row["files"]) - {folders.CARD, folders.METADATA}:
            assert repository.files[file] == (local / file).read_bytes()
        card, before = (
            ModelCard(repository.files["README.md"].decode()),
            ModelCard.load(local / "README.md"),
        )
        assert f'.from_preset("hf://{name}"' in card.text
        assert card.text.replace("hf://me/", "") == before.text
        assert (card.data.pipeline_tag == "image-to-text") == (preset["class"] == "Captioner")
        assert card.data.license == before.data.license


def test_commands_take_a_revision_in_the_address(run, hub, mine):
    (row,) = run("publish", "me", mine, "--json").json
    hub.add("me/mine", {})
    folder, _ = find_preset(f"hf://me/mine@{row['commit']}", "LanguagePrior")
    assert folder.name == row["commit"]
    assert not folders.has_edited_card(folder)
    assert run("export", "hf://me/mine@v9", "--out", "x").refused("no branch, tag or commit 'v9'")


def test_a_run_and_local_paths_stay_at_home(run, hub, mine):
    (mine / "run").mkdir()
    for name in ("run/checkpoint.npz", "run/config.json", "notes.txt"):
        (mine / name).write_text(str(mine))
    with open(mine / "README.md", "a") as card:
        card.write(f"\nintraspeech train captioner --images {mine} --set 'tower={mine}/a b'\n")
    assert run("publish", "me", mine).status == 0
    files = hub.repositories["me/mine"].files
    assert set(files) == {*folders.FILES, ".gitattributes"} - {folders.KEEPSAKES}
    assert files["README.md"].endswith(b"--images PATH --set 'tower=PATH'\n")


def test_a_dry_run_contacts_nothing(run, hub, mine):
    rows = run("publish", "me", "prior_toyhouse", mine, "--dry-run", "--json").json
    assert [(row["address"], row["commit"]) for row in rows] == [
        ("hf://me/prior_toyhouse", None),
        ("hf://me/mine", None),
    ]
    assert "Nothing was uploaded" in run("publish", "me", mine, "--dry-run").out
    assert not hub.requests


def test_private_never_lands_in_public(run, hub, mine):
    assert run("publish", "me", mine, "--private").status == 0
    assert hub.repositories["me/mine"].private
    hub.add("you/mine", {})
    assert run("publish", "you", mine, "--private").refused("is public")
    assert hub.repositories["you/mine"].files == {}


def test_another_model_is_not_overwritten(run, hub, mine):
    hub.add("me/mine", {"config.json": b"{}"})
    assert run("publish", "me", mine).refused("another kind of model")
    assert hub.repositories["me/mine"].files == {"config.json": b"{}"}


def test_bad_input_is_refused_before_any_upload(run, hub, mine, tmp_path):
    twin = shutil.copytree(mine, tmp_path / "other" / "mine")
    assert run("publish", "me/repo", mine).refused("OWNER")
    assert run("publish", "m e", mine).refused("no address")
    assert run("publish", "me", mine, "prior_toyhose").refused("'prior_toyhouse'")
    assert run("publish", "me", "hf://you/yours").refused("on the Hub already")
    assert run("publish", "me", mine, twin).refused("would both be hf://me/mine")
    (twin / "README.md").write_text("---\ntags: [\n---\nText")
    assert run("publish", "me", "prior_toyhouse", twin).refused(twin, "front matter")
    (twin / "README.md").write_bytes("café".encode("cp1252"))
    assert run("publish", "me", twin).refused("README.md is not UTF-8")
    (mine / folders.WEIGHTS).write_bytes(b"cut")
    assert run("publish", "me", "prior_toyhouse", mine).refused(folders.WEIGHTS)
    assert not hub.requests


def test_failures_are_one_message_and_a_retry_succeeds(run, hub, mine, monkeypatch):
    hub.cut = folders.WEIGHTS
    assert run("publish", "me", mine).refused("failed or was cut")
    assert set(hub.repositories["me/mine"].files) == {".gitattributes"}
    hub.cut = None
    assert run("publish", "me", mine).status == 0
    monkeypatch.setenv("HF_TOKEN", READER)
    assert run("publish", "me", mine).refused("refused the token", "403")
    hub.unplug()
    assert run("publish", "me", mine).refused("Check the network")
    hub.offline()
    assert run("publish", "me", mine).refused("HF_HUB_OFFLINE")
