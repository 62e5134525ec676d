"""From a preset's folder to a repository on the Hub. Nothing here loads Keras."""

import json
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from keras_intraspeech.presets import folders
from keras_intraspeech.presets.cards import hub_card, model_card, without_local_paths
from keras_intraspeech.presets.hub import HUB, download_preset, explained, split_address

_WEIGHTS = (".safetensors", ".h5", ".keras", ".bin", ".pt", ".pth", ".onnx", ".gguf", ".pb")


def repository_of(destination: str) -> str:
    """Returns the "owner/repo" to which "owner/repo" or "hf://owner/repo" refers."""
    repository, revision = split_address(HUB + str(destination).removeprefix(HUB))
    if revision is not None:
        raise ValueError(f"An upload goes to the main branch, so leave out @{revision}.")
    return repository


def hub_files(folder: Path, repository: str) -> dict[str, bytes]:
    """Returns a preset's own files, checked, with its card addressed to `repository`."""
    metadata = folders.read_metadata(folder)
    needed = {folders.CONFIG, folders.TASK, *metadata["checksums"]} - {folders.CARD}
    files = {name: folders.checked_file(folder, name, metadata).read_bytes() for name in needed}
    address, class_name = HUB + repository, metadata["class"]
    description = without_local_paths(str(metadata.get("description", "")))
    has_weights, tower = metadata["has_weights"], folders.declared_tower(files)
    try:
        card = folders.read_card(folder, errors="strict")
    except UnicodeDecodeError as error:
        raise ValueError(f"{folder / folders.CARD} is not UTF-8. Save it as UTF-8.") from error
    card = card or model_card(address, class_name, description, has_weights=has_weights)
    try:
        files[folders.CARD] = hub_card(card, address, class_name, has_weights, tower).encode()
    except ValueError as error:
        raise ValueError(f"{folder}: {error}") from error
    return folders.with_metadata(files, metadata | {"description": description})


def upload(
    files: Mapping[str, bytes],
    repository: str,
    private: bool | None = None,
    token: str | None = None,
    overwrite: bool = False,
) -> str:
    """Makes `files` a repository's preset, in one commit, and returns that commit's hash.

    Args:
        files: What `hub_files` returns.
        repository: "owner/repo". It is created if need be.
        private: A new repository is private unless this is False. True refuses one that is public
            already, and so does None if the preset holds frames.
        token: By default `HF_TOKEN`, or the one that `hf auth login` stored.
        overwrite: Replace even files that are not an earlier upload of this kind of model.
    """
    api, address = HfApi(token=token), HUB + repository
    with explained(repository, "main", "write to"):
        api.create_repo(repository, private=private is None or private, exist_ok=True)
        info = api.model_info(repository)
        if not info.private and (private or (private is None and folders.KEEPSAKES in files)):
            frames = " The preset holds frames of its lessons; to show them, pass --public or "
            raise ValueError(
                f"{address} exists and is public, so nothing was uploaded. Make it private in its "
                "settings on the Hub, or choose another name."
                + ("" if private else f"{frames}private=False.")
            )
        present = api.list_repo_files(repository, revision=info.sha)
        if not overwrite and (theirs := _at_stake(files, present, address, info.sha, token)):
            raise ValueError(
                f"{address} holds {theirs}, so nothing was uploaded. Choose another name, or "
                "replace what is there with --overwrite or overwrite=True."
            )
        stale = [name for name in folders.MODEL_FILES if name in present and name not in files]
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationDelete(name) for name in stale),
            *(CommitOperationAdd(name, content) for name, content in sorted(files.items())),
        ]
        message = f"Upload a {json.loads(files[folders.METADATA])['class']} preset"
        # With a parent, the Hub refuses the commit if the files have changed since the check.
        return api.create_commit(
            repository, operations, commit_message=message, parent_commit=info.sha
        ).oid


def _at_stake(
    files: Mapping[str, bytes],
    present: list[str],
    address: str,
    commit: str | None,
    token: str | None,
) -> str | None:
    """Names what an upload would replace, unless that is just an earlier version of the preset.

    An earlier version is not lost: it stays at its own commit, where it still loads.
    """
    if not (taken := [n for n in present if n in folders.FILES or n.endswith(_WEIGHTS)]):
        return None
    try:
        folder = download_preset(address, commit, token)
    except ValueError:
        return f"another kind of model, or someone's own files ({', '.join(taken[:3])})"
    old, new = folders.read_metadata(folder), json.loads(files[folders.METADATA])
    if old["class"] != new["class"] or old["has_weights"] > new["has_weights"]:
        return f"{'a trained' if old['has_weights'] else 'an untrained'} {old['class']}"
    unlisted = (n for n in folders.MODEL_FILES if n in present and n not in old["checksums"])
    altered = (
        n for n in folders.altered_files(folder) if (folder / n).read_bytes() != files.get(n)
    )
    name = next(chain(unlisted, altered), None)
    return name and f"a {name} that was added or edited there"
