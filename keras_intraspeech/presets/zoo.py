"""From a preset's name, path or Hub address to its folder. Nothing here loads Keras."""

import os
from importlib import resources
from pathlib import Path
from typing import Any

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.presets.folders import METADATA, read_metadata
from keras_intraspeech.presets.hub import HUB, download_preset


def builtin_folders() -> dict[str, Path]:
    """Returns the folder of each preset that ships with the package, by name."""
    root = Path(str(resources.files("keras_intraspeech_weights")))
    return {path.parent.name: path.parent for path in sorted(root.glob(f"[!.]*/{METADATA}"))}


def list_presets() -> list[dict[str, Any]]:
    """Returns `{"name", "class", "parameters", "has_weights"}` for each built-in preset."""
    found = {name: read_metadata(folder) for name, folder in builtin_folders().items()}
    return [
        {
            "name": name,
            "class": metadata["class"],
            "parameters": metadata["parameter_count"],
            "has_weights": metadata["has_weights"],
        }
        for name, metadata in found.items()
    ]


def preset_folder(
    preset: str | os.PathLike[str], revision: str | None = None, token: str | None = None
) -> Path:
    """Returns a preset's folder, after downloading it if it is on the Hub.

    Args:
        preset: A built-in name, a folder, or "hf://owner/repo[@revision]". A built-in name wins
            over a folder of that name; write "./name" or pass a `Path` for the folder.
        revision: A branch, tag or commit on the Hub.
        token: For a private preset. By default `HF_TOKEN`, or what `hf auth login` stored.
    """
    if not isinstance(preset, str | os.PathLike) or preset == "":
        raise ValueError(f"A preset is a name, a folder or 'hf://owner/repo', not {preset!r}.")
    if isinstance(preset, str) and preset.startswith(HUB):
        return download_preset(preset, revision, token)
    if revision is not None:
        raise ValueError(f"revision= applies only to {HUB} presets, not to {preset}.")
    builtin = builtin_folders()
    if isinstance(preset, str) and preset in builtin:
        return builtin[preset]
    folder = Path(preset).expanduser()
    if folder.is_dir():
        return folder
    if folder.exists():
        raise ValueError(f"{folder} is a file, but a preset is a folder.")
    if isinstance(preset, str) and preset == folder.name:
        raise unknown_name("preset", preset, builtin)
    raise FileNotFoundError(f"There is no preset folder at {folder}.")


def preset_metadata(
    preset: str | os.PathLike[str], revision: str | None = None, token: str | None = None
) -> dict[str, Any]:
    """Returns a preset's `class`, `parameter_count`, `has_weights` and `description`, and more."""
    return read_metadata(preset_folder(preset, revision, token))
