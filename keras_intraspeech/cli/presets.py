"""`intraspeech presets`, `publish` and `export`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from keras_intraspeech.cli.loading import load_model
from keras_intraspeech.cli.options import Json, Overwrite, Sampler, argument, option
from keras_intraspeech.cli.output import print_json, print_result, print_table, say, stage, tell
from keras_intraspeech.presets import list_presets
from keras_intraspeech.presets.hub import HUB
from keras_intraspeech.presets.zoo import builtin_folders, preset_folder


def presets(as_json: Json = False) -> None:
    """List the models that come with the package."""
    zoo = list_presets()
    if as_json:
        print_json(zoo)
        return
    print_table(
        ["Preset", "Class", "Parameters", "Weights"],
        (
            [p["name"], p["class"], f"{p['parameters']:>10,}", "yes" if p["has_weights"] else "no"]
            for p in zoo
        ),
    )


def publish(
    owner: Annotated[str, argument("OWNER", "Your user or organisation on the Hub.")],
    presets: Annotated[
        list[str] | None, argument("[PRESET]...", "Names or folders; by default the whole zoo.")
    ] = None,
    private: Annotated[
        bool, typer.Option("--private", help="Refuse a repository that is public already.")
    ] = False,
    public: Annotated[
        bool,
        typer.Option("--public", help="Make new repositories public; by default they are not."),
    ] = False,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and list them, and contact no host.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Upload presets to the Hugging Face Hub, each to OWNER/its name."""
    from keras_intraspeech.presets.publishing import hub_files, upload

    if private and public:
        raise ValueError("Choose --private or --public, not both.")
    folders = _destinations(owner, presets or list(builtin_folders()))
    # One bad preset is found before any is uploaded.
    plans = {repository: hub_files(folder, repository) for repository, folder in folders.items()}
    is_private = False if public else private or None
    report: list[dict[str, Any]] = []
    for repository, files in plans.items():
        commit = None
        if not dry_run:
            tell(f"Uploading {HUB}{repository}...")
            commit = upload(files, repository, is_private, None, overwrite)
        size = sum(map(len, files.values()))
        report.append(
            dict(address=HUB + repository, commit=commit, files=sorted(files), bytes=size)
        )
    if as_json:
        print_json(report)
        return
    rows = (
        [r["address"], len(r["files"]), f"{r['bytes']:>11,}", r["commit"] or "-"] for r in report
    )
    print_table(["Address", "Files", "Bytes", "Commit"], rows)
    if dry_run:
        say("Nothing was uploaded.")


def _destinations(owner: str, presets: list[str]) -> dict[str, Path]:
    from keras_intraspeech.presets.publishing import repository_of

    if not owner or "/" in owner:
        raise ValueError(
            f"OWNER is a user or an organisation, not {owner!r}. Each repository is named after "
            "its preset's folder."
        )
    folders: dict[str, Path] = {}
    for preset in presets:
        if preset.startswith(HUB):
            raise ValueError(f"{preset} is on the Hub already. Give a built-in name or a folder.")
        folder = preset_folder(preset)
        repository = repository_of(f"{owner}/{Path(os.path.abspath(folder)).name}")
        if not folders.setdefault(repository, folder).samefile(folder):
            raise ValueError(
                f"{folders[repository]} and {folder} would both be {HUB}{repository}. Rename one."
            )
    return folders


def export(
    preset: Annotated[str, argument("PRESET", "A name, a folder or hf://owner/repo.")],
    out: Annotated[Path, option("DIR", "A new folder, or an export to replace.")],
    sampler: Sampler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a captioner as a TensorFlow SavedModel, which captions without this package."""
    captioner = load_model(preset, "Captioner", sampler)
    with stage("Exporting"):
        captioner.export(out, overwrite=overwrite)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    print_result(
        as_json,
        {"saved_model": str(out), "bytes": size},
        f"Wrote {out} ({size / 1e6:.1f} MB). To caption uint8 images [N, H, W, 3]:",
        f"  tf.saved_model.load({str(out)!r}).serve(images)",
    )
