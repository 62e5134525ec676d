"""Which of Toyhouse's ten colours a mesh is said to have."""

import numpy as np
from PIL import Image

NAMES = ("red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink", "white", "black")
_HUE_ENDS = (15, 42, 70, 165, 200, 255, 305, 345)  # Degrees, for the first eight names.
_VIEWS, _SLOPE, _CELLS = 8, np.radians(30), 24


def commonest_name(colors: np.ndarray) -> str:
    """Names each of some RGB colours `[N, 3]` by its hue, and returns the name given most often.

    Brown counts as orange or red, and grey as white or black.
    """
    pixels = Image.fromarray(colors.astype(np.uint8)[None]).convert("HSV")
    hue, saturation, value = np.asarray(pixels)[0].T / 255
    names = np.digitize(360 * hue, _HUE_ENDS) % len(_HUE_ENDS)
    names[(names == NAMES.index("red")) & (saturation < 0.45) & (value > 0.7)] = NAMES.index("pink")
    names[saturation < 0.25] = NAMES.index("white")
    names[value < np.where(saturation < 0.25, 0.5, 0.2)] = NAMES.index("black")
    return NAMES[np.bincount(names).argmax()]


def visible(points: np.ndarray) -> np.ndarray:
    """Returns which of many points on a toy show from around it, once for each coarse pixel."""
    (x, y, z), shown = points.T, []
    for turn in (np.arange(_VIEWS) + 0.5) * 2 * np.pi / _VIEWS:
        aside, ahead = x * np.cos(turn) - z * np.sin(turn), x * np.sin(turn) + z * np.cos(turn)
        up = y * np.cos(_SLOPE) + ahead * np.sin(_SLOPE)
        nearest_first = np.argsort(ahead * np.cos(_SLOPE) - y * np.sin(_SLOPE))
        pixels = np.floor(aside * _CELLS) * 10 * _CELLS + np.floor(up * _CELLS)
        shown.append(nearest_first[np.unique(pixels[nearest_first], return_index=True)[1]])
    return np.concatenate(shown)
