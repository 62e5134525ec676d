"""Changes to images that leave their captions true."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def jitter(
    images: NDArray[np.uint8], rng: np.random.Generator, zoom: float = 0.12, mirror: bool = True
) -> NDArray[np.uint8]:
    """Crops each image a little, stretches it back to size, and mirrors half of them.

    Args:
        images: `[N, H, W, 3]`.
        rng: The source of randomness.
        zoom: The largest share of the width, and of the height, that is cut off.
        mirror: Turn this off if captions say "left" or "right".
    """
    height, width = images.shape[1:3]
    size = np.array([width, height])
    changed = np.empty_like(images)
    for index, image in enumerate(images):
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
