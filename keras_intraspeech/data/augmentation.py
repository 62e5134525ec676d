"""Changes to images that leave their captions true."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def jitter(
    images: NDArray[np.uint8],
    rng: np.random.Generator,
    zoom: float = 0.12,
    mirror: bool = True,
    shrink: float = 0.0,
) -> NDArray[np.uint8]:
    """Crops each image a little, stretches it back to size, and mirrors half of them.

    Args:
        images: `[N, H, W, 3]`.
        rng: The source of randomness.
        zoom: The largest share of the width, and of the height, that is cut off.
        mirror: Turn this off if captions say "left" or "right".
        shrink: Half of the images are instead made smaller by up to this share, as if seen from
            further away, and their edges are stretched to fill the frame.
    """
    height, width = images.shape[1:3]
    size = np.array([width, height])
    changed = np.empty_like(images)
    for index, image in enumerate(images):
        if shrink and rng.random() < 0.5:
            picture = _shrunk(image, 1 - rng.uniform(0, shrink), rng)
        else:
            cut = rng.uniform(0, zoom, 2) * size
            corner = rng.uniform(0, 1, 2) * cut
            (left, top), (right, bottom) = corner, np.minimum(corner + size - cut, size)
            picture = Image.fromarray(image).resize(
                (width, height), Image.Resampling.NEAREST, (left, top, right, bottom)
            )
        if mirror and rng.random() < 0.5:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        changed[index] = np.asarray(picture)
    return changed


def _shrunk(image: NDArray[np.uint8], scale: float, rng: np.random.Generator) -> Image.Image:
    for axis, side in enumerate(image.shape[:2]):
        places = (np.arange(side) + 0.5 - rng.uniform(0, side * (1 - scale))) / scale
        image = image.take(np.floor(places).astype(int), axis, mode="clip")
    return Image.fromarray(image)
