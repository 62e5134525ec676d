import json
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from huggingface_hub import ModelCard

import keras_intraspeech as kis
from keras_intraspeech.cli.loading import find_preset
from keras_intraspeech.presets import folders, list_presets, preset_folder
from keras_intraspeech.presets import zoo as shipped
from tests.hub import READER, WRITER

on_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="an export needs TensorFlow"
)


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
        assert repository.private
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
    assert not folders.altered_files(folder)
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
    assert run("publish", "all", mine, "--public").status == 0
    assert not hub.repositories["all/mine"].private
    assert run("publish", "me", mine, "--public", "--private").refused("not both")
    hub.add("you/mine", {})
    assert run("publish", "you", mine, "--private").refused("is public")
    assert hub.repositories["you/mine"].files == {}


def test_another_model_is_not_overwritten(run, hub, mine):
    hub.add("me/mine", {"config.json": b"{}"})
    assert run("publish", "me", mine).refused("another kind of model")
    assert hub.repositories["me/mine"].files == {"config.json": b"{}"}
    assert run("publish", "me", mine, "--overwrite").status == 0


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


def test_each_preset_is_listed(run, zoo, monkeypatch):
    folders = {"whole[red]" + "x" * 90: zoo / "captioner", "bare": zoo / "weightless"}
    monkeypatch.setattr(shipped, "builtin_folders", lambda: folders)
    count = kis.Captioner.from_preset(zoo / "captioner").count_params()
    assert run("presets", "--json").json == [
        {"name": name, "class": "Captioner", "parameters": count, "has_weights": name != "bare"}
        for name in folders
    ]
    assert [line.split() for line in run("presets").out.splitlines()[2:]] == [
        [name, "Captioner", f"{count:,}", "no" if name == "bare" else "yes"] for name in folders
    ]


@on_tensorflow
def test_export_replaces_another_saved_model_only_when_told(run, zoo):
    import tensorflow as tf

    Path("out/variables").mkdir(parents=True)
    for name in ("saved_model.pb", "variables/stale"):
        Path("out", name).write_text("old")
    assert run("export", zoo / "captioner", "--out", "out").refused("--overwrite")
    assert Path("out/saved_model.pb").read_text() == "old"
    report = run("export", zoo / "captioner", "--out", "out", "--overwrite", "--json").json
    assert report["saved_model"] == "out" and report["bytes"] > 0
    assert [path.name for path in Path().iterdir()] == ["out"]
    assert not Path("out/variables/stale").exists()
    images = np.full((2, 9, 9, 3), 200, np.uint8)
    said = [text.decode() for text in tf.saved_model.load("out").serve(images).numpy()]
    assert said == kis.Captioner.from_preset(zoo / "captioner").generate(images)


@on_tensorflow
def test_a_refused_export_loses_nothing(run, zoo):
    Path("mine").mkdir()
    Path("mine/thesis.txt").write_text("mine")
    assert run("export", zoo / "prior", "--out", "out").refused("needs Captioner")
    assert run("export", zoo / "weightless", "--out", "out").refused("no weights")
    assert run("export", zoo / "captioner", "--out", "mine").refused("Choose a new folder")
    assert run("export", zoo / "captioner", "--out", "mine/thesis.txt").refused("not a folder")
    assert sorted(map(str, Path().rglob("*"))) == ["mine", "mine/thesis.txt"]
