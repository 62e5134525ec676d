"""Finds the name of the colour that a mesh mostly shows."""

import numpy as np
from PIL import Image

_HUES = ("red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink")
NEAREST = {"brown": "orange", "light grey": "white", "dark grey": "black"}
"""Colours that Toyhouse has no word for, and the nearest that it has."""
NAMES = (*_HUES, "white", "black", *NEAREST)
_HUE_ENDS = (15, 42, 70, 165, 200, 255, 305, 345)  # Degrees, at which each of the hues ends.
_VIEWS, _SLOPE, _CELLS = 8, np.radians(30), 24


def commonest_name(colors: np.ndarray) -> str:
    """Returns the one of `NAMES` that fits the most of some RGB colours, `[N, 3]`."""
    pixels = Image.fromarray(colors.astype(np.uint8)[None]).convert("HSV")
    hue, saturation, value = np.asarray(pixels)[0].T / 255
    hues = np.array(_HUES)[np.digitize(360 * hue, _HUE_ENDS) % len(_HUES)]
    is_grey = saturation < 0.25
    rules = {  # The first that holds gives the name.
        "black": value < np.where(is_grey, 0.3, 0.2),
        "dark grey": is_grey & (value < 0.54),
        "light grey": is_grey & (value < 0.72),
        "white": is_grey,
        "brown": (hues == "orange") & (value < 0.65),
        "pink": (hues == "red") & (saturation < 0.45) & (value > 0.7),
    }
    names = np.select(list(rules.values()), list(rules), hues)
    return max(NAMES, key=lambda name: np.count_nonzero(names == name))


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
