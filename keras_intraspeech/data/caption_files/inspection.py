"""A folder of captioned images, checked in full before anything is taught from it."""

import os
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from keras_intraspeech.data.caption_files.image_names import (
    AmbiguousNameError,
    ImageFolder,
    resolve_images,
)
from keras_intraspeech.data.caption_files.reading import read_captions, read_with
from keras_intraspeech.data.caption_files.records import (
    TEST_SPLITS,
    TRAINING_SPLITS,
    Caption,
    Chosen,
    Columns,
    splits_of,
    with_splits,
)
from keras_intraspeech.data.images import holds_images, read_image, refuse_archives

LONG_WORDS, LONG_CHARACTERS = 50, 400
"""A caption with more than either is over-long: training reads at most 64 tokens, and cuts it."""

Track = Callable[[Sequence[Path]], Iterable[Path]]


@dataclass(frozen=True)
class Finding:
    """Something wrong with an image or with one of its captions."""

    image: str
    problem: str


@dataclass(frozen=True)
class Extent:
    """The smallest, the middle and the largest of some counts."""

    min: int
    median: float
    max: int


@dataclass(frozen=True)
class Split:
    """The size of one split. `name` is None for the captions that have none."""

    name: str | None
    captions: int
    images: int


@dataclass
class FolderReport:
    """How a folder fits the captions.

    Attributes:
        images: Image files in the folder and its subfolders.
        uncaptioned: Those of them that have no caption, or only empty ones.
        missing: Names that fit no file in the folder.
        ambiguous: Names that fit several.
        unreadable: Files that `read_image` refuses, captioned or not.
    """

    path: str
    images: int = 0
    uncaptioned: int = 0
    missing: list[Finding] = field(default_factory=list)
    ambiguous: list[Finding] = field(default_factory=list)
    unreadable: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Inspection:
    """What `inspect_captions` found. `dataclasses.asdict` makes it JSON.

    Attributes:
        captions: All of them. Empty ones count here and in `splits`, but not in the extents.
        images: Those that the captions name. Two names of one file count once.
        words, characters: In a caption; None if all are empty.
        columns: Those that were read. Rows with different keys give several choices.
        same_caption: The one caption of all the images, if several have that and no other.
        folder: None if no images were checked.
    """

    captions: int
    images: int
    splits: list[Split]
    captions_per_image: Extent | None
    words: Extent | None
    characters: Extent | None
    empty: list[Finding]
    over_long: list[Finding]
    in_two_splits: list[Finding]
    columns: list[Chosen]
    same_caption: str | None
    folder: FolderReport | None


def inspect_captions(
    path: str | os.PathLike[str],
    images: str | os.PathLike[str] | None = None,
    image_column: str | None = None,
    text_column: str | None = None,
    track: Track = iter,
) -> Inspection:
    """Counts a file's captions and lists their faults. It raises only if it cannot read them.

    Args:
        path: A caption file, or a folder with captions.
        images: A folder, every image of which is opened. By default it is `path`, if that is a
            folder with images.
        image_column, text_column: The columns to read, where they have no usual names.
        track: Wraps the files as they are opened, as a progress bar does.
    """
    if images is not None and not os.path.isdir(images):
        raise ValueError(f"There is no folder at {images}.")
    captions = read_with(Path(path), columns := Columns(image_column, text_column))
    if images is None and holds_images(path):
        images = path
    folder, files = (None, {}) if images is None else _check_folder(Path(images), captions, track)
    if images is not None:
        inner = {name: file.relative_to(images).as_posix() for name, file in files.items()}
        splits = splits_of(inner.values())
        captions = with_splits(captions, {name: splits[inner[name]] for name in inner})
    by_image: dict[Path | str, list[Caption]] = defaultdict(list)
    by_split: dict[str | None, list[Path | str]] = defaultdict(list)
    for caption in captions:
        image = files.get(caption.image, caption.image)
        by_image[image].append(caption)
        by_split[caption.split].append(image)
    texts = [caption.text for caption in captions if caption.text]
    counts = [sum(bool(caption.text) for caption in own) for own in by_image.values()]
    all_same = len({text.casefold() for text in texts}) == 1 and sum(map(bool, counts)) > 1
    return Inspection(
        captions=len(captions),
        images=len(by_image),
        splits=[Split(name, len(own), len(set(own))) for name, own in by_split.items()],
        captions_per_image=_extent(counts),
        words=_extent([len(text.split()) for text in texts]),
        characters=_extent([len(text) for text in texts]),
        empty=[Finding(c.image, "The caption is empty.") for c in captions if not c.text],
        over_long=list(filter(None, map(_over_long, captions))),
        in_two_splits=list(filter(None, map(_in_two_splits, by_image.values()))),
        columns=list(columns.chosen),
        same_caption=texts[0] if all_same else None,
        folder=folder,
    )


