"""The layout of one picture in a film of an agent."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Color = tuple[int, int, int]
Box = tuple[int, int, int, int]

SIZE = (856, 468)
VIEW_SIZE = (448, 336)
MAP_SIZE = 144

PAPER, CARD = (20, 24, 32), (40, 48, 64)
TEXT, QUIET = (244, 244, 244), (156, 168, 188)
_NAMED = ((255, 204, 72), (72, 224, 255))
"""The first and the second thing named, in the text and on the view."""
WON, LOST = (24, 128, 72), (176, 48, 48)

_LEFT, _COLUMN, _RIGHT = 20, 488, 836
_TOP, _BOTTOM = 92, 428
_FAINTEST_MATCH = 0.04


class Shot(NamedTuple):
    """One step of an episode.

    Attributes:
        view, frame, plan: The large view, the frame that the agent is given, and the map.
        thought: Its inner speech.
        deed: What it does, or how the episode ended.
        success: None until the episode has ended.
        match_map: `[2, rows, columns]`, from 0 to 1, if the agent has one.
    """

    view: np.ndarray
    frame: np.ndarray
    plan: np.ndarray
    thought: str
    deed: str
    success: bool | None = None
    match_map: np.ndarray | None = None


def draw_still(shot: Shot, instruction: str, names: Sequence[str], note: str) -> Image.Image:
    """Lays out a shot under its instruction, with `names` picked out and a `note` at the foot."""
    still = Image.new("RGB", SIZE, PAPER)
    draw = ImageDraw.Draw(still)
    _label(draw, _LEFT, 16, "INSTRUCTION")
    _write(draw, (_LEFT, 36, _RIGHT, 80), instruction, 34, names)
    view = Image.fromarray(shot.view)
    if shot.match_map is not None:
        _mark_matches(view, shot.match_map)
    still.paste(view, (_LEFT, _TOP))

    height, width = shot.frame.shape[:2]
    seen = Image.fromarray(shot.frame).resize((192, MAP_SIZE), Image.Resampling.NEAREST)
    still.paste(seen, (_COLUMN, _TOP))
    still.paste(Image.fromarray(shot.plan), (_RIGHT - MAP_SIZE, _TOP))
    _label(draw, _COLUMN, _TOP + MAP_SIZE + 6, f"All that it sees: {width} x {height}")
    _label(draw, _RIGHT - MAP_SIZE, _TOP + MAP_SIZE + 6, "From above")

    draw.rounded_rectangle((_COLUMN, 270, _RIGHT - 1, 375), 10, CARD)
    _label(draw, _COLUMN + 14, 279, "INNER SPEECH")
    _write(draw, (_COLUMN + 14, 302, _RIGHT - 14, 370), shot.thought, 23, names)

    fill, verdict = {None: (CARD, ""), True: (WON, "Success: "), False: (LOST, "Failed: ")}[
        shot.success
    ]
    draw.rounded_rectangle((_COLUMN, 386, _RIGHT - 1, _BOTTOM - 1), 10, fill)
    _write(draw, (_COLUMN + 14, 394, _RIGHT - 14, 422), verdict + shot.deed, 21)
    _write(draw, (_LEFT, 438, _RIGHT, 460), note, 15, color=QUIET)
    return still


def ink_colors() -> list[Color]:
    """Returns the colours of the panels and of the letters' edges, which a palette should keep."""
    pairs = [(ground, ink) for ground in (PAPER, CARD) for ink in (TEXT, QUIET, *_NAMED)]
    pairs += [(WON, TEXT), (LOST, TEXT)]
    blends = np.concatenate([np.linspace(*pair, 6) for pair in pairs]).round().astype(int)
    return list(dict.fromkeys(map(tuple, blends.tolist())))


def _mark_matches(view: Image.Image, match_map: np.ndarray) -> None:
    """Outlines a square on each patch, its area the match. A tint would hide the toy's colour."""
    draw, patch = ImageDraw.Draw(view), np.divide(view.size, match_map.shape[:0:-1])
    legend = "MATCH MAP: where it sees what is named"
    draw.rectangle((0, 0, font(14).getlength(legend) + 14, 22), PAPER)
    _label(draw, 0, 1, legend)
    for matches, color in zip(match_map, _NAMED, strict=False):
        for row, column in np.argwhere(matches >= _FAINTEST_MATCH):
            middle, half = (
                patch * (column + 0.5, row + 0.5),
                patch * matches[row, column] ** 0.5 / 2,
            )
            for margin, ink, width in ((1, PAPER, 5), (0, color, 3)):
                corners = np.round([middle - half - margin, middle + half - 1 + margin])
                draw.rectangle(corners.ravel().tolist(), outline=ink, width=width)


@cache
def font(size: int) -> Any:
    """Returns the typeface of every film."""
    return ImageFont.load_default(size)


def _label(draw: ImageDraw.ImageDraw, x: int, y: int, text: str) -> None:
    draw.text((x, y), text, QUIET, font(14))


def _write(
    draw: ImageDraw.ImageDraw,
    box: Box,
    text: str,
    size: int,
    names: Sequence[str] = (),
    color: Color = TEXT,
) -> None:
    """Wraps text to a box, in smaller letters if need be, and leaves out what still overflows."""
    left, top, right, bottom = box
    words = text.split()
    while True:
        face, x, y, places = font(size), 0.0, 0, []
        for each in words:
            length = face.getlength(each)
            if x and x + length > right - left:
                x, y = 0.0, y + round(1.25 * size)
            if x + length <= right - left and y + 1.2 * size <= bottom - top:
                places.append((left + round(x), top + y, each))
            x += length + 0.28 * size
        if len(places) == len(words) or size <= 12:
            break
        size -= 1
    inks = dict(zip(names, _NAMED, strict=False))
    for x, y, each in places:
        draw.text((x, y), each, inks.get(each.strip(".,?!").lower(), color), face)
