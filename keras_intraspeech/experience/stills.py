"""The layout of one picture in a film of an agent."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Color = tuple[int, int, int]
Box = tuple[int, int, int, int]

SIZE = (856, 468)
VIEW_SIZE = (448, 336)
MAP_SIZE = 144

_PAPER, _CARD = (20, 24, 32), (40, 48, 64)
_TEXT, _QUIET, _WORD = (244, 244, 244), (156, 168, 188), (255, 204, 72)
_WON, _LOST = (24, 128, 72), (176, 48, 48)

_LEFT, _COLUMN, _RIGHT = 20, 488, 836
_TOP, _BOTTOM = 92, 428


class Shot(NamedTuple):
    """One step of an episode.

    Attributes:
        view, frame, plan: The large view, the frame that the agent is given, and the map.
        thought: Its inner speech.
        deed: What it does, or how the episode ended.
        success: None until the episode has ended.
    """

    view: np.ndarray
    frame: np.ndarray
    plan: np.ndarray
    thought: str
    deed: str
    success: bool | None = None


def draw_still(shot: Shot, instruction: str, word: str, note: str) -> Image.Image:
    """Lays out a shot under its instruction, with `word` picked out and a `note` at the foot."""
    still = Image.new("RGB", SIZE, _PAPER)
    draw = ImageDraw.Draw(still)
    _label(draw, _LEFT, 16, "INSTRUCTION")
    _write(draw, (_LEFT, 36, _RIGHT, 80), instruction, 34, word)
    still.paste(Image.fromarray(shot.view), (_LEFT, _TOP))

    height, width = shot.frame.shape[:2]
    seen = Image.fromarray(shot.frame).resize((192, MAP_SIZE), Image.Resampling.NEAREST)
    still.paste(seen, (_COLUMN, _TOP))
    still.paste(Image.fromarray(shot.plan), (_RIGHT - MAP_SIZE, _TOP))
    _label(draw, _COLUMN, _TOP + MAP_SIZE + 6, f"All that it sees: {width} x {height}")
    _label(draw, _RIGHT - MAP_SIZE, _TOP + MAP_SIZE + 6, "From above")

    draw.rounded_rectangle((_COLUMN, 270, _RIGHT - 1, 375), 10, _CARD)
    _label(draw, _COLUMN + 14, 279, "INNER SPEECH")
    _write(draw, (_COLUMN + 14, 302, _RIGHT - 14, 370), shot.thought, 23, word)

    fill, verdict = {None: (_CARD, ""), True: (_WON, "Success: "), False: (_LOST, "Failed: ")}[
        shot.success
    ]
    draw.rounded_rectangle((_COLUMN, 386, _RIGHT - 1, _BOTTOM - 1), 10, fill)
    _write(draw, (_COLUMN + 14, 394, _RIGHT - 14, 422), verdict + shot.deed, 21)
    _write(draw, (_LEFT, 438, _RIGHT, 460), note, 15, color=_QUIET)
    return still


def ink_colors() -> list[Color]:
    """Returns the colours of the panels and of the letters' edges, which a palette should keep."""
    pairs = [(ground, ink) for ground in (_PAPER, _CARD) for ink in (_TEXT, _QUIET, _WORD)]
    pairs += [(_WON, _TEXT), (_LOST, _TEXT)]
    blends = np.concatenate([np.linspace(*pair, 6) for pair in pairs]).round().astype(int)
    return list(dict.fromkeys(map(tuple, blends.tolist())))


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _label(draw: ImageDraw.ImageDraw, x: int, y: int, text: str) -> None:
    draw.text((x, y), text, _QUIET, _font(14))


def _write(
    draw: ImageDraw.ImageDraw, box: Box, text: str, size: int, word: str = "", color: Color = _TEXT
) -> None:
    """Wraps text to a box, in smaller letters if need be, and leaves out what still overflows."""
    left, top, right, bottom = box
    words = text.split()
    while True:
        font, x, y, places = _font(size), 0.0, 0, []
        for each in words:
            length = font.getlength(each)
            if x and x + length > right - left:
                x, y = 0.0, y + round(1.25 * size)
            if x + length <= right - left and y + 1.2 * size <= bottom - top:
                places.append((left + round(x), top + y, each))
            x += length + 0.28 * size
        if len(places) == len(words) or size <= 12:
            break
        size -= 1
    for x, y, each in places:
        draw.text((x, y), each, _WORD if each == word else color, font)
