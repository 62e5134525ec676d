"""Downloading from the Hugging Face Hub."""

from collections.abc import Sequence
from pathlib import Path

HUB = "hf://"


def download(address: str, revision: str | None, patterns: Sequence[str] | None = None) -> Path:
    """Returns the cached folder of "hf://owner/repo", with the files that fit `patterns`."""
    import huggingface_hub

    repository = address.removeprefix(HUB)
    wanted = None if patterns is None else list(patterns)
    return Path(
        huggingface_hub.snapshot_download(repository, revision=revision, allow_patterns=wanted)
    )
