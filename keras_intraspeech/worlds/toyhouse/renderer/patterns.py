"""The patterns of floors and walls, as small tables that the ray caster looks up."""

import numpy as np

from keras_intraspeech.worlds.toyhouse.objects import ROOM_NAMES
from keras_intraspeech.worlds.toyhouse.scene import WALL_HEIGHT

TEXELS = 64  # Along each side of a pattern.
FLOOR_PERIOD = 1.6  # Metres after which a floor repeats.
FLOOR_BLURS = (1, 3, 5, 9, 17, 33)  # Texels averaged, for floor further and further away.

# A wall's texels are inks. Each is a share of the wall's own colour plus a fixed RGB colour.
PAINT, LIGHT, DARK, SKIRTING, TRIM, SKY, DOOR_FRAME, CEILING = range(8)
INKS = np.array(
    [
        (0.92, 0, 0, 0),
        (0.72, 56, 56, 56),
        (0.8, 0, 0, 0),
        (0.25, 72, 64, 56),
        (0.2, 176, 174, 168),
        (0.0, 160, 192, 216),
        (0.0, 128, 92, 62),
        (0.1, 200, 200, 196),
    ],
    np.float32,
)


def floor_colors() -> np.ndarray:
    """Returns one repeat of each room's floor: float RGB, `[room name, z, x, 3]`.

    All are of middling lightness, so that white toys and black toys both stand out.
    """
    z, x = np.mgrid[:TEXELS, :TEXELS]
    plank = x // 8
    plank_tone = np.array([0, 9, -6, 5, -9, 8, -3, 4])[plank] - 18 * (x % 8 == 0)
    plank_tone -= 14 * ((z + 24 * plank) % TEXELS == 0)
    diamonds = (abs(x % 32 - 15.5) + abs(z % 32 - 15.5)) < 10
    spots = np.hypot(x % 32 - 15.5, z % 32 - 15.5) < 7
    floors = {
        "bedroom": ((146, 124, 142), 14 * diamonds),
        "kitchen": ((142, 140, 134), 26 * ((x // 16 + z // 16) % 2)),
        "playroom": ((122, 146, 112), 10 * ((x // 32 + z // 32) % 2) + 14 * spots),
        "bathroom": ((112, 138, 158), 26 * ((x % 16 < 2) | (z % 16 < 2))),
        "lounge": ((160, 130, 100), plank_tone),
    }
    return np.array([np.add(floors[n][0], floors[n][1][..., None]) for n in ROOM_NAMES], float)


def floor_textures() -> np.ndarray:
    """Returns the floors at each blur, as packed colours: uint32 `[room name, blur, z, x]`."""
    levels = []
    for width in FLOOR_BLURS:
        colors = floor_colors()
        for axis in (1, 2):
            shifts = range(-(width // 2), width // 2 + 1)
            colors = np.mean([np.roll(colors, shift, axis) for shift in shifts], axis=0)
        levels.append(colors.round().astype(np.uint32))
    rgb = np.stack(levels, axis=1)
    return rgb[..., 0] | rgb[..., 1] << 8 | rgb[..., 2] << 16


def wall_textures() -> np.ndarray:
    """Returns the inks of each style: uint8 `[style, whether the wall has a doorway, y, along]`."""
    row, along = np.mgrid[:TEXELS, :TEXELS]
    y = (row + 0.5) * WALL_HEIGHT / TEXELS
    across = abs(along - 31.5)

    plain = np.full((TEXELS, TEXELS), PAINT)
    stripes = np.where(along // 8 % 2, LIGHT, PAINT)
    dado = np.select([y < 0.7, y < 0.79], [DARK, TRIM], PAINT)
    spots = np.where(
        np.hypot((along + 8 * (row // 12)) % 16 - 7.5, row % 12 - 5.5) < 3, LIGHT, PAINT
    )
    panels = np.where((abs(along % 16 - 7.5) < 6) & (y > 0.27) & (y < 1.0), DARK, PAINT)
    window = (across < 16) & (y > 0.82) & (y < 1.9)
    glass = (across > 1) & (across < 14) & (y > 0.9) & (y < 1.82) & (abs(y - 1.36) > 0.03)

    def with_window(wall: np.ndarray) -> np.ndarray:
        return np.select([glass, window], [SKY, TRIM], wall)

    # A doorway would cut through a window, so its wall goes without.
    styles = np.array(
        [(wall, wall) for wall in (plain, stripes, dado, spots, panels)]
        + [(with_window(wall), wall) for wall in (plain, stripes, dado)],
        np.uint8,
    )
    styles[:, :, y < 0.12] = SKIRTING
    return styles
