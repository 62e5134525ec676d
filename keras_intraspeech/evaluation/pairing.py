"""From caption files to each image's candidate and references."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from keras_intraspeech.checks import resolve
from keras_intraspeech.data.caption_files.image_names import folded, local_name
from keras_intraspeech.data.caption_files.reading import read_captions
from keras_intraspeech.data.caption_files.records import TEST_SPLITS, VALIDATION_SPLITS, Caption
from keras_intraspeech.data.images import is_image_name


class Pairs(NamedTuple):
    """What can be scored, and the names of the images that cannot.

    Attributes:
        missing: Those with references but no candidate.
        extra: Those with a candidate but no reference.
    """

    candidates: list[str]
    references: list[list[str]]
    missing: list[str]
    extra: list[str]


def held_out_split(captions: Sequence[Caption], source: Path) -> str | None:
    """Names the test split, or else the validation split. None says that there are no splits."""
    splits = {caption.split for caption in captions if caption.split and caption.text}
    chosen = next((name for name in TEST_SPLITS + VALIDATION_SPLITS if name in splits), None)
    if splits and chosen is None:
        raise ValueError(
            f"{source} has no test or validation split. "
            f"Choose one of {', '.join(sorted(splits)[:20])} with --split."
        )
    return chosen


def references_in(captions: Sequence[Caption], split: str | None, source: Path) -> list[Caption]:
    """Returns the captions that are not empty: those of one split, or with None all of them."""
    if split is not None:
        if not (splits := {caption.split for caption in captions if caption.split}):
            raise ValueError(f"{source} has no splits, so leave out --split.")
        split = resolve(split, splits, "split")
    if not (kept := [c for c in captions if c.text and split in (None, c.split)]):
        raise ValueError(f"Every caption in {source}{f' for {split!r}' * bool(split)} is empty.")
    return kept


def pair_files(
    references: Path,
    candidates: Path,
    split: str | None = None,
    image_column: str | None = None,
    text_column: str | None = None,
    candidate_column: str | None = None,
) -> Pairs:
    """Reads two caption files, and pairs their images by id or by name.

    Args:
        references, candidates: Whatever `read_captions` reads.
        split: Take only this split's references.
        image_column, text_column: The references' columns. The first may be the candidates' too.
        candidate_column: The candidates' column of captions.
    """
    by_id = None if image_column else _by_id(references, candidates, text_column, candidate_column)
    theirs, ours = by_id or (
        read_captions(references, image_column, text_column),
        _read_candidates(candidates, image_column, candidate_column),
    )
    texts, said = _by_image(references_in(theirs, split, references)), _by_image(ours)
    matched = _match(said, texts, candidates)
    if not matched:
        raise ValueError(
            f"No image in {candidates}, such as {next(iter(said))!r:.200}, is among those in "
            f"{references}, such as {next(iter(texts))!r:.200}."
        )
    chosen = []
    for name, names in matched.items():
        first, *others = dict.fromkeys(text for own in names for text in said[own])
        if others:
            raise ValueError(
                f"{candidates} has {len(others) + 1:,} different captions for {name!r}"
                f"{f' ({names[0]!r} and {names[1]!r} both fit it)' if names[1:] else ''}. "
                "Candidates need one for each image; only references may have several."
            )
        chosen.append(first)
    used = {own for names in matched.values() for own in names}
    missing = [name for name in texts if name not in matched]
    return Pairs(chosen, [texts[n] for n in matched], missing, [n for n in said if n not in used])


def _by_id(
    references: Path, candidates: Path, text_column: str | None, candidate_column: str | None
) -> tuple[list[Caption], list[Caption]] | None:
    """Reads both files with ids for names, if the candidates have ids that the references know."""
    try:
        ours = read_captions(candidates, "image_id", candidate_column)
    except ValueError:
        return None
    ids = {caption.image for caption in ours}
    # In a table, "id" is as likely to number the captions.
    keys = ("id", "cocoid", "imgid") if references.suffix.lower() == ".json" else ()
    for key in ("image_id", *keys):
        with suppress(ValueError):
            theirs = read_captions(references, key, text_column)
            return (theirs, ours) if any(caption.image in ids for caption in theirs) else None
    return None


def _read_candidates(path: Path, image_column: str | None, column: str | None) -> list[Caption]:
    if image_column is not None:
        with suppress(ValueError):
            return read_captions(path, image_column, column)
    try:
        return read_captions(path, None, column)
    except ValueError as error:
        advice = "--text-column (text_column=", "--candidate-column (candidate_column="
        raise ValueError(str(error).replace(*advice)) from error


def _by_image(captions: Iterable[Caption]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for caption in captions:
        texts[str(PurePosixPath(local_name(caption.image).replace("\\", "/")))].append(caption.text)
    return texts


class _Name(NamedTuple):
    """An image's name, and its folded parts, of which the last has no extension."""

    whole: str
    parts: tuple[str, ...]
    extension: str

    @classmethod
    def of(cls, name: str) -> "_Name":
        stem, extension = os.path.splitext(name) if is_image_name(name) else (name, "")
        return cls(name, tuple(folded(stem).split("/")), extension.lower())

    def endings(self) -> list[tuple[str, ...]]:
        return [self.parts[start:] for start in range(len(self.parts))]

    def fit(self, other: "_Name") -> tuple[int, bool, bool]:
        """Is higher the more two names that may be one image's have in common."""
        short, long = sorted([self.whole, other.whole], key=len)
        shared = len(set(self.endings()) & set(other.endings()))
        return shared, self.extension == other.extension, long.endswith(short)


def _match(ours: Iterable[str], theirs: Iterable[str], source: Path) -> dict[str, list[str]]:
    """Returns, for each of `theirs` that has any, those of `ours` that fit it best.

    Two names fit if one path is the other's ending. Their folders may also disagree, where neither
    file has another image of that name.
    """
    named, ending_in, rivals = defaultdict(list), defaultdict(list), defaultdict(list)
    for name in map(_Name.of, theirs):
        named[name.parts].append(name)
        for ending in name.endings():
            ending_in[ending].append(name)
    for name in map(_Name.of, ours):
        rivals[name.parts[-1:]].append(name)
    claims = defaultdict(list)
    for stem, names in rivals.items():
        for name in names:
            found = [other for ending in name.endings()[1:] for other in named.get(ending, [])]
            found += ending_in.get(name.parts, [])
            if len(names) == len(ending_in.get(stem, [])) == 1:
                found = ending_in[stem]
            found = [o for o in found if len({name.extension, o.extension} - {""}) < 2]
            best = _best(name, found)
            if len(best) > 1:
                raise ValueError(
                    f"{name.whole!r} in {source} fits both {best[0].whole!r} and "
                    f"{best[1].whole!r} in the references. Give its subfolder and extension."
                )
            for other in best:
                claims[other].append(name)
    return {name.whole: [own.whole for own in _best(name, claims[name])] for name in claims}


def _best(name: _Name, others: list[_Name]) -> list[_Name]:
    highest = max(map(name.fit, others), default=None)
    return [other for other in others if name.fit(other) == highest]
