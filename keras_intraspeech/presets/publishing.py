"""From a preset's folder to a repository on the Hub. Nothing here loads Keras."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors

from keras_intraspeech.presets import folders
from keras_intraspeech.presets.cards import hub_card, model_card, without_local_paths
from keras_intraspeech.presets.hub import HUB, explained, split_address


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
        card = folders.read_card(folder).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{folder / folders.CARD} is not UTF-8. Save it as UTF-8.") from error
    card = card or model_card(address, class_name, description, has_weights=has_weights)
    try:
        files[folders.CARD] = hub_card(card, address, class_name, has_weights, tower).encode()
    except ValueError as error:
        raise ValueError(f"{folder}: {error}") from error
    return folders.with_metadata(files, metadata | {"description": description})


def upload(
    files: Mapping[str, bytes], repository: str, private: bool = False, token: str | None = None
) -> str:
    """Makes `files` a repository's preset, in one commit, and returns that commit's hash.

    Args:
        files: What `hub_files` returns.
        repository: "owner/repo". It is created if need be.
        private: Create it as private, and refuse to upload if it exists and is public.
        token: By default `HF_TOKEN`, or the one that `hf auth login` stored.
    """
    api, address = HfApi(token=token), HUB + repository
    with explained(repository, "main", "write to"):
        api.create_repo(repository, private=private or None, exist_ok=True)
        if private and api.model_info(repository).private is False:
            raise ValueError(
                f"{address} exists and is public, so nothing was uploaded. Make it private in its "
                "settings on the Hub, or choose another name."
            )
        present: list[str] = []
        with suppress(errors.RevisionNotFoundError, errors.EntryNotFoundError):
            present = api.list_repo_files(repository)
        if folders.CONFIG in present and not {folders.METADATA, folders.TASK} <= set(present):
            raise ValueError(
                f"{address} holds another kind of model, so nothing was uploaded. Choose another "
                "name."
            )
        stale = [name for name in folders.MODEL_FILES if name in present and name not in files]
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationDelete(name) for name in stale),
            *(CommitOperationAdd(name, content) for name, content in sorted(files.items())),
        ]
        message = f"Upload a {json.loads(files[folders.METADATA])['class']} preset"
        return api.create_commit(repository, operations, commit_message=message).oid