def _extent(counts: list[int]) -> Extent | None:
    return Extent(min(counts), statistics.median(counts), max(counts)) if counts else None


def _over_long(caption: Caption) -> Finding | None:
    words, characters = len(caption.text.split()), len(caption.text)
    if words <= LONG_WORDS and characters <= LONG_CHARACTERS:
        return None
    return Finding(caption.image, f"Words: {words:,}. Characters: {characters:,}.")


def _in_two_splits(captions: list[Caption]) -> Finding | None:
    splits = sorted({caption.split for caption in captions if caption.split})
    if len(splits) < 2:
        return None
    return Finding(captions[0].image, f"It is in {' and '.join(splits)}.")


def _check_folder(
    path: Path, captions: list[Caption], track: Track
) -> tuple[FolderReport, dict[str, Path]]:
    """Also returns the file of each name that has one."""
    report, files = FolderReport(str(path)), {}
    if not (folder := ImageFolder(path) if holds_images(path) else None):
        refuse_archives(path.iterdir())
    for name in dict.fromkeys(caption.image for caption in captions):
        try:
            if folder and (file := folder.find(name)):
                files[name] = file
            else:
                report.missing.append(Finding(name, "No file has this name."))
        except AmbiguousNameError as error:
            report.ambiguous.append(Finding(name, str(error)))
        except ValueError as error:
            report.missing.append(Finding(name, str(error)))
    present = set(folder.images if folder else ())
    report.images = len(present)
    report.uncaptioned = len(present - {files.get(c.image) for c in captions if c.text})
    # A caption may name a file that is not listed as an image, such as a.dng.
    for file in track(sorted(present.union(files.values()))):
        try:
            read_image(file)
        except (OSError, ValueError) as error:
            report.unreadable.append(Finding(file.relative_to(path).as_posix(), str(error)))
    return report, files


class Lesson(NamedTuple):
    """Captions, and the image of each. An image with several captions is listed for each."""

    images: list[Path]
    captions: list[str]


def read_lesson(
    folder: str | os.PathLike[str], image_column: str | None = None, text_column: str | None = None
) -> Lesson:
    """Returns a lesson's captions and their images, every one of which can be read.

    Empty captions are left out. So is a test split, if there is also a training split.

    Args:
        folder: Images and their captions, in any layout that `read_captions` takes. Or a caption
            file, with the images in its folder.
        image_column, text_column: The columns to read, where they have no usual names.

    Raises:
        ValueError: If the folder is missing or empty or has no captions, or if an image is missing
            or unreadable.
    """
    if not os.path.exists(folder):
        raise ValueError(f"There is no folder at {folder}.")
    path = Path(folder)
    captions = [c for c in read_captions(path, image_column, text_column) if c.text]
    if any(caption.split in TRAINING_SPLITS for caption in captions):
        captions = [caption for caption in captions if caption.split not in TEST_SPLITS]
    if not captions:
        raise ValueError(f"Every caption in {folder} is empty.")
    images = resolve_images(captions, path if path.is_dir() else path.parent)
    for image in dict.fromkeys(images):
        try:
            read_image(image)
        except FileNotFoundError as error:  # A link that leads nowhere.
            raise ValueError(str(error)) from error
    return Lesson(images, [caption.text for caption in captions])
