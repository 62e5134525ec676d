"""Checks what captions name against what is in view."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.evaluation.intervals import Share

IN_VIEW = 2
"""Pixels: more than one, as in the paper."""

CLEARLY_IN_VIEW = 0.01
"""The share of the frame."""


def mentions(
    caption: str, kinds: Collection[str], colors: Collection[str]
) -> list[tuple[str | None, str]]:
    """Returns each kind that a caption names, with the colour just before it or None."""
    words = re.findall(r"\w+", caption.lower())
    return [
        (before if before in colors else None, word)
        for before, word in zip(["", *words], words, strict=False)
        if word in kinds
    ]


def naming_scores(
    captions: Sequence[str],
    truths: Sequence[Sequence[Mapping[str, Any]]],
    kinds: Collection[str],
    colors: Collection[str],
    frame_pixels: int,
    words: Iterable[str] = (),
) -> dict[str, Share]:
    """Scores one caption for each frame.

    Args:
        captions: What was said.
        truths: Each frame's objects, with `kind`, `color` and `pixels`.
        kinds: The kinds that count: toys, not furniture.
        colors: The colour words.
        frame_pixels: Height times width.
        words: Kinds whose own recall and precision are wanted.

    Returns:
        `object_precision` and `pair_precision`: the named kinds, and colour-kind pairs, that are
        in view. `pair_coverage`: frames that show a toy clearly and for which a pair is named.
        For each of `words`, `WORD_precision`, `WORD_recall` (frames that show it clearly) and
        `WORD_recall_any` (frames in which it is in view at all).
    """
    if len(captions) != len(truths):
        raise ValueError(f"There are {len(truths)} frames but {len(captions)} captions.")
    words = list(dict.fromkeys(words))
    for word in words:
        if word not in kinds:
            raise unknown_name("kind", word, kinds)
    outcomes: dict[str, list[bool]] = {
        name: []
        for name in ("object_precision", "pair_precision", "pair_coverage")
        + tuple(f"{w}_{figure}" for w in words for figure in ("precision", "recall", "recall_any"))
    }
    for caption, objects in zip(captions, truths, strict=True):
        toys = [toy for toy in objects if toy["kind"] in kinds and toy["pixels"] >= IN_VIEW]
        pairs = {(toy["color"], toy["kind"]) for toy in toys}
        shown = {toy["kind"] for toy in toys}
        clear = {toy["kind"] for toy in toys if toy["pixels"] >= CLEARLY_IN_VIEW * frame_pixels}
        named = mentions(caption, kinds, colors)
        outcomes["object_precision"] += [kind in shown for _, kind in named]
        outcomes["pair_precision"] += [pair in pairs for pair in named if pair[0]]
        if clear:
            outcomes["pair_coverage"].append(any(color for color, _ in named))
        for word in words:
            said = any(kind == word for _, kind in named)
            if said:
                outcomes[f"{word}_precision"].append(word in shown)
            if word in clear:
                outcomes[f"{word}_recall"].append(said)
            if word in shown:
                outcomes[f"{word}_recall_any"].append(said)
    return {name: Share(sum(hits), len(hits)) for name, hits in outcomes.items()}
