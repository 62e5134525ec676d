"""`intraspeech evaluate --captions`: a captioner on a user's own test set."""

from collections import defaultdict
from pathlib import Path

from keras_intraspeech.cli.caption import Faults
from keras_intraspeech.cli.loading import load_captioner
from keras_intraspeech.cli.output import Stages, printable, tell
from keras_intraspeech.cli.score import report_metrics


def evaluate_on_captions(
    preset: str,
    captions: Path,
    images: Path | None,
    split: str | None,
    image_column: str | None,
    text_column: str | None,
    sampler: str | None,
    seed: int,
    as_json: bool,
) -> None:
    """Prints the caption metrics of one split. `images` is by default the captions' folder."""
    from keras_intraspeech.data import read_captions, resolve_images
    from keras_intraspeech.evaluation.pairing import held_out_split, references_in
    from keras_intraspeech.recipes.captioning import caption_files

    records = read_captions(captions, image_column, text_column)
    split = held_out_split(records, captions) if split is None else split
    records = references_in(records, split, captions)
    if split is not None:
        split = records[0].split
        tell(printable(f"Scoring the split {split!r} of {captions}."))
    folder = images or (captions if captions.is_dir() else captions.parent)
    references = defaultdict(list)
    for file, record in zip(resolve_images(records, folder), records, strict=True):
        references[str(folder.resolve() / file.relative_to(folder))].append(record.text)
    captioner, faults = load_captioner(preset), Faults(len(references))
    captioner.compile(sampler=sampler)
    with Stages() as stages:
        rows = caption_files(captioner, sorted(references), on_unreadable=faults.add, seed=seed)
        said = {row["image"]: row["caption"] for row in faults.counted(rows, stages)}
    details = {"preset": preset, "split": split, "unreadable": len(faults.messages)}
    report_metrics(list(said.values()), [references[image] for image in said], details, as_json)
    faults.report("Scored")
